"""The real bench as a whole."""

import re
import sys

import numpy as np
import pytest
from benches import DMD, SMALL, planted, relative_l2
from hypothesis import given
from hypothesis import strategies as st
from skimage import data

from jtc_sim import Experiment, Grid, InputError, correlate

SCENE, REFERENCE = planted()
PLACE = (17, 9)


def run(method="song", **bench):
    return correlate(SCENE, REFERENCE, method=method, bench=bench)


def letters(**changes):
    return Experiment(scene={"sample": "letters"}, bench=SMALL).with_values(changes)


def failed(experiment):
    return {rule.name: rule for rule in experiment.check().rules if not rule.passed}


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


@pytest.mark.parametrize("spectrum", ["subtract", "phase-shift"])
def test_extra_exposures_remove_the_zero_order(spectrum):
    layout = {"separation": [0, 32]}
    assert run(layout=layout).agreement.max_error > 0.1
    cleaned = run(layout=layout, spectrum=[spectrum])
    assert cleaned.agreement.max_error < 1e-5
    assert cleaned.warnings == []


def test_subtraction_removes_the_pedestal_of_finite_contrast():
    bench = {"slm": {"contrast": 100, "shape": [128, 160]}}
    assert run(**bench).agreement.max_error > 1
    assert (
        "pedestal"
        in run(slm={"contrast": 10, "shape": [400, 400]}, source={"waist": "2 mm"}).warnings[0]
    )
    assert run(**bench, spectrum=["subtract"]).agreement.max_error < 1e-5


def shown_spectrum(*steps):
    seen = []
    run(spectrum=[*steps, lambda spectrum: seen.append(spectrum) or spectrum])
    return seen[0]


def test_filters_do_what_their_equations_say():
    joint, cross = shown_spectrum(), shown_spectrum("subtract")
    law = shown_spectrum("subtract", {"kind": "power-law", "k": 0.3})
    np.testing.assert_allclose(
        law / law.max(), np.sign(cross) * (np.abs(cross) / cross.max()) ** 0.3, rtol=1e-4
    )
    np.testing.assert_array_equal(shown_spectrum("binarise") > 0, joint > np.median(joint))
    np.testing.assert_allclose(
        shown_spectrum({"kind": "clip", "quantile": 0.9}),
        np.minimum(joint, np.quantile(joint, 0.9)),
        rtol=1e-6,
    )
    sigma = 1.4826 * np.median(np.abs(joint - np.median(joint)))
    assert shown_spectrum("robust-clip").max() == pytest.approx(
        np.median(joint) + 5 * sigma, rel=0.1
    )
    blocked = shown_spectrum({"kind": "centre-block", "diameter": "2 mm"})
    assert np.mean(blocked == 0) == pytest.approx(np.pi / 9.495**2, rel=0.05)
    own = sum(
        np.abs(np.fft.fftshift(np.fft.fft2(level == REFERENCE, joint.shape))) ** 2
        for level in range(4)
    )
    np.testing.assert_allclose(
        shown_spectrum("fringe-adjust"), 2 * joint / (1 + own / np.median(own)), rtol=1e-3
    )


@pytest.mark.parametrize(
    "spectrum",
    [
        ["binarise"],
        [{"kind": "binarise", "threshold": "local-mean"}],
        ["subtract", "power-law"],
        ["fringe-adjust"],
        ["robust-clip"],
    ],
)
@pytest.mark.parametrize(
    "second_slm", [{}, {"modulation": "amplitude", "bits": 8}, {"modulation": "phase"}]
)
def test_filtered_benches_find_the_target_on_any_second_slm(spectrum, second_slm):
    peak = run(spectrum=spectrum, second_slm=second_slm, layout={"separation": [30, 70]}).peak
    assert (peak.row, peak.col) == PLACE


def test_a_bias_lets_an_amplitude_panel_show_a_bipolar_spectrum():
    assert (
        run(spectrum=["subtract"], second_slm={"modulation": "amplitude"}).agreement.max_error
        < 1e-5
    )


def test_a_phase_only_input_gives_the_same_correlation():
    assert run(slm={"modulation": "phase"}, spectrum=["subtract"]).agreement.max_error < 1e-5


def test_a_real_second_slm_behind_an_ideal_camera_clips_the_top_per_cent():
    result = run(second_slm={"bits": 8})
    assert result.report["bench"]["spectrum"] == [{"kind": "clip", "quantile": 0.99}]
    assert (result.peak.row, result.peak.col) == PLACE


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


@pytest.mark.parametrize(
    ("method", "bench", "remedy"),
    [
        ("linear", {"slm": "dlp6500"}, "binary slices"),
        ("song", {"slm": "lc-2012", "spectrum": "phase-shift"}, "'subtract'"),
        (
            "song",
            {"slm": {"device": "pluto-2", "coupled_phase": True}, "spectrum": "phase-shift"},
            "coupled",
        ),
        ("rotation-tolerant", {"slm": "pluto-2"}, "complex"),
        ("song", {"second_slm": "dlp6500"}, "binarise"),
        ("song", {"slm": {"shape": [30, 30]}}, "larger bench.slm"),
        ("song", {"layout": {"separation": [0, 5]}}, "cover each other"),
        ("song", {"spectrum": [lambda spectrum: spectrum[1:]]}, "must return"),
    ],
)
def test_what_a_bench_cannot_do_is_refused_with_the_remedy(method, bench, remedy):
    with pytest.raises(InputError, match=remedy):
        run(method, **bench)


@pytest.mark.parametrize(
    ("changes", "name", "key"),
    [
        ({"bench.lens.focal_length": "20 mm"}, "Fringes are sampled", "bench.lens.focal_length"),
        (
            {"bench.lens.focal_length": "300 mm"},
            "Camera holds the spectrum",
            "bench.lens.focal_length",
        ),
        (
            {"bench.second_slm.shape": [150, 300]},
            "Second SLM holds the spectrum",
            "bench.lens.focal_length",
        ),
        (
            {"bench.second_lens.aperture": "0.5 mm"},
            "Beam covers the spectrum",
            "bench.second_lens.aperture",
        ),
        (
            {"bench.source.waist": "2 mm", "bench.second_slm.pitch": "36 um"},
            "Beam covers the spectrum",
            "bench.source.waist",
        ),
        ({"bench.lens.aperture": "1 mm"}, "Beam covers the images", "bench.lens.aperture"),
        ({"bench.output_camera": "imx174"}, "Output is sampled", "bench.second_lens.focal_length"),
        (
            {"bench.output_camera": "imx174", "bench.second_lens.focal_length": 2},
            "Output lands on the output camera",
            "bench.second_lens.focal_length",
        ),
    ],
)
def test_each_rules_remedy_mends_it(changes, name, key):
    experiment = letters(**changes)
    value = re.search(r"at (?:least|most) (\d+ mm)", failed(experiment)[name].remedy)[1]
    assert name not in failed(experiment.with_values({key: value}))


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"camera.beam_block": "15 mm"}, "Beam block spares half the spectrum"),
        ({"output_camera.beam_block": "15 mm"}, "Beam block spares the window"),
        ({"source": {"iris": "0.5 mm", "waist": "0.3 mm"}}, "Beam covers the images"),
    ],
)
def test_a_remedy_names_every_stop_and_block(changes, name):
    experiment = letters(**{f"bench.{key}": value for key, value in changes.items()})
    advice = re.findall(r"(bench\.\S+) at \w+ ([\d.]+ \w+)", failed(experiment)[name].remedy)
    assert name not in failed(experiment.with_values(dict(advice)))


def test_a_shifted_camera_holds_less_of_the_spectrum():
    name, key = "Camera holds the spectrum", "bench.camera.shift"
    rule = failed(letters(**{key: [0, "15 mm"]}))[name]
    assert "× 0% of one order" in rule.value
    most = float(re.search(r", ([\d.]+) mm\]", rule.remedy)[1]) / 1e3
    assert name not in failed(letters(**{key: [0, most]}))
    assert name in failed(letters(**{key: [0, 1.01 * most]}))


def test_a_whole_wave_of_phase_shows_nothing():
    for depth, fails in ((0.5, False), (1, True), (1.5, False)):
        experiment = coin(slm={"modulation": "phase", "phase_depth": depth})
        assert ("Bright and dark pixels differ" in failed(experiment)) == fails


def test_output_remedies_hold_to_the_number():
    name = "Output is sampled"
    shared = coin(slm="pluto-2", camera="imx250", second_slm="same", output_camera="imx273")
    pitch = re.search(r"pixels of (\S+ µm)", failed(shared)[name].remedy)[1]
    assert name not in failed(shared.with_values({"bench.output_camera.pitch": pitch}))


def test_failed_rules_are_warnings_and_the_bench_still_runs():
    result = letters(**{"bench.lens.focal_length": "8 mm"}).run()
    assert any("Fringes are sampled" in warning for warning in result.warnings)
    assert result.optical.shape == result.digital.shape


def test_time_per_correlation_follows_the_slowest_device():
    assert letters().check().seconds == pytest.approx(2 / 166 + 1 / 60)
    assert letters(**{"bench.accumulate": "on-chip"}).check().seconds == pytest.approx(
        1 / 166 + 1 / 60
    )
    assert letters(
        **{"bench.spectrum": "subtract", "bench.camera.exposure": 0.1}
    ).check().seconds == pytest.approx(0.7 + 1 / 60)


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


@pytest.mark.parametrize("rotation", [0, 0.01])
def test_torch_runs_the_same_elements(rotation):
    pytest.importorskip("torch", reason="the gpu extra is not installed")
    slm = {
        "contrast": 500,
        "fill_factor": 0.9,
        "bits": 8,
        "crosstalk": 0.3,
        "response": [0, 1, 3],
        "flatness": 0.02,
    }
    camera = {
        "pitch": "30 um",
        "shape": [200, 300],
        "rotation": rotation,
        "full_well": 1e4,
        "shot_noise": False,
        "prnu": 0.01,
    }
    benches = [
        {},
        {
            "slm": slm,
            "camera": camera,
            "second_slm": {
                "device": "pluto-2",
                "shape": [200, 300],
                "coupled_phase": True,
                "crosstalk": 0.3,
                "bits": None,
            },
            "output_camera": {"pitch": "9 um", "shape": [200, 200]},
            "spectrum": "subtract",
        },
    ]
    for bench, method in zip(
        benches * 2, ["song", "linear", "rotation-tolerant", "song"], strict=True
    ):
        numpy, torch = (
            correlate(
                SCENE,
                REFERENCE,
                method=method,
                bench=bench,
                compute={"backend": b, "precision": "double"},
            )
            for b in ("numpy", "torch")
        )
        assert relative_l2(torch.optical, numpy.optical) < 1e-9
        assert (
            relative_l2(torch.arrays["output_intensity"], numpy.arrays["output_intensity"]) < 1e-9
        )


def test_torch_noise_is_seeded_and_as_strong_as_numpys():
    pytest.importorskip("torch", reason="the gpu extra is not installed")

    def frame(backend, seed):
        return next(
            letters(**{"compute.backend": backend, "seed": seed}).run().steps()
        ).frame.values

    np.testing.assert_array_equal(frame("torch", 0), frame("torch", 0))
    spreads = [np.std(frame(backend, 0) - frame(backend, 1)) for backend in ("torch", "numpy")]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.03)


def test_an_absent_back_end_is_a_clear_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "array_api_compat.torch", None)
    with pytest.raises(InputError, match=r"pip install \"\.\[gpu\]\""):
        correlate(SCENE, REFERENCE, compute={"backend": "cuda"})


COINS = data.coins()[150:250, 50:170]


def coin(**bench):
    return Experiment(
        scene=COINS,
        reference={"crop": {"row": 20, "col": 25, "height": 32, "width": 32}},
        bench=bench,
    )


CAMERA = {"device": "imx174", "shape": [600, 900]}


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


def test_remedies_name_only_what_can_help():
    shared = failed(coin(slm="pluto-2", camera="imx174", second_slm="same", output_camera="imx174"))
    assert "2.93 µm or less" in shared["Output is sampled"].remedy
    assert "focal length" not in shared["Output is sampled"].remedy
    narrow = coin(camera={"pitch": "24 um", "shape": [80, 363]}, second_slm={"shape": [145, 145]})
    assert "Second SLM holds the spectrum" not in failed(narrow)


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
    step, elements = next(result.steps()), result.outcome.setup.config.bench
    field = elements.slm.display(step.slm.values, elements.source)
    expected = elements.lens.transform(field, Grid((21, 30), (9e-5, 9e-5))).irradiance
    np.testing.assert_allclose(step.spectrum.values, expected, atol=1e-11 * expected.max())
