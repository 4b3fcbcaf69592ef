"""Exposures that cameras have, the filters that they need, and the wavelengths that they see."""

import numpy as np
import pytest
from benches import DMD, SMALL
from experiments import coin, failed, letters
from small_bench import bench

from jtc_sim import Experiment, Field, Grid, InputError, SquareLawDetector, export
from jtc_sim.experiment.examples import example, examples

OUTPUT = {
    "output_camera": {"device": "imx273", "shape": [300, 300]},
    "second_lens.focal_length": 0.06,
}


def uniform(irradiance, shape=(50, 50), nm=633):
    return Field(np.full(shape, irradiance**0.5), Grid(shape, (5.86e-6, 5.86e-6)), nm * 1e-9)


def test_1879_watts_a_square_metre_fill_an_imx174_pixel_in_222_ns():
    camera = SquareLawDetector(device="imx174", shape=None, quantum_efficiency=0.7)
    assert camera.time_to_saturate(1879, camera.integrate([(uniform(1879), 1)])) == pytest.approx(
        222e-9, rel=3e-3
    )


def test_auto_adds_the_filter_that_each_pass_needs():
    result = bench(**OUTPUT, **{"source.power": "1 W"}).run()
    optics = result.report["optics"]
    assert (result.verdict, result.warnings) == ("found", [])
    assert 20e-6 <= optics["exposure"] < 20e-6 * 10**0.5
    assert 21e-6 <= optics["output_exposure"] < 21e-6 * 10**0.5
    assert all(density > 0 and density % 0.5 == 0 for density in optics["neutral_density"])
    assert optics["saturated_fraction"] == pytest.approx(0.01, abs=1e-3)
    # The same bench with all of that written out.
    first, second = optics["neutral_density"]
    given = {
        "source": {"power": "1 W", "attenuation": f"OD {first}"},
        "second_source.attenuation": f"OD {second}",
        "camera.exposure": optics["exposure"],
        "output_camera.exposure": optics["output_exposure"],
    }
    again = bench(**OUTPUT, **given).run()
    assert again.peak.value == pytest.approx(result.peak.value, rel=0.01)
    assert again.report["optics"]["light"] == pytest.approx(optics["light"], rel=1e-4)
    for name in ("joint_power_spectrum", "output_intensity"):
        assert again.arrays[name].max() == pytest.approx(result.arrays[name].max(), rel=0.01)


def test_a_given_filter_is_simulated_as_given():
    result = bench(source={"power": "1 W", "attenuation": 1}).run()
    optics = result.report["optics"]
    assert (optics["exposure"], optics["neutral_density"][0]) == (20e-6, 0)
    assert optics["saturated_fraction"] > 0.1
    assert "times too much light" in result.warnings[0]
    assert "times too little light" in bench(**{"source.attenuation": "OD 7"}).run().warnings[0]


def test_a_given_exposure_gets_a_filter_only_when_asked():
    plain, filtered = (
        bench(**{"camera.exposure": "50 ms", "source.attenuation": attenuation})
        .run()
        .report["optics"]
        for attenuation in (None, "auto")
    )
    assert (plain["neutral_density"][0], plain["saturated_fraction"] > 0.5) == (0, True)
    assert (filtered["exposure"], 0.005 < filtered["saturated_fraction"] < 0.011) == (0.05, True)


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"camera.exposure": "1 us"}, "Exposure is possible"),
        ({"camera.exposure": "20 s"}, "Exposure is possible"),
        ({"camera.exposure": "50 us", "accumulate": "on-chip"}, "Exposure is possible"),
        (OUTPUT | {"output_camera.exposure": "1 ns"}, "Output exposure is possible"),
        ({"source.wavelength": "680 nm"}, "Second SLM suits the wavelength"),
        (
            {"second_slm": "same", "spectrum": "binarise", "source.linewidth": "1 nm"},
            "Peak stays sharp behind the DMD",
        ),
        ({"lens.aperture": "5 mm"}, "Lens passes all the light"),
    ],
)
def test_check_fails_what_the_parts_cannot_do(changes, name):
    rule = failed(bench(**changes))[name]
    assert "wavelength" in name or name not in failed(bench(**changes).with_values(rule.fix))


def test_a_clipped_output_is_warned_of():
    optics = bench(**OUTPUT).run().report["optics"]
    given = {"second_source.attenuation": 10 ** optics["neutral_density"][1]}
    for factor, count in ((1, 0), (2, 1)):
        given["output_camera.exposure"] = factor * optics["output_exposure"]
        assert (
            sum("clips the scores" in w for w in bench(**OUTPUT, **given).run().warnings) == count
        )


def test_the_time_is_that_of_the_manifests_exposures(tmp_path):
    slow = {
        "accumulate": "on-chip",
        "spectrum": "subtract",
        "camera.exposure": 0.2,
        "source.attenuation": "auto",
    }
    method = {"name": "weighted", "matrix": np.diag([1, -1, 1, 20]).tolist()}
    experiment = bench(**OUTPUT, **slow).with_values({"method": method})
    manifest = export(experiment, tmp_path / "out")
    first = sum(pattern["seconds"] for frame in manifest["frames"] for pattern in frame["patterns"])
    assert experiment.run().report["optics"]["correlation_time"] == pytest.approx(first + 2 / 60)
    doses = {(entry["seconds"], entry["neutral_density"]) for entry in manifest["second_slm"]}
    assert len(doses) == 2


def test_slices_on_chip_last_at_least_a_frame_of_the_slm():
    assert (
        bench(accumulate="on-chip", **{"slm.frame_rate": 60}).run().report["optics"]["exposure"]
        >= 1 / 60
    )


def test_silicon_sees_nothing_at_1550_nm(cli, tmp_path):
    experiment = letters(**{"bench.source.wavelength": "1550 nm"})
    experiment.document.save(tmp_path / "bench.yaml")
    assert cli("check", "bench.yaml").status == 1
    assert failed(experiment)["Camera sees the wavelength"].limit == "350 nm to 1100 nm"
    with pytest.raises(InputError, match=r"bench\.camera: the light is of 1550 nm"):
        experiment.run()
    blind = SquareLawDetector(device="imx174", shape=None, read_noise=0, quantum_efficiency=0.7)
    assert blind.detect(uniform(1, nm=1550)).max() == 0


@pytest.mark.parametrize(
    "text",
    [
        "Wavelength (nm),QE (%)\n400,40\n600,80\n1000,8\n",
        "lambda;efficiency\n1,0;0,08\n0,6;0,8\n0,4;0,4\n",
        "Efficiency\tWavelength\n0.4\t4e-7\n0.8\t6e-7\n0.08\t1e-6\n",
    ],
)
def test_efficiency_follows_a_measured_curve(tmp_path, text):
    (tmp_path / "qe.csv").write_text(text)
    for curve in (path := tmp_path / "qe.csv", str(path), {"file": path}):
        camera = SquareLawDetector(device="imx174", efficiency_curve=curve)
        efficiencies = [camera.efficiency(nm * 1e-9) for nm in (390, 500, 600, 800, 1001)]
        assert efficiencies == pytest.approx([0, 0.6, 0.8, 0.44, 0])


def test_the_catalogues_curve_scales_the_signal():
    camera = SquareLawDetector(device="imx174", shape=None, exposure="1 ms")
    green, infrared = (camera.detect(uniform(0.1, nm=nm)).mean() / nm for nm in (500, 900))
    assert infrared / green == pytest.approx(8 / 78, rel=0.01)


def test_a_fractional_black_level_and_stripes():
    keys = {"bits": 12, "gain": 2, "read_noise": 10, "black_level": 114.72, "exposure": "1 ms"}
    dark = uniform(0, (400, 500))
    assert SquareLawDetector(**keys).detect(dark).mean() == pytest.approx(114.72, abs=0.04)
    striped = SquareLawDetector(**keys, row_dsnu=12, column_dsnu=4)
    first, second = (striped.detect(dark, seed) for seed in (0, 1))
    assert (first.mean(axis=1).std(), first.mean(axis=0).std()) == pytest.approx((6, 2), rel=0.1)
    assert np.corrcoef(first.mean(axis=1), second.mean(axis=1))[0, 1] > 0.99


def test_the_summary_says_that_a_saturating_bench_is_nonlinear_and_by_how_much():
    quiet = {"shot_noise": False, "read_noise": 0, "dark_current": 0}
    result = bench(**{f"camera.{key}": value for key, value in quiet.items()}).run()
    optics = result.report["optics"]
    unlimited = (
        SMALL["camera"] | quiet | {"bits": None, "full_well": None, "exposure": optics["exposure"]}
    )
    steps = (
        bench(camera=unlimited, **{"source.attenuation": 10 ** optics["neutral_density"][0]})
        .run()
        .steps()
    )
    wells = max(step.frame.values.max() for step in steps) / 32000
    assert optics["overexposure"] == pytest.approx(wells, rel=1e-3)
    assert f"is overexposed {float(f'{wells:.2g}'):,.0f} times" in result.summary()
    assert "nonlinear correlator" in result.summary()
    assert "nonlinear" not in coin(camera={"bits": 16, "saturated_fraction": 0}).run().summary()


@pytest.mark.parametrize(
    "changes", [{"slm": "meadowlark-1920"}, {"second_slm": "meadowlark-1920"}, {"slm": {}}]
)
def test_an_unknown_frame_rate_gives_an_unknown_time(changes):
    assert coin(**DMD).check().seconds > 0
    assert coin(**DMD | changes).check().seconds is None


# A recognition study has no one target. The command's tests count its hits.
ONE_TARGET = {name for name in examples() if not name.startswith("recognise-")}


@pytest.mark.slow
@pytest.mark.parametrize("name", sorted(ONE_TARGET - {"undersampled", "linear"}))
def test_every_example_finds_its_target_with_parts_and_exposures_that_exist(name):
    experiment = Experiment(example(name))
    result = experiment.run()
    assert (result.verdict, result.truth.found, result.warnings) == ("found", True, [])
    for part in ("camera", "output_camera"):
        camera = result.report["bench"][part]
        if camera["device"]:
            assert camera["shortest_exposure"] <= camera["exposure"] <= camera["longest_exposure"]
