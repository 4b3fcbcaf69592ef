import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jtc_sim import InputError, robust
from jtc_sim.images.thermal import thermal_scene


def literal(values):
    values = list(values)
    while len(values) > 1:
        values = [sorted(values[i : i + 3])[1] for i in range(0, len(values), 3)]
    return values[0]


def iou(found, scene):
    visible = scene.vessel & ~scene.saturated
    return (found.mask & visible).sum() / (found.mask | visible).sum()


@pytest.mark.parametrize("power", range(9))
def test_median_of_medians_equals_a_literal_loop_and_keeps_its_input(rng, power):
    values = rng.normal(size=3**power)
    before = values.copy()
    assert robust.median_of_medians(values) == literal(values)
    assert robust.mad_sigma(values) == pytest.approx(
        1.4826 * literal(abs(values - literal(values)))
    )
    np.testing.assert_array_equal(values, before)


@pytest.mark.parametrize("power", [5, 10, 13])
def test_truncating_keeps_a_whole_power_of_three(power):
    assert robust.median_of_medians(np.arange(3**power + 1), length="truncate") == 3**power // 2
    assert robust.median_of_medians(np.arange(3**power), length="truncate") == 3**power // 2


@pytest.mark.parametrize(("power", "spread"), [(2, 0.44756), (4, 0.19921), (6, 0.08857)])
def test_spread_matches_the_exact_distribution(rng, power, spread):
    estimates = robust.median_of_medians(rng.standard_normal((8000, 3**power), np.float32), axis=1)

    def cdf(x):
        chance = stats.norm.cdf(x)
        for _ in range(power):
            chance = 3 * chance**2 - 2 * chance**3
        return chance

    assert estimates.std() == pytest.approx(spread, rel=0.025)
    assert stats.kstest(estimates, cdf).pvalue > 0.01


def test_extending_is_more_precise_than_truncating(rng):
    samples = rng.normal(size=(4000, 200))
    extended, truncated = (
        robust.median_of_medians(samples, axis=1, length=way).std()
        for way in ("extend", "truncate")
    )
    assert extended < 0.85 * truncated


def test_along_an_axis_with_nan(rng):
    values = rng.normal(size=(9, 3, 2))
    values[:6, 0, 0], values[:, 1, 1] = np.nan, np.inf
    found = robust.median_of_medians(values, axis=0)
    assert found[0, 0] == np.median(values[6:, 0, 0])
    assert found[2, 1] == literal(values[:, 2, 1])
    assert np.isnan(found[1, 1])
    assert robust.mad_sigma(values, axis=0, estimator="exact")[0, 0] == pytest.approx(
        stats.median_abs_deviation(values[6:, 0, 0]) * 1.4826
    )


def test_unsigned_values_do_not_wrap():
    assert robust.mad_sigma(np.array([10, 20, 30], np.uint8)) == pytest.approx(14.826)


@pytest.mark.parametrize("estimator", ["median-of-medians", "exact"])
def test_tonemap_follows_the_papers_formula(estimator):
    frame = thermal_scene(salt=0.1).frame
    low, high = robust.robust_limits(frame, estimator=estimator)
    median = np.median(frame)
    assert high == pytest.approx(median + 5 * 1.4826 * np.median(abs(frame - median)), abs=40)
    assert low >= frame.min()
    expected = 255 * (np.clip(frame, low, high) - low) / (high - low)
    assert np.abs(robust.tonemap(frame, estimator=estimator) - expected).max() <= 0.501


def test_a_blob_of_glare_cannot_break_the_limits():
    frame = np.random.default_rng(0).normal(1000, 10, (243, 243))
    frame[:110, :110] = 60000
    assert all(robust.robust_limits(frame, rng=seed)[1] < 1100 for seed in range(30))


FRAMES = {
    "constant": np.full((20, 20), 7, np.uint16),
    "huge constant": np.full((20, 20), 1e20, np.float32),
    "one pixel": np.array([[3.5]]),
    "tiny": np.array([[1, 2], [3, 4]], np.uint8),
    "signed": np.random.default_rng(0).integers(-32768, 32767, (90, 90)).astype(np.int16),
    "all NaN": np.full((5, 5), np.nan),
    "some NaN": np.where(np.eye(99), np.nan, np.random.default_rng(0).random((99, 99))),
    "bool": np.zeros((9, 9), bool),
}


@pytest.mark.parametrize("name", FRAMES)
def test_awkward_frames_have_a_picture_and_no_anomalies(name):
    frame = FRAMES[name]
    picture, found = robust.tonemap(frame), robust.segment(frame)
    assert (picture.shape, picture.dtype) == (frame.shape, np.uint8)
    finite = np.isfinite(frame)
    assert (np.diff(picture[finite][np.argsort(frame[finite])].astype(int)) >= 0).all()
    assert (picture[~finite] == 0).all()
    assert not found.mask.any()
    assert not found.saturated.any()


@pytest.mark.parametrize("dtype", [np.uint16, np.int16, np.float32])
def test_an_object_on_a_flat_background(dtype):
    frame = np.full((100, 100), 100, dtype)
    frame[40:50, 20:35] = np.linspace(300, 900, 150).reshape(10, 15)
    assert robust.tonemap(frame).max() == 255
    (region,) = robust.segment(frame).regions()
    assert (region.row, region.col, region.height, region.width, region.area) == (
        40,
        20,
        10,
        15,
        150,
    )
    assert (region.centre_row, region.centre_col, round(region.mean, -1)) == (44.5, 27, 600)


@pytest.mark.parametrize("salt", [0, 0.1, 0.2])
@pytest.mark.parametrize("seed", range(100, 104))
def test_segmentation_is_good_under_salt_and_any_gain(seed, salt):
    scenes = [thermal_scene(rng=seed, salt=salt, gain=gain) for gain in (0.05, 1, 5)]
    scores = [iou(robust.segment(scene.frame), scene) for scene in scenes]
    assert min(scores) >= 0.9
    assert np.ptp(scores) < 0.03
    assert iou(robust.segment(scenes[1].frame * 1e-7), scenes[1]) == pytest.approx(
        scores[1], abs=0.01
    )
    np.testing.assert_array_equal(robust.segment(scenes[1].frame).saturated, scenes[1].saturated)


def test_segmentation_of_white_noise_seas_with_either_median(rng):
    frame, vessel = rng.normal(3000, 20, (512, 640)), np.zeros((512, 640), bool)
    vessel[100:130, 200:265] = True
    frame = np.rint(frame + 160 * vessel).astype(np.uint16)
    for estimator in ("median-of-medians", "exact"):
        mask = robust.segment(frame, estimator=estimator).mask
        assert (mask & vessel).sum() / (mask | vessel).sum() >= 0.9


def test_a_cold_target_and_a_raw_threshold():
    scene = thermal_scene(rng=9)
    assert iou(robust.segment(20000 - scene.frame, outliers="both"), scene) >= 0.9
    found = robust.segment(scene.frame, tau=1e-12)
    np.testing.assert_array_equal(
        found.mask, found.mixture.log_density(scene.frame.astype(float)) < np.log(1e-12)
    )
    assert np.exp(found.mixture.log_density(np.arange(7000.0, 9000))).sum() == pytest.approx(1)


def test_bad_options_are_refused():
    with pytest.raises(InputError, match="estimator"):
        robust.tonemap(np.eye(3), estimator="mom")
    with pytest.raises(InputError, match="2-D"):
        robust.segment(np.zeros(5))


@given(st.floats(-500, 66000), st.floats(0.01, 70000), st.sampled_from(["u2", "i4", "f4"]))
def test_tonemap_rounds_rightly_between_any_limits(low, span, dtype):
    frame = np.arange(65536).astype(dtype)
    expected = 255 * np.clip((np.arange(65536) - low) / span, 0, 1)
    assert np.abs(robust.tonemap(frame, limits=(low, low + span)) - expected).max() <= 0.505


@pytest.mark.parametrize("estimator", ["median-of-medians", "exact"])
@pytest.mark.parametrize("axis", [0, 1, 2])
def test_scale_along_an_axis_is_that_of_each_line(estimator, axis):
    values = np.random.default_rng(0).normal(size=(4, 10, 9))
    for holes in (values, np.where(values > 1, np.nan, values), np.full_like(values, np.nan)):
        lines = np.moveaxis(holes, axis, -1)
        expected = [
            [robust.mad_sigma(line, estimator=estimator) for line in rows] for rows in lines
        ]
        found = robust.mad_sigma(holes, axis=axis, estimator=estimator)
        np.testing.assert_array_equal(found, expected)


def test_a_seed_and_its_generator_sample_a_frame_alike():
    frame = thermal_scene().frame
    limits = [robust.robust_limits(frame, rng=rng) for rng in (3, 3, np.random.default_rng(3), 4)]
    assert limits[0] == limits[1] == limits[2] != limits[3]


@pytest.mark.parametrize("axis", [None, 0, 1])
@pytest.mark.parametrize("shape", [(1, 1), (2, 1), (7, 9), (8, 301), (40, 50)])
def test_the_exact_median_is_numpys_to_the_last_bit(rng, shape, axis):
    for values in (rng.normal(size=shape), rng.integers(5, size=shape)):
        centre, _ = robust.location_and_scale(values, axis=axis, estimator="exact")
        assert np.array_equal(centre, np.median(values, axis=axis))
