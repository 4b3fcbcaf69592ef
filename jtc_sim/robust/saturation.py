"""Which pixels a camera has clipped, whatever value it clips at."""

import re

import numpy as np

from jtc_sim.schema.arrays import Array

_SHARED_MAXIMUM = 0.001  # of the frame
_DRAWN_VALUES = 8  # an image with no more values than this was drawn, not recorded
_LOOKED_AT = 20_000  # pixels
_GAP = 2.0  # times the span of the other pixels
_MOST_GLARE_IN_8_BITS = 0.1


def _is_full_scale(value: float) -> bool:
    """All ones in 8 bits or more, at either end of a word: 255, 4095, 65520 and so on."""
    return value == round(value) and bool(re.fullmatch("1{8,16}0{0,8}", f"{round(value):b}"))


def _below_maximum(values: Array, top: float) -> Array:
    """Some of the other pixels; none if they are too few in kind to come from a camera."""
    some = values.ravel()[:: 1 + 2 * (values.size // (2 * _LOOKED_AT))]
    others = some[some < top]
    return others if len(np.unique(others)) > _DRAWN_VALUES else others[:0]


def saturated(frame: Array) -> Array:
    """The pixels at the frame's maximum, if noise could not have made so many of them equal."""
    top = np.fmax.reduce(frame, axis=None)
    at_top = frame == top
    count = np.count_nonzero(at_top)
    # A maximum that is most of the frame is its background.
    if 1 < count < frame.size / 2 and np.isfinite(top):
        is_likely = count > _SHARED_MAXIMUM * frame.size or _is_full_scale(float(top))
        if is_likely and (top == 65535 or _below_maximum(frame, top).size):
            return np.asarray(at_top)
    return np.zeros(frame.shape, bool)


def glare_value(pixels: Array) -> float:
    """The value of saturated pixels that lie far above the picture itself; infinite if none do."""
    top = pixels.max()
    count = np.count_nonzero(pixels == top)
    if pixels.dtype == np.uint16 and top == 65535 and count < pixels.size:
        return float(top)
    # In 8 bits, much white on a dark ground is more likely print than glare.
    most = _MOST_GLARE_IN_8_BITS if pixels.dtype == np.uint8 else 0.5
    if 1 < count < most * pixels.size and (others := _below_maximum(pixels, top)).size:
        low, high = np.quantile(others, [0.01, 0.99])
        if top - high > _GAP * (high - low):
            return float(top)
    return np.inf
