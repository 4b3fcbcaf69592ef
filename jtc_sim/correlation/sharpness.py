"""How many standard deviations a peak stands above its surroundings, judged from its own plane."""

from itertools import islice
from math import prod

import numpy as np

from jtc_sim.correlation.neighbours import DIRECTIONS, STEP
from jtc_sim.correlation.scoring import Scale
from jtc_sim.schema.arrays import Array, Shape, shape_of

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


def _boxes(shape: Shape, rows: Array, cols: Array, reach: int) -> tuple[Array, Array]:
    """Round each place: the flat indices of its box's corners in a table of sums, and its area."""
    top, bottom = np.maximum(rows - reach, 0), np.minimum(rows + reach + 1, shape[0])
    left, right = np.maximum(cols - reach, 0), np.minimum(cols + reach + 1, shape[1])
    corners = [row * (shape[1] + 1) + col for col in (right, left) for row in (bottom, top)]
    return np.array(corners), (bottom - top) * (right - left)


class _Roughness:
    """The mean |prominence| near each place or over the plane, whichever is more.

    The place's own peak is left out, and `seen` samples remain.
    """

    def __init__(self, shape: Shape, rows: Array, cols: Array, stride: int) -> None:
        (self._own, own_count), (self._near, count) = (
            _boxes(shape, rows // stride, cols // stride, reach)
            for reach in (-(-_PEAK // stride), _NEIGHBOURHOOD // stride)
        )
        self._table = np.zeros(np.add(shape, 1), complex)
        self._near_count, self.seen = np.maximum(count - own_count, 1), prod(shape) - own_count

    def of(self, prominences: list[Array]) -> list[Array]:
        """Two at once, as the parts of complex numbers: a running sum takes no longer for them."""
        table = self._table
        for part, prominence in zip((table.real, table.imag), prominences, strict=False):
            np.abs(prominence, out=part[1:, 1:])
        np.cumsum(np.cumsum(table, axis=1, out=table), axis=0, out=table)
        own, near = (a - b - c + d for a, b, c, d in map(table.take, (self._own, self._near)))
        return [
            np.maximum(
                part(near - own) / self._near_count,
                part(table[-1, -1] - own) / np.maximum(self.seen, 1),
            )
            for part in (np.real, np.imag)[: len(prominences)]
        ]


def sharpness(plane: Array, rows: Array, cols: Array, scale: Scale) -> Array:
    """The least, over four directions, of prominence/σ at each place.

    Prominence is the score minus the mean of those `STEP` to either side; at the plane's edge one
    side serves for both. Each direction has its own σ, so a peak on a ridge need only stand
    out along the ridge. A small plane shows little of its σ, and a cautious one is assumed.
    """
    top = max(float(plane.max()), -float(plane.min()))
    padded = np.pad(plane.astype(np.float32 if top < 1e30 else float), STEP, "reflect")

    stride = 2 if plane.size > _LARGE_PLANE else 1

    def shifted(down: int, across: int) -> Array:
        return padded[STEP + down :, STEP + across :][: len(plane), : plane.shape[1]]

    def prominence(here: Array, ahead: Array, behind: Array) -> Array:
        return np.asarray(here - (ahead + behind) / np.float32(2))

    places = (rows + STEP) * padded.shape[1] + cols + STEP
    rough = _Roughness(shape_of(plane[::stride, ::stride]), rows, cols, stride)
    doubt = 1 / (1 + (rough.seen / _PRIOR_PLACEMENTS) ** 2)
    scores, least = plane[rows, cols], np.full(len(rows), np.inf)
    rounding = 1e-5 * top + 1e-30
    steps = [step for step in DIRECTIONS if np.less(np.abs(step), plane.shape).all()]
    moves = [[(by * down, by * across) for by in (0, STEP, -STEP)] for down, across in steps]
    planes = (prominence(*(shifted(*at)[::stride, ::stride] for at in three)) for three in moves)
    roughnesses = [*rough.of(list(islice(planes, 2))), *rough.of(list(planes))]
    for three, roughness in zip(moves, roughnesses, strict=True):
        height = prominence(*(padded.take(places + y * padded.shape[1] + x) for y, x in three))
        if scale.unit is None:
            measured = ((_BINARY_DEVIATION if scale.pixel else _OTHER_DEVIATION) * roughness) ** 2
            floor = max(_LEAST_PIXELS * scale.pixel, rounding) ** 2
            assumed = (np.abs(scores - height) / 2 + np.abs(scores) / 10) ** 2
        else:
            measured = (_COUNT_DEVIATION * roughness) ** 2
            floor = max(_LEAST_COUNTS * scale.unit, _LEAST_SHARE * (scale.perfect or 0)) ** 2
            assumed = scale.unit * np.abs(scores)
        sigma = np.sqrt((1 - doubt) * measured + doubt * assumed + floor)
        np.minimum(least, height / sigma, out=least)
    return least if steps else np.zeros(len(rows))
