"""A scene in tiles gives the plane of the whole scene."""

import json

import numpy as np
import pytest
from benches import DMD, SMALL, counted, planted
from hypothesis import given
from hypothesis import strategies as st
from photographs import full_hd, photograph

from jtc_sim import Experiment, InputError, Result, correlate, design, export, replay
from jtc_sim.optics.tiling import Tiling

SCENE, REFERENCE = planted(shape=(50, 70))
PANEL = {"slm": {"shape": [40, 70]}}
COINS = photograph("coins")[20:220, 10:330]


def coins(row=130, col=190, **bench):
    crop = {"row": row, "col": col, "height": 32, "width": 32}
    return Experiment(scene=COINS, reference={"crop": crop}, bench=SMALL | bench)


@given(*[st.integers(1, 12), st.integers(0, 60), st.integers(0, 60)] * 2)
def test_each_placement_comes_from_one_tile_that_holds_it(
    height, down, below, width, across, right
):
    reference, tile = (height, width), (height + down, width + across)
    tiling = Tiling((tile[0] + below, tile[1] + right), reference, tile)
    truth = np.arange(np.prod(tiling.placements)).reshape(tiling.placements)
    plane, owners = np.full_like(truth, -1), np.full_like(truth, -1)
    for number in range(len(tiling)):
        row, col = tiling.corner(number)
        scores = truth[row : row + down + 1, col : col + across + 1]
        assert scores.shape == (down + 1, across + 1)
        tiling.stitch(plane, number, scores)
        tiling.stitch(owners, number, np.full_like(scores, number))
    assert np.array_equal(plane, truth)
    assert tiling.giving((below // 2, right)) == owners[below // 2, right]


def test_the_tiles_are_the_fewest():
    def serves(tile):
        return tile[0] <= 40 and tile[1] <= 90 and sum(tile) <= 110

    sizes = [(rows, cols) for rows in range(10, 101) for cols in range(12, 201)]
    least = min(len(Tiling((100, 200), (10, 12), size)) for size in sizes if serves(size))
    found = Tiling.fewest((100, 200), (10, 12), serves)
    assert (len(found), serves(found.shape)) == (least, True)


def test_tiles_give_the_brute_force_count():
    result = correlate(SCENE, REFERENCE, bench=PANEL)
    assert result.report["optics"]["tiles"] > 3
    assert result.optical == pytest.approx(counted(SCENE, REFERENCE, np.equal), abs=1e-5 * 168)
    assert (result.verdict, result.warnings) == ("found", [])
    assert "overlapping tiles" in result.summary()


@pytest.mark.parametrize(
    "keys",
    [
        {"method": "linear"},
        {"method": "likelihood"},
        {"method": {"name": "morphological", "normalise": True}},
        {"method": "rotation-tolerant"},
        {"levels": "direction", "search": {"overlap": 0.5}},
        {"bench": {"spectrum": "subtract", "accumulate": "on-chip"}},
    ],
    ids=str,
)
def test_tiled_equals_untiled(keys):
    whole = Experiment(scene=SCENE, reference=REFERENCE, **keys)
    tiled, untiled = whole.with_values({"bench.layout.tile": [33, 41]}).run(), whole.run()
    assert np.abs(tiled.optical - untiled.optical).max() < 1e-5 * untiled.optical.max()


def test_a_target_on_a_seam_is_detected_once():
    tiling = coins().check().plan.assembly.tiling
    row = next(r for r in range(169) if tiling.giving((r, 0)))
    col = next(c for c in range(289) if tiling.giving((0, c)))
    result = coins(row, col - 1).run()
    assert [(d.row, d.col, d.verdict) for d in result.detections] == [(row, col - 1, "found")]


def test_a_camera_that_cannot_sample_the_fringes_gets_tiles_and_their_time():
    wide = {"slm": {"device": "dlp6500"}}
    whole, tiled = coins(**wide, layout={"tile": "whole"}).check(), coins(**wide).check()
    assert (whole.passed, whole.tiles, tiled.passed, tiled.tiles > 1) == (False, 1, True, True)
    assert tiled.patterns == tiled.tiles * whole.patterns
    assert tiled.seconds == pytest.approx(tiled.tiles * whole.seconds)


def test_a_tiles_window_is_off_the_lines_that_a_real_bench_draws():
    scene = np.tile(SCENE, (22, 28))[:1080, :1920]
    plan = Experiment(scene=scene, reference=scene[:100, :100], bench=DMD).check().plan
    assert min(plan.assembly.placement.window.first) >= 24


def test_a_given_layout_that_does_not_fit_is_refused_with_the_way_to_tiles():
    experiment = coins(layout={"separation": [0, 400]})
    with pytest.raises(InputError, match="shown in tiles") as raised:
        experiment.run()
    assert experiment.with_values(raised.value.fix).check().passed
    with pytest.raises(InputError, match="smaller than the 32 × 32"):
        coins(layout={"tile": [20, 90]}).check()
    with pytest.raises(InputError, match="past the limit"):
        coins(layout={"tile": [32, 32]}).check()


def test_a_tiled_result_is_drawn_for_the_peaks_tile(tmp_path):
    result = correlate(SCENE, SCENE[36:48, 50:64], bench=PANEL)
    result.save(tmp_path)
    output, window = result.plane("output_intensity"), result.plane("optical")
    y, x = result.report["optics"]["peak_position"]
    assert (window.y[36], window.x[50]) == pytest.approx((y, x))
    at_peak = output.values[np.abs(output.y - y).argmin(), np.abs(output.x - x).argmin()]
    assert (
        at_peak == output.values[np.ix_(abs(output.y - y) < 3e-5, abs(output.x - x) < 3e-5)].max()
    )
    assert list(result.steps())[-1].scores[36, 50] == pytest.approx(168, abs=0.01)
    assert Result.load(tmp_path).summary() == result.summary()


def test_exported_tiles_replay_to_the_same_plane(tmp_path):
    bench = PANEL | {"camera": {"pitch": "60 um", "bits": 16, "full_well": 1e5}}
    experiment = Experiment(scene=SCENE, reference=REFERENCE, bench=bench)
    manifest, result = export(experiment, tmp_path), experiment.run()
    tiles = range(result.report["optics"]["tiles"])
    assert [frame["tile"] for frame in manifest["frames"]] == [n for n in tiles for _ in range(4)]
    assert [entry["tile"] for entry in manifest["second_slm"]] == list(tiles)
    assert len(json.loads((tmp_path / "manifest.json").read_text())["tiles"]) == len(tiles) > 1
    replayed = replay(experiment, tmp_path / "camera").result
    assert replayed.optical == pytest.approx(result.optical, abs=1e-4 * result.peak.value)
    assert replayed.warnings == result.warnings


@pytest.mark.slow
def test_design_tiles_a_scene_that_no_lens_takes_whole():
    chosen = design(coins())
    assert chosen.result.verdict == "found"
    assert chosen.result.report["optics"]["tiles"] == chosen.candidates["tiles"][0] > 1
    assert chosen.experiment.check().passed


@pytest.mark.slow
def test_a_100_pixel_target_in_a_1080p_photograph_is_found_on_the_dmd_bench():
    scene = full_hd("coffee")
    result = correlate(scene, scene[500:600, 1200:1300], bench=DMD)
    assert (result.verdict, result.peak.row, result.peak.col) == ("found", 500, 1200)
    assert (len(result.detections), result.warnings) == (1, [])
