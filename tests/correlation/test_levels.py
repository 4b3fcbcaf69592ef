"""The default grey range must hold in each of these cases, on 30 random crops."""

import numpy as np
import pytest
from photographs import crop, photograph
from skimage import data

from jtc_sim import InputError, correlate
from jtc_sim.correlation.levels import Levels, quantise
from jtc_sim.images.textures import smooth_noise
from jtc_sim.images.thermal import thermal_scene
from jtc_sim.schema.arrays import Picture


def cut(clean, scene, rng, size=32):
    place = tuple(rng.integers(len(clean) - size, size=2).tolist())
    return scene, clean[place[0] : place[0] + size, place[1] : place[1] + size].copy(), place


def clean_photograph(rng):
    scene = crop("coins", 128, rng)
    return cut(scene, scene, rng)


def substituted(rng):
    clean = crop("coins", 128, rng)
    noise = rng.integers(256, size=clean.shape, dtype=np.uint8)
    return cut(clean, np.where(rng.random(clean.shape) < 0.8, noise, clean), rng)


def gaussian(rng):
    clean = crop("coins", 128, rng)
    return cut(clean, np.clip(rng.normal(clean, 10), 0, 255).astype(np.uint8), rng)


def glare_and_hot_pixels(rng):
    clean = (8000 + 50 * smooth_noise((128, 128), 2, rng)).astype(np.uint16)
    scene, reference, place = cut(clean, np.where(rng.random(clean.shape) < 0.1, 65535, clean), rng)
    reference[rng.integers(32, size=4), rng.integers(32, size=4)] = [65535, 65535, 30000, 20000]
    return scene, reference, place


def blobs(rng, background, spread, target, others):
    def frame():
        scene = rng.normal(background, spread, (128, 128))
        for corner, value in zip([(20, 20), (20, 90), (90, 20), (90, 90)], values, strict=True):
            scene[corner[0] : corner[0] + 8, corner[1] : corner[1] + 8] += value - background
        return np.clip(scene, 0, 255).astype(np.uint8)

    values = target, others, others, others
    return frame(), frame()[8:40, 8:40], (8, 8)


def grey_blob_among_saturated(rng):
    return blobs(rng, 20, 2, 128, 255)


def small_bright_object(rng):
    return blobs(rng, 15, 4, 200, 15)


def binary_letters(rng):
    letters = 200.0 * np.kron(rng.random((32, 32)) < 0.25, np.ones((4, 4)))
    first, second = (
        np.clip(rng.normal(letters + 25, 12), 0, 255).astype(np.uint8) for _ in range(2)
    )
    return cut(first, second, rng)


@pytest.mark.parametrize(
    ("case", "least"),
    [
        (clean_photograph, 30),
        (substituted, 30),
        (gaussian, 25),
        (glare_and_hot_pixels, 30),
        (grey_blob_among_saturated, 30),
        (small_bright_object, 30),
        (binary_letters, 30),
    ],
)
def test_default_range(case, least):
    rng, hits = np.random.default_rng(0), 0
    for _ in range(30):
        scene, reference, place = case(rng)
        hits += correlate(scene, reference, true_position=place).truth.found
    assert hits >= least


def test_default_range_does_as_well_as_the_scenes_extremes_on_a_real_stereo_pair():
    left, right, disparity = data.stereo_motorcycle()
    rng, hits = np.random.default_rng(0), []
    while len(hits) < 30:
        row, col = rng.integers((40, 100), (420, 660))
        shifts = disparity[row : row + 32, col : col + 32]
        if np.isfinite(shifts).all() and np.ptp(shifts) < 3:  # one surface, so one true place
            place = 32, 96 - round(float(np.median(shifts)))
            scene = right[row - 32 : row + 64, col - 96 : col + 64]
            reference = left[row : row + 32, col : col + 32]
            rules = 8, {"range": [int(scene.min()), int(scene.max()) + 1]}
            hits.append(
                [
                    correlate(scene, reference, true_position=place, levels=rule).truth.found
                    for rule in rules
                ]
            )
    default, extremes = np.sum(hits, axis=0)
    assert default >= max(extremes - 1, 24)


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16, np.int16, float])
def test_level_formula(dtype):
    values = np.resize(np.arange(256), 70_000).astype(dtype)
    expected = np.clip((values.astype(int) - 40) * 8 // 160, 0, 7)
    np.testing.assert_array_equal(quantise(values, 8, (40, 200)), expected)


def test_images_with_few_values_are_taken_as_exact():
    scene = np.random.default_rng(0).choice([0, 1, 2, 250], (30, 30))
    result = correlate(scene, scene[5:15, 5:15])
    assert result.report["levels"]["count"] == "exact"
    assert result.report["optics"]["slices"] == 4


def test_robust_range_ignores_glare(rng):
    scene, reference, place = glare_and_hot_pixels(rng)
    result = correlate(scene, reference, levels={"range": "robust"}, true_position=place)
    assert result.truth.found
    assert 7500 < result.report["levels"]["range"][0] < result.report["levels"]["range"][1] < 8500


def test_different_depths_and_distant_ranges_are_never_a_silent_miss():
    image = photograph("coins")[:100, :100]
    for scene, reference in [
        (image * np.uint16(257), image[30:60, 30:60]),
        (image, image[30:60, 30:60] / 255),
    ]:
        with pytest.raises(InputError, match=r"bit depths differ.*8-bit.*per-frame"):
            correlate(scene, reference)
    deep = image.astype(np.uint16)
    assert "barely overlap" in correlate(deep + 5000, deep[30:60, 30:60]).warnings[0]
    assert correlate(deep, image[30:60, 30:60]).warnings == []


def vessel_hits(trials, levels, shape):
    rng, hits = np.random.default_rng(5), 0
    for _ in range(trials):
        before = thermal_scene(shape=shape, position=(30, 20), rng=rng)
        place = rng.integers(np.subtract(shape, before.vessel_shape))
        now = thermal_scene(
            shape=shape,
            position=place,
            glare=0.2,
            gain=rng.uniform(0.7, 1.5),
            offset=rng.uniform(-500, 500),
            rng=rng,
        )
        box = {"row": 30, "col": 20, "height": 40, "width": 104}
        hits += correlate(
            now.frame,
            {"file": before.frame, "crop": box, "segment": True},
            levels=levels,
            true_position=place,
        ).truth.found
    return hits


@pytest.mark.slow
def test_per_frame_levels_survive_gain_and_glare_where_a_shared_range_does_not():
    assert vessel_hits(20, {"range": "per-frame"}, (256, 320)) >= 19
    assert vessel_hits(5, {"range": "per-frame", "estimator": "median-of-medians"}, (256, 320)) == 5
    assert vessel_hits(10, 8, (256, 320)) <= 3


@pytest.mark.slow
def test_song_finds_the_vessel_in_95_of_100_trials():
    assert vessel_hits(100, {"range": "per-frame"}, (512, 640)) >= 95


@pytest.mark.parametrize(
    ("kind", "low", "stray", "count"),
    [("u1", 0, 7, None), ("u1", 0, 8, 8), ("i1", -128, 127, 8), ("f4", 0, 0.5, 8)],
)
def test_one_pixel_can_make_the_values_too_many(kind, low, stray, count):
    scene = (low + np.arange(900).reshape(30, 30) % 8).astype(kind)
    scene[0, 1] = stray
    assert Levels().apply(Picture(scene), Picture(scene[5:15, 5:15])).count == count
