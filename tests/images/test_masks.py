"""A mask means the same as NaN to every function that takes an image."""

import numpy as np
import pytest

from jtc_sim import InputError, correlate, robust
from jtc_sim.optics.calibration import find_fringes
from jtc_sim.schema.arrays import nan_filled

FRAME = np.random.default_rng(0).integers(100, 200, size=(30, 40)).astype(np.uint16)
HIDDEN = np.broadcast_to(np.arange(40) < 25, FRAME.shape)
MASKED = np.ma.array(np.where(HIDDEN, 60_000, FRAME), mask=HIDDEN)
WITH_NAN = np.where(HIDDEN, np.nan, FRAME)


@pytest.mark.parametrize(
    "function",
    [
        robust.median_of_medians,
        lambda image: robust.median_of_medians(image, axis=1),
        robust.mad_sigma,
        robust.location_and_scale,
        robust.robust_limits,
        robust.tonemap,
    ],
)
@pytest.mark.parametrize("image", [MASKED, list(MASKED), [list(row) for row in MASKED]])
def test_robust_functions_keep_a_mask(function, image):
    np.testing.assert_array_equal(function(image), function(WITH_NAN))


def test_the_masked_majority_is_left_out():
    assert 140 < robust.median_of_medians(MASKED) < 160
    assert not robust.tonemap(MASKED)[HIDDEN].any()


def test_what_has_no_mask_is_neither_copied_nor_converted():
    assert nan_filled(FRAME) is FRAME
    plain = nan_filled(np.ma.array(FRAME, mask=False))
    assert type(plain) is np.ndarray and plain.dtype == np.uint16 and np.shares_memory(plain, FRAME)


def test_fringes_are_found_past_masked_stripes():
    rows, cols = np.indices((96, 128))
    fringes = 100 + 50 * np.cos(2 * np.pi * (20 * rows / 96 + 31 * cols / 128))
    dead = cols % 8 == 0
    for frame in (
        np.ma.array(np.where(dead, 1e4, fringes), mask=dead),
        np.where(dead, np.nan, fringes),
    ):
        assert find_fringes(frame).cycles == pytest.approx((20, 31), abs=0.01)
    with pytest.raises(InputError, match="every pixel is masked"):
        find_fringes(np.ma.masked_all((9, 9)))


@pytest.mark.parametrize("given_as", [np.ma.asarray, list])
def test_correlate_counts_only_unmasked_pixels(given_as):
    peak = correlate(FRAME, given_as(MASKED[5:15, 20:35])).peak
    assert (peak.row, peak.col, peak.value) == (5, 20, pytest.approx(100))
