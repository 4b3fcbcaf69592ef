"""What recognise matches, and how it scores that."""

import numpy as np
import pandas as pd
import pytest
from benches import SMALL
from hypothesis import given
from hypothesis import strategies as st
from pages import page_of_200
from photographs import crop, photograph
from scipy.special import ndtr
from skimage import data

from jtc_sim import Experiment, correlate, recognise
from jtc_sim.studies.intervals import wilson
from jtc_sim.studies.recognition import rates

RNG = np.random.default_rng(3)
CHIPS = [crop(name, 24, RNG, 15) for name in ("camera", "astronaut", "gravel")]
HEADINGS = ["scene", "reference", "row", "col"]


def scene_with(*placed):
    scene = photograph("coffee")[100:170, 200:300].copy()
    for chip, row, col in placed:
        scene[row : row + 24, col : col + 24] = CHIPS[chip]
    return scene


def found(scenes, truth=None, references=CHIPS, **keys):
    if truth is not None:
        named = [(f"scenes-{s}", f"references-{r}", *place) for s, r, *place in truth]
        keys["truth"] = pd.DataFrame(named, columns=HEADINGS)
    return recognise(Experiment(scenes=scenes, references=references, **keys), workers=1)


def test_every_digit_on_a_noisy_page_is_read():
    told = recognise(page_of_200(), workers=1).summary
    assert (told["hits"], told["matches"], told["auc"]) == (200, 200, None)


def test_a_crowd_lets_no_absent_reference_in():
    read = recognise(page_of_200(characters="0235"), workers=1)
    assert (set(read.matches["reference"]), len(read.matches)) == (set("0235"), 200)


@pytest.mark.parametrize(
    "keys",
    [{}, {"method": "normalised"}, {"levels": "direction"}, {"bench": SMALL}],
    ids=["song", "baseline", "direction", "dmd"],
)
def test_each_reference_is_matched_where_it_is_and_nowhere_else(keys):
    scenes = [scene_with((0, 10, 12), (2, 35, 60)), scene_with()]
    result = found(scenes, [(0, 0, 10, 12), (0, 2, 35, 60)], **keys)
    assert sorted(result.matches[HEADINGS].itertuples(index=False, name=None)) == [
        ("scenes-0.npy", "references-0.npy", 10, 12),
        ("scenes-0.npy", "references-2.npy", 35, 60),
    ]
    assert (set(result.matches["verdict"]), result.summary["auc"]) == ({"found"}, 1)


@pytest.mark.parametrize("method", ["song", "linear", "morphological", "likelihood"])
def test_a_score_is_the_peak_over_a_perfect_copys(method):
    scene = scene_with((0, 10, 12))
    pair = found([scene], references=CHIPS[:1], method=method).pairs.iloc[0]
    alone = correlate(scene, CHIPS[0], method=method)
    assert (pair["row"], pair["col"]) == (alone.peak.row, alone.peak.col)
    assert pair["score"] == pytest.approx(alone.peak.value / alone.digital[10, 12], rel=1e-4)


def test_the_better_reference_takes_a_place_and_the_larger_a_tie():
    similar = CHIPS[0].copy()
    similar[:5] = CHIPS[1][:5]
    references = [similar, CHIPS[0][4:20, 4:20], CHIPS[0]]
    result = found([scene_with((0, 10, 12))], references=references)
    assert result.matches["reference"].tolist() == ["references-2.npy"]
    assert len(correlate(scene_with((0, 10, 12)), similar).detections) == 1


def test_the_confusion_matrix_counts_each_kind_of_error():
    scene = scene_with((0, 10, 12), (1, 40, 30), (2, 5, 70))
    result = found([scene], [(0, 0, 11, 14), (0, 2, 40, 30), (0, 1, 44, 74)])
    assert result.confusion.to_numpy().tolist() == [
        [1, 0, 0, 0],
        [0, 0, 0, 1],
        [0, 1, 0, 0],
        [0, 0, 1, 0],
    ]
    assert result.targets["outcome"].tolist() == ["hit", "confused", "missed"]
    titles = [axes.get_title() for axes in result.figures()["errors"].axes]
    assert [t.split("\n")[0].split(",")[0] for t in titles if "\n" in t] == [
        "Confused",
        "False alarm",
        "Missed",
    ]


def test_faces_as_large_as_their_scenes_are_told_apart():
    faces = [np.rint(255 * face).astype(np.uint8) for face in data.lfw_subset()[:5]]
    truth = [(n, n, None, None) for n in range(5)]
    result = found(faces, truth, faces, noise={"kind": "gaussian", "sigma": 15})
    assert (result.summary["hits"], result.summary["matches"], result.summary["auc"]) == (5, 5, 1)


def test_the_truth_is_in_the_files_pixels_and_follows_the_view():
    scene = np.kron(scene_with((0, 30, 50)), np.ones((2, 2), np.uint8))
    framed = {"file": scene, "bin": 2, "crop": {"row": 20, "col": 40, "height": 110, "width": 150}}
    chip = np.kron(CHIPS[0], np.ones((2, 2), np.uint8))
    view = {"kind": "view", "shift": 7}
    result = found([framed], [(0, 0, 60, 100)], [chip], noise=view)
    assert result.matches[["row", "col", "outcome"]].to_numpy().tolist() == [[74, 114, "hit"]]
    assert result.targets["position_error"][0] < 0.2


def pairs_of(scores, present, scenes=None):
    scenes = range(len(scores)) if scenes is None else scenes
    return pd.DataFrame({"scene": scenes, "page": 0, "score": scores, "present": present})


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), max_size=30))
def test_the_curve_and_its_area_are_scikit_learns(rows):
    from sklearn import metrics

    scores, present = zip(*rows, (3, True), (2, False), strict=True)
    pairs = pairs_of(scores, present)
    area, curve = rates.area(pairs), rates.roc_curve(pairs)
    assert area["auc"] == pytest.approx(metrics.roc_auc_score(present, scores), abs=1e-12)
    assert 0 <= area["auc_low"] <= area["auc"] <= area["auc_high"] <= 1
    expected = metrics.roc_curve(present, scores, drop_intermediate=False)
    ours = curve[["false_positive_rate", "true_positive_rate", "threshold"]].to_numpy().T
    assert ours == pytest.approx(np.array(expected))


def test_a_rate_whose_scenes_fail_whole_has_the_interval_of_its_scenes():
    scenes = np.repeat(range(20), 10)
    table = pairs_of(np.zeros(200), scenes % 2 == 0, scenes)
    told = rates.rate("rate", table, table["present"])
    assert (told["rate_low"], told["rate_high"]) == pytest.approx(wilson(0.5, 19))


@pytest.mark.slow
@pytest.mark.parametrize(("shift", "shared"), [(1, 0), (3.5, 0), (1.5, 0.95)])
def test_the_areas_interval_holds_the_true_area(shift, shared):
    """Each scene has four present or four absent pairs, which share some of their noise."""
    rng, scenes, covered = np.random.default_rng(0), np.repeat(range(40), 4), 0
    for _ in range(400):
        noise = shared * rng.normal(size=40)[scenes] + (1 - shared**2) ** 0.5 * rng.normal(size=160)
        area = rates.area(pairs_of(noise + shift * (scenes % 2), scenes % 2 == 1, scenes))
        covered += area["auc_low"] <= ndtr(shift / 2**0.5) <= area["auc_high"]
    assert covered / 400 >= 0.92
