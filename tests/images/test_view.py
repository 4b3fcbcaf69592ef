"""Other views of a scene, its crop and bin, and a target that is absent."""

import numpy as np
import pytest
from photographs import photograph, subpixel_errors
from skimage import transform

from jtc_sim import Experiment, InputError, Result, correlate
from jtc_sim.studies.tally import tally

COINS = photograph("coins")[150:290, 20:200]
CROP = {"crop": {"row": 22, "col": 108, "height": 40, "width": 40}}


def viewed(trial=0, **view):
    return Experiment(scene=COINS, reference=CROP, noise={"kind": "view", **view}, trial=trial)


def test_a_rotation_is_scikit_images():
    scene = viewed(rotation="20 deg").setup().scene
    expected = transform.rotate(COINS, 20, order=3, mode="edge", preserve_range=True)
    assert np.median(np.abs(scene.values - expected)[scene.mask]) < 1
    assert not scene.mask[0, 0]


@pytest.mark.parametrize("trial", range(4))
def test_the_true_position_follows_the_targets_centre(trial):
    y, x = np.indices((120, 150))
    spot = np.exp(-((y - 40) ** 2 + (x - 95) ** 2) / 18)
    view = {"rotation": ["-40 deg", "40 deg"], "scale": [0.8, 1.2], "shift": [-5, 5], "blur": 1}
    setup = Experiment(
        scene=spot,
        reference={"crop": {"row": 30, "col": 80, "height": 21, "width": 31}},
        noise=[{"kind": "view", **view}, {"kind": "view", "shift": 0.3}],
        trial=trial,
    ).setup()
    centre = [np.average(axis, weights=setup.scene.values) for axis in (y, x)]
    assert np.add(setup.position, (10, 15)) == pytest.approx(centre, abs=0.01)


def test_a_fractional_position_is_scored_and_stored(tmp_path):
    result = viewed(shift=0.4).run()
    truth = result.truth
    assert (truth.row, truth.col, truth.error) == pytest.approx((22.4, 108.4, 0.4 * 2**0.5))
    assert truth.subpixel_error < 0.1
    result.save(tmp_path)
    assert Result.load(tmp_path).truth == truth
    given = correlate(COINS, CROP, true_position=(22.25, 108)).truth
    assert (given.error, repr(given.col)) == (0.25, "108")


def test_subpixel_error_on_shifted_photographs():
    assert np.sqrt(np.mean(subpixel_errors(("camera", "coins", "moon", "rocket"), 8) ** 2)) < 0.11


def test_a_view_that_loses_the_target_says_so():
    result = viewed(shift=60).run()
    assert not result.truth.found
    assert "out of the scene" in result.warnings[-1]
    with pytest.raises(InputError, match="'2 deg'"):
        viewed(rotation=[0, 2])


@pytest.mark.parametrize("changes", [{"noise": {"kind": "view", "shift": 0.3}}, {"scene.bin": 2}])
def test_a_sample_of_exact_levels_is_still_found(changes):
    assert Experiment(scene={"sample": "two-objects"}).with_values(changes).run().truth.found


def test_crop_and_bin_are_those_of_the_array():
    crop = {"row": 10, "col": 40, "height": 101, "width": 130}
    chip = COINS[22:62, 108:148]
    result = correlate({"file": COINS, "crop": crop, "bin": 2}, chip, true_position=(22, 108))
    small = (np.rint(transform.downscale_local_mean(a, 2)) for a in (COINS[10:110, 40:170], chip))
    assert np.array_equal(result.digital, correlate(*small).digital)
    assert (result.truth.row, result.truth.col, result.truth.error) == (6, 34, 0)
    assert result.report["peak_in_file"] == [22, 108]


@pytest.mark.parametrize("size", [1, 2, 3])
def test_a_crop_of_the_scene_is_the_same_object_at_every_bin(size):
    scene = {"file": COINS, "bin": size, "crop": {"row": 5, "col": 7, "height": 99, "width": 160}}
    result = correlate(scene, CROP)
    assert (result.verdict, result.match, result.truth.error) == ("found", 1, 0)
    assert np.abs(np.subtract(result.report["peak_in_file"], (22, 108))).max() < size


@pytest.mark.parametrize(
    ("scene", "message"),
    [
        ({"crop": {"row": 100, "col": 0, "height": 50, "width": 50}}, "scene.crop: rows 100 to"),
        ({"crop": {"row": 0, "col": 0, "height": 99, "width": 130}}, "Widen the crop"),
        ({"bin": 50}, "scene.bin: blocks of 50"),
    ],
)
def test_a_bad_crop_or_bin_is_named(scene, message):
    with pytest.raises(InputError, match=message):
        correlate({"file": COINS, **scene}, CROP)


@pytest.mark.parametrize("sample", ["two-objects", "photograph"])
@pytest.mark.parametrize("bench", [{}, {"spectrum": "clip"}], ids=["ideal", "clipped"])
def test_an_absent_target_leaves_no_peak_behind(sample, bench):
    present = Experiment(scene={"sample": sample}, bench=bench)
    there, gone = present.setup(), present.with_values({"target": "absent"}).run()
    (row, col), (height, width) = there.position, there.inputs.reference.shape
    changed = gone.setup.scene.values != there.scene.values
    assert changed.sum() == changed[row : row + height, col : col + width].sum() > 0
    assert not any(abs(d.row - row) + abs(d.col - col) < 5 for d in gone.detections)
    assert (gone.truth, tally(gone)) == (None, (None, None, bool(gone.detections)))


def test_absent_needs_the_targets_place():
    with pytest.raises(InputError, match="Give true_position"):
        correlate(COINS, COINS[:30, :30], target="absent")
