"""budget."""

import re

import numpy as np
import pytest
from small_bench import bench

from jtc_sim import Experiment, budget
from jtc_sim.experiment.examples import example


@pytest.mark.parametrize(
    ("changes", "culprit"),
    [
        ({"lens.defocus": "8 mm"}, "lens.defocus"),
        ({"camera.rotation": "1 deg"}, "camera.rotation"),
        ({"camera.read_noise": 60000}, "camera.read_noise"),
        ({"camera.exposure": "20 s"}, "camera.exposure"),
        ({"second_slm.flatness": 0.4}, "second_slm.flatness"),
        ({"source.linewidth": "1 nm"} | {"layout.separation": [49, 137]}, "source.linewidth"),
        ({"camera.exposure": "1 ns"}, "camera.exposure"),
    ],
)
def test_budget_ranks_a_planted_fault_first(changes, culprit):
    costs = budget(bench(**changes), tolerances=False).imperfections
    assert costs["imperfection"][0] == culprit
    assert costs["margin_removed"][0] > 3


@pytest.mark.slow
def test_budgets_tolerances_are_where_detection_ends(cli, tmp_path):
    bench().document.portable().save(tmp_path / "bench.yaml")
    said = cli("budget", "bench.yaml", "--out", "budget").out
    assert (tmp_path / "budget/budget.png").exists()
    limits = np.genfromtxt(
        tmp_path / "budget/tolerances.csv", delimiter=",", skip_header=1, usecols=1
    )
    assert len(limits) == 5
    for key, limit in zip(("lens.defocus", "camera.rotation"), limits, strict=False):
        assert bench(**{key: limit}).run().verdict == "found"
        beyond = bench(**{key: 1.5 * limit}).run()
        assert (
            not beyond.truth.found
            or beyond.verdict != "found"
            or beyond.metrics.discrimination < 0.5
        )
    assert re.search(r"source.linewidth: [\d.]+ nm\n.*second_slm.flatness: [\d.]+ waves rms", said)


@pytest.mark.slow
def test_tolerances_suit_a_low_discrimination_and_oblong_pixels():
    oblong = {"slm": {"pitch": ["8 um", "10 um"]}, "camera": {"pitch": "10 um"}}
    found = budget(Experiment(scene={"sample": "letters"}, bench=oblong))
    assert found.discrimination < 0.5
    assert found.tolerances["key"].tolist() == [
        "bench.lens.defocus",
        "bench.camera.rotation",
        "bench.camera.shift",
        "bench.second_slm.flatness",
    ]
    assert (found.tolerances["tolerance"] > 0).all()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("culprit", "value"), [("second_slm.flatness", 0.4), ("source.linewidth", "0.3 nm")]
)
def test_budget_separates_a_fault_that_leaves_the_discrimination_high(culprit, value):
    planted = {f"bench.{culprit}": value, "bench.layout.separation": [108, 336]}
    found = budget(Experiment(example("dmd-bench")).with_values(planted), tolerances=False)
    assert found.discrimination > 0.98
    assert found.imperfections["imperfection"][0] == culprit
    first, second = found.imperfections["margin_removed"][:2]
    assert first > 2 * second


def test_a_clean_scene_is_ranked_under_noise():
    """There heavy saturation sharpens the peak, though it lowers the noise that is survived."""
    found = budget(bench(), tolerances=False)
    assert (found.stress, found.margin < 20 * np.log10(bench().run().metrics.psr) - 3) == (
        0.6,
        True,
    )


@pytest.mark.slow
def test_a_part_that_takes_light_is_judged_with_the_exposure_set_again():
    free = bench(**{"source.waist": "3 mm"})
    fixed = free.with_values({"bench.camera.exposure": free.run().report["optics"]["exposure"]})
    costs = [
        budget(each, tolerances=False).imperfections.set_index("imperfection")
        for each in (free, fixed)
    ]
    for name in ("slm.blaze", "source.waist"):
        assert costs[1].loc[name, "margin_removed"] == pytest.approx(
            costs[0].loc[name, "margin_removed"], abs=0.1
        )


@pytest.mark.parametrize("key", ["bench.lens.defocus", "bench.camera.read_noise"])
def test_an_error_in_either_lane_is_the_one_that_is_raised(monkeypatch, key):
    with_values = Experiment.with_values

    def failing(experiment, changes):
        if key in changes:
            raise MemoryError
        return with_values(experiment, changes)

    experiment = bench().with_values({"compute.threads": 2})
    monkeypatch.setattr(Experiment, "with_values", failing)
    with pytest.raises(MemoryError):
        budget(experiment)
