"""fit, on tables that the simulator knows nothing of."""

import json
import shutil
from dataclasses import dataclass

import numpy as np
import pytest
from hidden_table import BLACK, CAMERA_PITCH, FOUND, Table, experiment, nominal
from PIL import Image

from jtc_sim import Experiment, InputError, drive, export, fit, replay
from jtc_sim.optics import SpatialLightModulator
from jtc_sim.optics.elements import driver
from jtc_sim.optics.rigs import live
from jtc_sim.studies.building.fit.outcome import Estimate

FOCAL, DEFOCUS, WAIST = "bench.lens.focal_length", "bench.lens.defocus", "bench.source.waist"
ROTATION, SHIFT = "bench.camera.rotation", "bench.camera.shift"
KEYS = [FOCAL, DEFOCUS, WAIST, ROTATION, SHIFT]
SMALL = {"sensor": (96, 112)}
TRUE = {"focal_length": 0.022, "degrees": 0, "defocus": 0, "axis": (48, 56), "orient": np.asarray}


def record(table, patterns, folder):
    for part in ("slm", "camera"):
        (folder / part).mkdir(parents=True)
    for index, levels in enumerate(patterns):
        Image.fromarray(levels).save(folder / f"slm/{index}.png")
        Image.fromarray(table.frame(levels, 1e-3)).save(folder / f"camera/{index}.png")


def speckles(count, seed=0):
    """Random patterns, of which two patches give fringes."""
    patterns = np.zeros((count, 72, 120), np.uint8)
    rng = np.random.default_rng(seed)
    patterns[:, 8:40, 6:46] = 255 * (rng.random((count, 32, 40)) < 0.3)
    patterns[:, 44:60, 90:106] = 255 * (rng.random((count, 16, 16)) < 0.3)
    return patterns


def fitted(folder, free, config=None, **keywords):
    config = config or experiment(**SMALL)
    return fit(config, folder / "camera", patterns=folder / "slm", free=free, **keywords)


@pytest.fixture
def small(tmp_path):
    """An aligned table, whose only secret is its beam."""
    record(Table(**SMALL, **TRUE), speckles(6), tmp_path)
    return tmp_path


@pytest.mark.slow
def test_the_hidden_table_is_recovered_and_its_twin_replays_the_frames(tmp_path, cli):
    table, config = Table(), experiment()
    export(config, "shown")
    (tmp_path / "seen").mkdir()
    for path in (tmp_path / "shown/slm").iterdir():
        Image.fromarray(table.frame(np.array(Image.open(path)), 1e-3)).save(f"seen/{path.name}")
    free = [word for key in KEYS for word in ("--free", key)]
    ran = cli(
        "fit", "shown/config.yaml", "seen", "--patterns", "shown/slm", *free, "--out", "a/t.yaml"
    )
    assert ran.status == 0, ran.err
    report = json.loads((tmp_path / "a/t-fit.json").read_text())
    bench = Experiment.from_yaml("a/t.yaml").config.bench
    truths = {
        FOCAL: (bench.lens.focal_length, table.focal_length, 0.002),
        DEFOCUS: (bench.lens.defocus, table.defocus, 0.1),
        WAIST: (bench.source.waist[0], table.waist, 0.1),
        ROTATION: (bench.camera.rotation, np.radians(table.degrees), 0.02),
    }
    for key, (value, truth, allowed) in truths.items():
        assert value == pytest.approx(truth, rel=allowed)
        assert value == pytest.approx(truth, abs=5 * report["values"][key]["uncertainty"])
        assert report["values"][key]["uncertainty"] < allowed * truth / 10
        assert f"# {key}: " in (tmp_path / "a/t.yaml").read_text("utf-8") and key in ran.out
    assert (bench.camera.flip, report["misfit"]) == ("horizontal", pytest.approx(1, abs=0.03))
    assert sorted(frame["held_out"] for frame in report["frames"]) == [False, False, False, True]
    assert "half a turn" in ran.out
    assert Image.open("a/t-fit.png").width > 1000
    replayed = replay("a/t.yaml", "seen")
    result = replayed.result
    assert ((result.verdict, result.peak.row, result.peak.col), result.warnings) == (FOUND, [])


@pytest.mark.slow
def test_a_known_exposure_gives_the_lasers_power(small):
    steps = []
    config = experiment(**SMALL, exposure="1 ms", quantum_efficiency=0.5)
    twin = fitted(small, WAIST, config, progress=lambda *step: steps.append(step))
    source, table = twin.experiment.config.bench.source, Table()
    # The Fraunhofer irradiance of a Gaussian beam, in photoelectrons a second on one pixel.
    peak = 2 * source.delivered_power / (np.pi * table.waist**2)
    irradiance = peak * (0.9 * 8e-6**2 / (633e-9 * 0.022)) ** 2
    rate = 0.5 * irradiance * CAMERA_PITCH**2 / (6.62607e-34 * 2.99792e8 / 633e-9)
    assert rate == pytest.approx(table.brightness, rel=0.01)
    assert (twin.warnings, len(twin.held_out)) == ([], 2)
    assert steps and all(0 < done <= total for done, total in steps)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("free", "said"),
    [
        ([FOCAL, "bench.camera.pitch"], f"cannot tell apart {FOCAL} and bench.camera.pitch"),
        (["bench.source.power"], "cannot tell apart bench.source.power and the overall gain"),
        (["bench.lens.aperture"], "bench.lens.aperture does not change these frames"),
    ],
)
def test_keys_that_the_frames_leave_open_get_no_uncertainty(small, free, said):
    config = experiment(**SMALL).with_values({WAIST: "0.55 mm", "bench.lens.aperture": "25 mm"})
    twin = fitted(small, [WAIST, *free], config)
    assert [said in warning for warning in twin.warnings] == [True]
    assert [np.isfinite(each.uncertainty) for each in twin.values.values()] == [True] + [
        False
    ] * len(free)
    assert twin.values[WAIST].value == pytest.approx(0.6e-3, rel=0.02)
    assert "not determined" in twin.summary()


def _swap(folder):
    (folder / "1.png").rename(folder / "x")
    (folder / "4.png").rename(folder / "1.png")
    (folder / "x").rename(folder / "4.png")


def _late(folder):
    for index in range(5, 0, -1):
        shutil.copy(folder / f"{index - 1}.png", folder / f"{index}.png")


def _replace(index, frame):
    return lambda folder: Image.fromarray(frame.astype(np.uint16)).save(folder / f"{index}.png")


def _longer(folder):
    _replace(2, Table(**SMALL, **TRUE).frame(speckles(6)[2], 3e-3))(folder)


def _normalised(folder):
    for path in list(folder.iterdir()):
        np.save(path.with_suffix(".npy"), np.array(Image.open(path)) / 4095)
        path.unlink()


def _others(folder):
    for index, levels in enumerate(speckles(6, seed=1)):
        _replace(index, Table(**SMALL, **TRUE).frame(levels, 1e-3))(folder)


@pytest.mark.parametrize(
    ("spoil", "said"),
    [
        (_swap, "1 looks like the frame due at 4"),
        (_late, "do not match their patterns|one late"),
        (_longer, r"frame 2 has [23]\.\d+ times the light"),
        (_normalised, "between 0 and 1"),
        (_others, "no values of these keys give those frames"),
        (lambda folder: shutil.copy(folder / "0.png", folder / "2.png"), r"frame\(s\) 2 do not"),
        (lambda folder: (folder / "3.png").unlink(), r"holds 5 frame\(s\).* 6 pattern"),
        (_replace(2, np.random.default_rng(0).normal(12, 2, (96, 112))), r"\(s\) 2 are blank"),
        (_replace(4, np.full((96, 112), 4095)), r"\(s\) 4 are blank or saturated"),
        (_replace(4, np.ones((90, 112))), "90 × 112"),
    ],
)
def test_bad_frames_are_named_and_no_config_is_written(small, spoil, said):
    spoil(small / "camera")
    with pytest.raises(InputError, match=said):
        fitted(small, [WAIST], out=small / "out/twin.yaml")
    assert not (small / "out").exists()


def test_a_fit_that_does_not_converge_writes_nothing(small, monkeypatch):
    monkeypatch.setattr("jtc_sim.studies.building.fit.searching.MOST_STEPS", 0)
    with pytest.raises(InputError, match=f"did not converge .* {WAIST} = "):
        fitted(small, [WAIST], out=small / "twin.yaml")
    assert not (small / "twin.yaml").exists()


@pytest.mark.slow
def test_a_missing_key_is_told_and_not_hidden(tmp_path):
    record(Table(**SMALL, **TRUE | {"defocus": 0.4e-3}, brightness=3000), speckles(3), tmp_path)
    assert "free more keys" in " ".join(fitted(tmp_path, [WAIST]).warnings)
    record(Table(**SMALL, **TRUE | {"axis": (40, 70)}), speckles(3), tmp_path / "a")
    with pytest.raises(InputError, match=f"free {FOCAL}, {ROTATION}, {SHIFT} too"):
        fitted(tmp_path / "a", [WAIST])


@pytest.mark.parametrize(
    ("key", "said"),
    [
        ("focal_length", f"Did you mean '{FOCAL}'"),
        ("bench.lens.focal_lenght", FOCAL),
        ("bench.second_lens.defocus", "no key of the first pass"),
        ("bench.camera.read_noise", "characterise"),
        ("bench.slm.modulation", "not a number"),
        ("bench.camera.shift.2", "no item 2"),
        ("bench.source.centre", "Give a waist"),
        ("bench.source.iris", "needs a number"),
    ],
)
def test_a_key_that_cannot_be_fitted_is_refused(small, key, said):
    with pytest.raises(InputError, match=said):
        fitted(small, [key])


@pytest.mark.slow
def test_a_wrong_black_level_is_put_right(small):
    twin = fitted(small, [WAIST], experiment(**SMALL, black_level=100))
    assert twin.experiment.config.bench.camera.black_level == pytest.approx(BLACK, abs=0.2)
    assert (twin.misfit, twin.warnings) == (pytest.approx(1, abs=0.05), [])


@pytest.mark.slow
def test_hot_pixels_in_dim_frames_do_no_harm(tmp_path):
    class Hot(Table):
        def frame(self, levels, seconds):
            is_hot = np.random.default_rng(1).random(self.sensor) < 0.003
            return np.where(is_hot, 4000, super().frame(levels, seconds)).astype(np.uint16)

    record(Hot(**SMALL, **TRUE, brightness=60), speckles(3), tmp_path)
    assert fitted(tmp_path, [WAIST]).values[WAIST].value == pytest.approx(0.6e-3, rel=0.03)


def test_patterns_of_0_and_1_are_refused_on_a_grey_panel(tmp_path):
    record(Table(**SMALL, **TRUE), speckles(3) // 255, tmp_path)
    grey = experiment(**SMALL).with_values({"bench.slm.modulation": "amplitude"})
    with pytest.raises(InputError, match="only the levels 0 and 1"):
        fitted(tmp_path, [WAIST], grey)


@pytest.mark.slow
def test_the_fine_fringes_of_single_pixels_are_not_blank(tmp_path):
    dots = np.zeros((3, 72, 120), np.uint8)
    for index, pattern in enumerate(dots):
        pattern[[5, 65 - 9 * index], [20, 110]] = 255
    record(Table(**SMALL, **TRUE | {"focal_length": 0.0222}, brightness=5e6), dots, tmp_path)
    twin = fitted(tmp_path, [FOCAL], experiment(**SMALL).with_values({WAIST: "0.6 mm"}))
    assert twin.values[FOCAL].value == pytest.approx(0.0222, rel=2e-4)


def test_an_earlier_file_is_kept(small):
    (small / "twin.yaml").write_text("mine")
    with pytest.raises(InputError, match="exists already"):
        fitted(small, [WAIST], out=small / "twin.yaml")
    with pytest.raises(InputError, match="not replaced"):
        fitted(small, [WAIST], out=small / "twin.yaml", force=True)
    assert (small / "twin.yaml").read_text() == "mine"


@pytest.mark.parametrize(
    ("keys", "signed"),
    [
        ({"modulation": "binary"}, False),
        ({"bits": 8}, False),
        ({"bits": 10}, False),
        ({}, True),
        ({"modulation": "phase", "bits": 8, "phase_depth": 0.8}, False),
        ({"device": "pluto-2"}, False),
    ],
)
def test_exported_levels_are_read_back_as_the_same_light(keys, signed):
    slm = Experiment(bench={"slm": keys | {"shape": (8, 9)}}).config.bench.slm
    assert isinstance(slm, SpatialLightModulator)
    pattern = np.random.default_rng(0).uniform(-signed, 1, (8, 9))
    pattern = pattern.round() if slm.modulation == "binary" else pattern
    drive = driver.decode(slm, driver.encode(slm, pattern, signed=signed)[0], signed=signed)
    source = experiment().config.bench.source
    shown, again = slm.display(pattern, source), slm.driven().display(drive, source)
    np.testing.assert_allclose(again.values, shown.values, atol=1e-4 * np.abs(shown.values).max())


def test_an_estimate_has_the_digits_of_its_uncertainty():
    assert str(Estimate(0.0224412, 3.1e-6, "m")) == "22.4412 ± 0.0031 mm"
    assert str(Estimate(1.88e-7, 2e-8, "")) == "1.88 ± 0.20 × 1e-7"
    assert str(Estimate(0.83, 0.024, "")) == "0.830 ± 0.024"


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_any_such_table_is_recovered_within_its_uncertainties(tmp_path, seed):
    rng = np.random.default_rng(seed)
    orient = [np.asarray, np.fliplr, np.transpose, np.rot90][seed % 4]
    table = Table(
        focal_length=0.022 * rng.uniform(0.93, 1.07),
        degrees=rng.uniform(-5, 5),
        defocus=rng.uniform(0.5e-3, 3e-3) * rng.choice([-1, 1]),
        waist=rng.uniform(0.35e-3, 0.9e-3),
        axis=tuple(rng.uniform(-30, 30, 2) + np.array((120, 140))),
        orient=orient,
        brightness=10 ** rng.uniform(2, 3.7),
        subsamples=4 if seed == 1 else 1,
    )
    record(table, speckles(5, seed), tmp_path)
    twin = fitted(tmp_path, KEYS, experiment(fill_factor=1 if seed == 1 else 0))
    truths = {FOCAL: table.focal_length, DEFOCUS: abs(table.defocus), WAIST: table.waist}
    for (key, truth), allowed in zip(truths.items(), (0.0002, 0.01, 0.01), strict=True):
        found = twin.values[key]
        assert abs(abs(found.value) - truth) < min(5 * found.uncertainty, allowed * truth), key


@dataclass
class PhaseTable(Table):
    """A phase panel that falls short of a wave, with astigmatism in front of it."""

    def field(self, levels):
        y, x = np.indices(levels.shape) - np.floor_divide(levels.shape, 2)[:, None, None]
        astigmatism = 0.2 * 6**0.5 * (x**2 - y**2) / (36**2 + 60**2)
        return np.exp(2j * np.pi * (0.85 * levels / 255 + astigmatism))


@pytest.mark.slow
def test_a_phase_panels_depth_and_astigmatism_are_recovered(tmp_path):
    table = PhaseTable(orient=np.asarray, brightness=100)
    grains = np.random.default_rng(0).integers(256, size=(4, 24, 40), dtype=np.uint8)
    record(table, grains.repeat(3, 1).repeat(3, 2), tmp_path)
    bench = nominal()
    bench["slm"] |= {"modulation": "phase", "bits": 8, "phase_depth": 1}
    free = [*KEYS, "bench.slm.phase_depth", "bench.lens.aberrations.6"]
    twin = fitted(tmp_path, free, Experiment(bench=bench))
    assert twin.values["bench.slm.phase_depth"].value == pytest.approx(0.85, rel=0.002)
    assert twin.values["bench.lens.aberrations.6"].value == pytest.approx(0.2, rel=0.02)
    assert (twin.values[DEFOCUS].value, twin.warnings) == (pytest.approx(1.5e-3, rel=0.01), [])


@dataclass
class TwoPhaseTable(Table):
    def field(self, levels):
        return np.exp(2j * np.pi * 0.58 * (levels > 0))


@pytest.mark.slow
def test_two_phases_leave_the_depth_in_doubt_and_the_configs_flip_decides(tmp_path):
    grains = np.random.default_rng(0).integers(2, size=(4, 24, 40), dtype=np.uint8) * 255
    record(TwoPhaseTable(orient=np.asarray), grains.repeat(3, 1).repeat(3, 2), tmp_path)
    bench = nominal()
    bench["slm"] |= {"modulation": "phase", "bits": 8, "phase_depth": 0.5}
    twin = fitted(tmp_path, [*KEYS, "bench.slm.phase_depth"], Experiment(bench=bench))
    assert twin.values["bench.slm.phase_depth"].value == pytest.approx(0.58, abs=0.002)
    assert twin.values[DEFOCUS].value == pytest.approx(1.5e-3, rel=0.01)
    assert ["phase_depth = 0.42" in warning for warning in twin.warnings] == [True]


@pytest.mark.slow
def test_the_folder_of_a_drive_gives_a_twin(tmp_path, monkeypatch, cli):
    monkeypatch.setattr(live, "_LONGEST_SETTLING", 0.01)
    table, tmp_path = Table(), tmp_path / "run"
    drive(experiment(), tmp_path, slm=table, camera=table, compare=False)
    twin = fitted(tmp_path, KEYS, tmp_path / "config.yaml")
    assert twin.values[DEFOCUS].value == pytest.approx(table.defocus, rel=0.01)
    assert twin.misfit == pytest.approx(1, abs=0.03)
    measured = replay(twin.experiment, tmp_path / "camera", compare=False).result.optical
    predicted = twin.experiment.run().optical
    np.testing.assert_allclose(predicted, measured, atol=0.03 * measured.max())
    dots = fitted(tmp_path / "alignment", KEYS, tmp_path / "config.yaml").experiment
    power = twin.experiment.config.bench.source.power
    assert dots.config.bench.source.power == pytest.approx(power, rel=0.05)
    experiment().document.portable().save(tmp_path.parent / "nominal.yaml")
    cli("replay", "nominal.yaml", "run/camera", "--out", "set", "--set", f"{FOCAL}=22.5mm")
    bench = Experiment.from_yaml("set/config.yaml").config.bench
    assert (bench.lens.focal_length, bench.camera.flip) == (pytest.approx(0.0225), "horizontal")


@pytest.mark.slow
def test_a_large_panels_contrast_is_fitted_though_the_search_leaves_it_out(tmp_path):
    config = experiment(panel=(560, 560))
    export(config.with_values({"bench.slm.contrast": 2000, DEFOCUS: "0.3 mm"}), tmp_path)
    twin = fitted(tmp_path, ["bench.slm.contrast", DEFOCUS], config)
    assert twin.values["bench.slm.contrast"].value == pytest.approx(2000, rel=0.02)
    assert twin.values[DEFOCUS].value == pytest.approx(0.3e-3, rel=0.02)
