"""The real bench as a whole."""

import numpy as np
import pytest
from benches import DMD, planted, relative_l2
from experiments import PLACE, REFERENCE, SCENE, coin, failed, letters, run
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from jtc_sim import Experiment, Grid, correlate

CAMERA = {"device": "imx174", "shape": [600, 900]}


@pytest.mark.parametrize(
    ("inputs", "place"),
    [
        (
            {
                "scene": {"sample": "two-objects"},
                "noise": {"kind": "substitutive", "snr": 0.3, "values": 256},
            },
            (146, 26),
        ),
        ({"scene": data.coins(), "reference": data.coins()[170:220, 75:130]}, (170, 75)),
    ],
)
def test_dmd_bench_finds_its_targets_with_default_settings(inputs, place):
    result = Experiment(**inputs, bench=DMD).run()
    assert (result.peak.row, result.peak.col) == place
    assert result.metrics.discrimination >= 0.9
    assert [(d.row, d.col) for d in result.detections] == [place]
    assert result.warnings == []
    assert result.report["optics"]["saturated_fraction"] == pytest.approx(0.01, abs=1e-3)


def test_result_tends_to_the_ideal_as_imperfections_vanish():
    def error(size):
        slm = {
            "contrast": 1e4 / size**2,
            "gamma": 1 + size / 10,
            "crosstalk": size**0.25 / 2,
            "flatness": size / 10,
        }
        lens = {"defocus": size * 1e-3, "aberrations": {7: size / 10}}
        camera = {
            "pitch": "40 um",
            "shape": [240, 240],
            "fill_factor": 0,
            "rotation": size / 100,
            "shift": [size * 1e-5, 0],
            "prnu": size / 10,
        }
        bench = {
            "slm": slm,
            "second_slm": slm,
            "lens": lens | {"focal_length": 240 * 8e-6 * 40e-6 / 633e-9},
            "second_lens": lens,
        }
        return run(
            **bench,
            source={"waist": 0.5},
            camera=camera,
            spectrum=[{"kind": "clip", "quantile": 1}],
        ).agreement.max_error

    errors = [error(size) for size in (1, 1e-2, 1e-4)]
    assert errors[0] > 0.05
    assert errors[0] > 10 * errors[1]
    assert errors[2] < 5e-4  # what is left is the beam's profile


def test_the_same_seed_gives_the_same_frames_on_any_number_of_threads():
    def frames(**changes):
        return np.array([step.frame.values for step in letters(**changes).run().steps()])

    np.testing.assert_array_equal(
        frames(**{"compute.threads": 1}), frames(**{"compute.threads": 3})
    )
    assert (frames(seed=1) != frames()).mean() > 0.5


def test_single_precision_does_not_show_on_a_real_bench():
    single, double = (
        letters(
            **{
                "compute.precision": p,
                "bench.camera.shot_noise": False,
                "bench.camera.read_noise": 0,
            }
        ).run()
        for p in ("single", "double")
    )
    assert relative_l2(single.optical, double.optical) < 1e-3


@pytest.mark.parametrize("accumulate", ["frames", "on-chip"])
@pytest.mark.parametrize("spectrum", [[], ["subtract"], ["phase-shift"]])
def test_weights_survive_both_ways_of_accumulating(accumulate, spectrum):
    camera = {
        "full_well": 1e12,
        "shot_noise": False,
        "saturated_fraction": 0,
        "black_level": 50,
        "gain": 1e6,
    }
    method = {
        "name": "weighted",
        "matrix": [[3, 0, 0, -1], [0, 1, 0, 0], [0, 0, 2, 0], [-2, 0, 0, 5]],
    }
    assert (
        run(method, camera=camera, accumulate=accumulate, spectrum=spectrum).agreement.max_error
        < 1e-4
    )


def test_on_chip_reads_out_once_so_its_read_noise_is_lower():
    def noise(accumulate):
        camera = {"read_noise": 1000, "shot_noise": False, "exposure": "1 us"}
        spectrum = run(camera=camera, accumulate=accumulate).plane("joint_power_spectrum").values
        return np.std(spectrum - run(camera={"prnu": 1e-9}).plane("joint_power_spectrum").values)

    assert noise("frames") / noise("on-chip") == pytest.approx(2, rel=0.03)  # √4 slices


def test_an_output_camera_does_not_saturate_the_peak():
    result = run(
        output_camera={"device": "imx174", "shape": [200, 200]}, second_lens={"focal_length": 0.3}
    )
    assert (result.peak.row, result.peak.col) == PLACE
    assert result.peak.value == pytest.approx(168, rel=0.06)


def test_light_budget_adds_up():
    light = run(slm={"shape": [100, 200], "modulation": "amplitude"}).report["optics"]["light"]
    lit = (SCENE == 0).sum() + (REFERENCE == 0).sum()
    assert light["through_lens"] == pytest.approx(1e-3 * lit / 20000)
    assert light["on_camera"] == pytest.approx(light["through_lens"], rel=1e-5)
    assert light["photons_per_frame"] == pytest.approx(light["on_camera"] * 3.187e15, rel=1e-3)


@given(st.integers(-30, 30), st.integers(-30, 30))
def test_a_given_layout_is_exact_unless_it_is_warned_of(down, across):
    scene, reference = planted(shape=(9, 12), size=(4, 5), place=(2, 3), levels=2)
    experiment = Experiment(
        scene=scene, reference=reference, bench={"layout": {"separation": [down, across]}}
    )
    if "Images fit the SLM" in failed(experiment):
        return
    result = experiment.run()
    assert result.report["bench"]["layout"]["separation"] == [down, across]
    # The autocorrelation of the input plane, with no wrap-around, is what the light must give.
    top, left = 40 + down - 4 + 2, 40 + across - 6 + 2
    expected = np.zeros(result.optical.shape)
    for level in (0, 1):
        plane = np.zeros((200, 200))
        plane[40:44, 40:45], plane[top : top + 9, left : left + 12] = (
            reference == level,
            scene == level,
        )
        for row, col in np.ndindex(expected.shape):
            expected[row, col] += np.sum(
                plane * np.roll(plane, (40 - top - row, 40 - left - col), (0, 1))
            )
    np.testing.assert_allclose(result.optical, expected, atol=1e-3)
    assert result.agreement.max_error < 1e-5 or any(
        "Orders are apart" in w for w in result.warnings
    )


@pytest.mark.parametrize(
    "bench",
    [
        {
            "camera": {"pitch": "12 um", "shape": [600, 900]},
            "spectrum": "subtract",
            "second_slm": {"modulation": "amplitude"},
        },
        {"camera": CAMERA, "source": {"attenuation": "OD 9"}},
        {
            "camera": CAMERA,
            "spectrum": "binarise",
            "second_slm": {"device": "pluto-2", "coupled_phase": True},
        },
    ],
)
def test_the_default_layout_avoids_the_lines_of_a_bias_or_of_dark_current(bench):
    assert coin(**bench).run().truth.error == 0


def test_a_bias_does_not_cost_an_ideal_bench_its_precision():
    assert (
        coin(spectrum="subtract", second_slm={"modulation": "amplitude"}).run().agreement.max_error
        < 1e-9
    )


def test_auto_exposure_allows_for_all_of_the_dark_current_on_chip():
    result = coin(camera=CAMERA, source={"attenuation": "OD 10"}, accumulate="on-chip").run()
    assert result.report["optics"]["saturated_fraction"] < 0.15  # shot noise lifts some more


@given(
    st.integers(40, 61),
    st.integers(90, 111),
    st.sampled_from(["song", "rotation-tolerant"]),
    st.sampled_from([0, 0.4]),
)
def test_a_large_leaking_panels_frame_equals_the_elements_used_alone(rows, cols, method, crosstalk):
    scene, reference = planted(shape=(9, 12), size=(4, 5), place=(2, 3), levels=2)
    slm = {"shape": [rows, cols], "contrast": 30, "crosstalk": crosstalk}
    bench = {
        "slm": slm,
        "camera": {"pitch": "90 um", "shape": [21, 30], "fill_factor": 0},
        "layout": {"separation": [3, 18]},
        "source": {"waist": "0.4 mm"},
    }
    result = correlate(
        scene, reference, method=method, bench=bench, compute={"precision": "double"}
    )
    step, elements = next(result.steps()), result.setup.config.bench
    field = elements.slm.display(step.slm.values, elements.source)
    expected = elements.lens.transform(field, Grid((21, 30), (9e-5, 9e-5))).irradiance
    np.testing.assert_allclose(step.spectrum.values, expected, atol=1e-11 * expected.max())


@pytest.mark.parametrize("spectrum", [[], ["subtract"], ["fringe-adjust"]])
@pytest.mark.parametrize("accumulate", ["frames", "on-chip"])
def test_the_last_step_is_the_run_itself(accumulate, spectrum):
    camera = {"bits": 8, "full_well": 20000}
    bench = {"camera": camera, "accumulate": accumulate, "spectrum": spectrum}
    result = Experiment(scene={"sample": "letters"}, bench=bench).run()
    first, *_, last = result.steps()
    np.testing.assert_allclose(last.scores, result.optical, atol=1e-5 * result.peak.value)
    assert not np.allclose(first.scores, result.optical, atol=0.01 * result.peak.value)
