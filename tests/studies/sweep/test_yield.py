"""Named values, drawn benches, thresholds, and absent targets."""

import numpy as np
import pandas as pd
import pytest
from benches import planted
from experiments import coin
from scipy import stats
from scipy.special import expit

from jtc_sim import Experiment, InputError, budget, sweep
from jtc_sim.studies.intervals import wilson
from jtc_sim.studies.sweep import Study
from jtc_sim.studies.sweep.result import SweepResult
from jtc_sim.studies.sweep.sensitivity import sensitivities
from jtc_sim.studies.sweep.thresholds import crossings

SCENE, REFERENCE = planted()
ROTATION = "bench.camera.rotation"


def small(**block):
    return Experiment(scene=SCENE, reference=REFERENCE, true_position=(17, 9), sweep=block)


def test_named_values_label_the_tables_and_the_legend(tmp_path, monkeypatch):
    scenes = {"as it is": SCENE, "=flipped": SCENE[::-1]}
    over = {"scene": scenes, "bench.lens.defocus": [0, "1 mm"]}
    swept = sweep(small(over=over), workers=1)
    assert swept.summary["scene"].tolist() == ["as it is"] * 2 + ["=flipped"] * 2
    assert swept.summary["location_rate"].tolist() == [1, 1, 0, 0]
    legend = swept.figures()["location_rate"].legends[0]
    assert [text.get_text() for text in legend.get_texts()] == list(scenes)
    monkeypatch.setattr(SweepResult, "figures", lambda self: {})
    sweep(small(over=over), tmp_path, workers=1)
    assert sweep(tmp_path / "config.yaml", tmp_path).computed == 0
    renamed = small(over=over | {"scene": dict(zip("ab", scenes.values(), strict=True))})
    assert sweep(renamed, tmp_path).summary["scene"].tolist() == list("aabb")


def test_a_sweep_counts_false_alarms_with_the_target_absent():
    swept = sweep(small(trials=2, over={"target": ["present", "absent"]}), workers=1)
    assert swept.summary["with_target"].tolist() == [2, 0]
    assert swept.summary["false_alarm_rate"].tolist() == [0, 0]
    assert "confirms no target" not in swept.describe()


def test_a_sweep_reports_the_subpixel_error():
    moved = {"noise": {"kind": "view", "shift": [-0.5, 0.5]}, "sweep": {"trials": 6}}
    swept = sweep(coin().with_values(moved), workers=1)
    errors = swept.trials["subpixel_error"]
    assert swept.brief()["subpixel_rms"][0] == pytest.approx((errors**2).mean() ** 0.5)
    assert errors.mean() < swept.trials["position_error"].mean() / 2


def test_draws_have_their_distributions_and_stay_within_the_keys_range():
    vary = {
        "bench.lens.focal_length": {"sigma": "2%"},
        "bench.camera.shift": {"between": ["-1 mm", "3 mm"]},
        "bench.slm.flatness": {"sigma": 0.1},
    }
    study = Study(small(trials=150, vary=vary))
    benches = [study.row(row).config.bench for row in range(150)]
    shifts = np.array([bench.camera.shift for bench in benches])
    for drawn, law in (
        ([bench.lens.focal_length for bench in benches], stats.norm(0.12, 0.0024)),
        (shifts.ravel(), stats.uniform(-1e-3, 4e-3)),
        ([bench.slm.flatness for bench in benches], stats.halfnorm(0, 0.1)),
    ):
        assert stats.kstest(drawn, law.cdf).pvalue > 0.01
    assert abs(np.corrcoef(shifts.T)[0, 1]) < 0.25


def test_draws_are_recorded_and_the_key_that_matters_is_named():
    vary = {"bench.source.power": {"sigma": "10%"}, ROTATION: {"sigma": "1 deg"}}
    swept = sweep(small(trials=30, vary=vary), workers=1)
    assert swept.sensitivity[["varied", "matters"]].to_numpy().tolist() == [
        [ROTATION, True],
        ["bench.source.power", False],
    ]
    assert 0 < swept.summary["yield"][0] == swept.trials["survived"].mean() < 1
    assert f"{ROTATION} matters most" in swept.describe()
    again = swept.rerun(7)
    assert again.setup.config.bench.camera.rotation == pytest.approx(swept.trials[ROTATION][7])
    assert again.peak.value == pytest.approx(swept.trials["peak_value"][7])
    assert len(swept.figures()["sensitivity"].axes) == 2


@pytest.mark.parametrize("failures", [3, 30])
def test_a_key_that_does_nothing_is_seldom_said_to_matter(rng, failures):
    def trials():
        return [(str(rng.normal(size=3).tolist()), float(n >= failures)) for n in range(100)]

    said = [row["matters"] for _ in range(40) for row in sensitivities(list("abc"), trials())]
    assert sum(said) <= 2


@pytest.mark.parametrize(
    ("vary", "message"),
    [
        ({"bench.camera.rotaton": {"sigma": 0.1}}, "Did you mean 'rotation'"),
        ({"bench.source.waist": {"sigma": "1 mm"}}, "has no number"),
        ({"bench.lens.defocus": {"sigma": 2}}, "past the key's range"),
        ({"bench.lens.defocus": {"sigma": "2 deg"}}, "not a unit"),
        ({"bench.lens.defocus": {"sigma": "2%"}}, "a value that is not 0"),
        ({"bench.lens.defocus": {"between": [0, "auto"]}}, "two numbers"),
        ({"bench.lens.defocus": {}}, "either 'sigma' or 'between'"),
        ({"seed": {"sigma": 2}}, "only the bench's keys"),
    ],
)
def test_a_bad_variation_is_refused(vary, message):
    with pytest.raises(InputError, match=f"sweep.vary.*{message}"):
        Study(small(vary=vary))


@pytest.mark.slow
@pytest.mark.parametrize("key", [ROTATION, "bench.lens.defocus"])
def test_the_yield_of_one_key_agrees_with_the_budgets_tolerance(key):
    bench = coin(camera={"pitch": "20 um", "bits": 10, "full_well": 30000})
    tolerance = budget(bench).tolerances.set_index("key")["tolerance"][key]
    block = {"trials": 80, "vary": {key: {"between": [0, 2 * tolerance]}}}
    swept = sweep(bench.with_values({"sweep": block}))
    trials, summary = swept.trials, swept.summary.iloc[0]
    assert trials["survived"][trials[key] < 0.95 * tolerance].all()
    assert not trials["survived"][trials[key] > 1.15 * tolerance].any()
    assert summary["yield_low"] < 0.5 < summary["yield_high"]


def curve(rates, trials):
    return np.array([(rate, *wilson(rate, trials)) for rate in rates]).T


def test_a_crossing_is_interpolated_and_a_window_has_two():
    rising, falling = crossings(np.arange(6), curve([0, 0.25, 1, 1, 0.8, 0.2], 100), 0.5)
    assert (rising[0], falling[0]) == ("rising", "falling")
    assert (rising[1], falling[1]) == pytest.approx((1 + 1 / 3, 4.5))
    (steep,) = crossings(np.arange(2), curve([1, 0], 1000), 0.5)
    assert steep[1:] == pytest.approx((0.5, 0, 1), abs=0.15)
    (noisy,) = crossings(np.arange(6), curve([1, 0.4, 0.6, 0.4, 0.6, 0], 10), 0.5)
    assert noisy[2] < 1 < 4 < noisy[3]
    assert np.isnan(next(crossings(np.arange(2), curve([1, 0], 10), 0.9))[2])


@pytest.mark.parametrize(("level", "points"), [(0.5, 5), (0.5, 15), (0.9, 5), (0.9, 15)])
def test_a_crossings_interval_holds_the_true_one(rng, level, points):
    places, held = np.linspace(-6, 7, points), 0
    for _ in range(200):
        rates = curve(rng.binomial(50, expit(places)) / 50, 50)
        _, _, low, high = next(crossings(places, rates, level))
        held += not low > np.log(level / (1 - level)) and not high < np.log(level / (1 - level))
    assert held >= 186


def test_thresholds_csv_gives_the_noise_at_which_detection_halves(tmp_path, monkeypatch):
    monkeypatch.setattr(SweepResult, "figures", lambda self: {})
    over = {"noise.probability": [0.1, 0.2, 0.99], "seed": {"first": 0}}
    noisy = small(trials=6, over=over).with_values(
        {"noise": "substitutive", "noise.probability": 0}
    )
    sweep(noisy, tmp_path, workers=1)
    table = pd.read_csv(tmp_path / "thresholds.csv").set_index(["rate", "level"])
    row = table.loc["detection_rate", 0.5]
    assert (row["seed"], row["key"], row["direction"]) == ("first", "noise.probability", "falling")
    assert 0.2 <= row["low"] < row["value"] == 0.595 < row["high"] <= 0.99
