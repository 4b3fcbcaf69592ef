"""How many standard deviations a peak stands above its surroundings, judged from its own plane."""

import numpy as np

from jtc_sim.correlation.neighbours import DIRECTIONS, STEP
from jtc_sim.correlation.scoring import Scale
from jtc_sim.schema.arrays import Array

_PEAK = 5  # placements to each side that a peak itself makes rough
_NEIGHBOURHOOD = 16  # placements to each side in which roughness is measured
# σ over the mean deviation. It is 1.25 for a Gaussian; scores have longer tails.
_COUNT_DEVIATION = 1.35
_BINARY_DEVIATION = 1.8
_OTHER_DEVIATION = 2.1
# The least σ: a photograph's small details line up by chance on a smooth plane too.
_LEAST_COUNTS = 4.0
_LEAST_SHARE = 0.002  # of a perfect score
_LEAST_PIXELS = 1.5
_LARGE_PLANE = 20_000  # placements, past which every fourth shows the roughness well enough
_PRIOR_PLACEMENTS = 40  # the weight of what is assumed, against the placements that are seen


def _box_sums(image: Array, rows: Array, cols: Array, *reaches: int) -> list[tuple[Array, Array]]:
    """For each reach, the sum and the number of the values that near to each place."""
    table = np.zeros(np.add(image.shape, 1))
    np.cumsum(image, axis=1, out=table[1:, 1:])
    np.cumsum(table, axis=0, out=table)
    boxes = []
    for reach in reaches:
        top, bottom = np.maximum(rows - reach, 0), np.minimum(rows + reach + 1, image.shape[0])
        left, right = np.maximum(cols - reach, 0), np.minimum(cols + reach + 1, image.shape[1])
        total = table[bottom, right] - table[top, right] - table[bottom, left] + table[top, left]
        boxes.append((total, (bottom - top) * (right - left)))
    return boxes


def _roughness(prominence: Array, rows: Array, cols: Array, stride: int) -> tuple[Array, Array]:
    """The mean |prominence| near each place or over the plane, whichever is more.

    The place's own peak is left out. The number of samples that remain comes second.
    """
    reaches = -(-_PEAK // stride), _NEIGHBOURHOOD // stride, max(prominence.shape)
    (own, own_count), *wider = _box_sums(
        np.abs(prominence), rows // stride, cols // stride, *reaches
    )
    means = [(total - own) / np.maximum(count - own_count, 1) for total, count in wider]
    return np.maximum(*means), prominence.size - own_count


def sharpness(plane: Array, rows: Array, cols: Array, scale: Scale) -> Array:
    """The least, over four directions, of prominence/σ at each place.

    Prominence is the score minus the mean of those `STEP` to either side; at the plane's edge one
    side serves for both. Each direction has its own σ, so a peak on a ridge need only stand
    out along the ridge. A small plane shows little of its σ, and a cautious one is assumed.
    """
    top = max(float(plane.max()), -float(plane.min()))
    padded = np.pad(plane.astype(np.float32 if top < 1e30 else float), STEP, "reflect")

    stride = 2 if plane.size > _LARGE_PLANE else 1

    def prominence(down: int, across: int, at: tuple[Array | slice, Array | slice]) -> Array:
        here, ahead, behind = (
            padded[STEP + by * down :, STEP + by * across :][: len(plane), : plane.shape[1]][at]
            for by in (0, STEP, -STEP)
        )
        return np.asarray(here - (ahead + behind) / np.float32(2))

    scores, least = plane[rows, cols], np.full(len(rows), np.inf)
    rounding = 1e-5 * top + 1e-30
    steps = [step for step in DIRECTIONS if np.less(np.abs(step), plane.shape).all()]
    for down, across in steps:
        height = prominence(down, across, (rows, cols))
        everywhere = prominence(down, across, np.s_[::stride, ::stride])
        roughness, seen = _roughness(everywhere, rows, cols, stride)
        if scale.unit is None:
            measured = ((_BINARY_DEVIATION if scale.pixel else _OTHER_DEVIATION) * roughness) ** 2
            floor = max(_LEAST_PIXELS * scale.pixel, rounding) ** 2
            assumed = (np.abs(scores - height) / 2 + np.abs(scores) / 10) ** 2
        else:
            measured = (_COUNT_DEVIATION * roughness) ** 2
            floor = max(_LEAST_COUNTS * scale.unit, _LEAST_SHARE * (scale.perfect or 0)) ** 2
            assumed = scale.unit * np.abs(scores)
        doubt = 1 / (1 + (seen / _PRIOR_PLACEMENTS) ** 2)
        sigma = np.sqrt((1 - doubt) * measured + doubt * assumed + floor)
        np.minimum(least, height / sigma, out=least)
    return least if steps else np.zeros(len(rows))
