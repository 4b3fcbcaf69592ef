"""design."""

import itertools
import re
import shutil

import numpy as np
import pandas as pd
import pytest
from benches import DMD, planted
from photographs import photograph
from PIL import Image
from small_bench import bench

from jtc_sim import Experiment, InputError, design
from jtc_sim.optics.elements.catalogue import catalogue


def assert_designs_a_working_bench(experiment):
    chosen = design(experiment)
    assert chosen.experiment.check().passed
    result = chosen.experiment.run()
    assert (result.truth.found, result.warnings) == (True, [])
    assert chosen.candidates.query("found")["margin"].is_monotonic_decreasing
    return chosen


def test_design_mends_a_failing_bench_and_writes_a_config_that_runs(tmp_path, cli):
    chosen = assert_designs_a_working_bench(
        bench(
            **{
                "lens.focal_length": "5 mm",
                "output_camera": {"pitch": "3.45 um", "shape": [300, 300]},
            }
        )
    )
    assert chosen.experiment.config.bench.camera.exposure != "auto"
    chosen.save(tmp_path / "sub/best.yaml")
    assert cli("check", "sub/best.yaml").status == 0


@pytest.fixture(scope="module")
def designed():
    return assert_designs_a_working_bench(
        bench(**{"source.power": "5 W", "slm.incidence": "40 deg"})
    )


@pytest.mark.xdist_group("designed")
def test_a_design_has_both_passes_with_exposures_that_exist(designed):
    chosen = designed.experiment.config.bench
    assert chosen.output_camera.device == "imx174"
    assert min(chosen.camera.exposure, chosen.output_camera.exposure) >= 20e-6
    assert chosen.source.attenuation > 1 < chosen.second_source.attenuation
    assert designed.result.report["optics"]["saturated_fraction"] == pytest.approx(
        chosen.camera.saturated_fraction, rel=0.1
    )


@pytest.mark.xdist_group("designed")
def test_the_parts_list_agrees_with_the_config(designed, tmp_path):
    designed.save(tmp_path / "bench.yaml")
    assert Image.open(tmp_path / "bench-layout.png").width > 1000
    parts, chosen = pd.read_csv(tmp_path / "bench-parts.csv"), designed.experiment.config.bench
    assert "lit at 20.8°" in parts.set_index("part").loc["DMD", "specification"]
    passes = {
        "First pass": (chosen.source, chosen.lens),
        "Second pass": (chosen.output_source, chosen.output_lens),
    }
    for title, (source, lens) in passes.items():
        own = parts[parts["pass"] == title].set_index("part")
        along, length = own["distance_mm"].cumsum(), 1e3 * lens.focal_length
        panel, name = (
            "DMD" if "DMD" in own.index else "Second SLM",
            f"Fourier lens, f = {length:g} mm",
        )
        assert (along[name] - along[panel], along.iloc[-1] - along[name]) == pytest.approx(
            (length, length), abs=0.11
        )
        assert f"Filter, OD {np.log10(source.attenuation):g}" in own.index
        assert f"a beam of {2e3 * source.waist[0]:g} mm" in " ".join(own["specification"])
        diameter = re.search(r"([\d.]+) mm across", own.loc[name, "specification"])[1]
        key = "bench.lens.aperture" if title == "First pass" else "bench.second_lens.aperture"
        assert designed.experiment.with_values({key: f"{diameter} mm"}).check().passed


@pytest.mark.xdist_group("designed")
def test_a_design_replaces_no_file_of_the_users(designed, tmp_path):
    (tmp_path / "bench-parts.csv").write_text("mine")
    with pytest.raises(InputError, match="bench-parts"):
        designed.save(tmp_path / "bench.yaml", force=True)
    assert [path.name for path in tmp_path.rglob("*") if path.is_file()] == ["bench-parts.csv"]


def test_a_computer_needs_no_second_pass_and_subtraction_is_tried():
    chosen = assert_designs_a_working_bench(
        bench(**{"second_slm": "computer", "slm.shape": [90, 150]})
    )
    assert chosen.added == {"bench.spectrum": ["subtract"]}
    assert set(chosen.parts["pass"]) == {"First pass"}


@pytest.mark.slow
def test_a_720_by_1280_scene_works_on_the_dmd_bench_with_subtraction():
    rows = [["camera", "astronaut", "gravel"], ["brick", "grass", "moon"]]
    scene = np.block([[photograph(name) for name in row] for row in rows])[:720, :1280]
    reference = {"crop": {"row": 100, "col": 690, "height": 100, "width": 100}}
    chosen = assert_designs_a_working_bench(Experiment(scene=scene, reference=reference, bench=DMD))
    assert (chosen.added["bench.spectrum"], chosen.result.verdict) == (["subtract"], "found")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"slm.shape": [40, 40]}, "obstacle is bench.slm"),
        ({"camera.shape": [40, 40]}, "obstacle is bench.camera"),
        ({"second_slm": "dlp7000"}, "obstacle is bench.second_slm"),
        ({"lens.aberrations": {7: 600 / 6, 9: 100}}, "imperfections lose the target"),
    ],
)
@pytest.mark.slow
def test_design_names_the_obstacle(changes, reason):
    chosen = design(bench(**changes))
    assert chosen.experiment is None
    assert reason in chosen.summary()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("slm", "camera"), list(zip(catalogue("slms"), itertools.cycle(catalogue("cameras"))))
)
def test_design_serves_every_catalogue_device(slm, camera):
    noise = {"kind": "substitutive", "snr": 0.3, "values": 256}
    assert_designs_a_working_bench(Experiment(noise=noise, bench={"slm": slm, "camera": camera}))


def test_design_tries_a_level_layout_before_it_gives_up():
    iris = {"source.iris": 1.001 * np.hypot(80, 2 * 96) * 7.56e-6}
    assert not bench(**iris).check().passed
    assert_designs_a_working_bench(bench(**iris))


def test_a_design_takes_its_images_along(tmp_path, cli):
    bench().document.portable().save(tmp_path / "in/parts.yaml")
    assert cli("design", "in/parts.yaml", "--out", "out/best.yaml").status == 0
    shutil.rmtree(tmp_path / "in")
    assert Experiment.from_yaml("out/best.yaml").run().truth.found


def test_a_bracket_is_designed_to_count_and_a_cramped_table_is_warned_of():
    camera = {
        "pitch": "5.86 um",
        "shape": [400, 400],
        "full_well": 3e4,
        "bits": 12,
        "exposure": "bracket",
    }
    chosen = design(bench(second_slm="computer", camera=camera))
    assert chosen.added == {
        "bench.spectrum": ["subtract"],
        "bench.camera.shortest_exposure": "20 us",
    }
    assert chosen.result.agreement.max_error < 0.1
    assert "Warning: the first lens is too short" in chosen.summary()


def test_design_says_when_the_scene_has_no_target():
    absent = bench().with_values({"reference": planted(seed=5, size=(20, 20))[1]})
    assert "confirms no target" in design(absent).summary()
