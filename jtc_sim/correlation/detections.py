"""Every separate target in a plane, or none."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Annotated

import numpy as np
from pydantic import Field

from jtc_sim.correlation.metrics import neighbourhood
from jtc_sim.correlation.scoring import Scale
from jtc_sim.correlation.sharpness import sharpness
from jtc_sim.correlation.subpixel import surroundings
from jtc_sim.schema.arrays import Array, Picture, Shape, quantile, shape_of
from jtc_sim.schema.model import Model
from jtc_sim.schema.quantities import Number

SMALL_PLANE = 12  # placements a side, under which a peak has too few surroundings
_HIGHEST = 0.05  # the share of the placements among which a target is sought
_LOOKED_AT = 50_000  # placements, to find that share
_NEAR_EDGES = 1  # placements
_NARROW_RIM, _WIDE_RIM = 2, 5  # pixels
_SLACK = 0.4  # of the way from a perfect score down to the best rival's
_FAINT_HEIGHT = 0.8  # of the highest peak
_ROUNDING = 3e-5  # of a perfect score
# Multiples of the threshold.
_FAINT = 0.3
_LOW_PEAK = 1.3  # for a peak under half the highest, since most are sidelobes
_NEARLY_PERFECT = 0.55  # for the lead over the best rival
_SEEN_AGAIN = 0.45  # in a second look
_CLEAR = 2.0  # in place of a second look that cannot be had
_BEYOND_DOUBT = 5.0  # more than the edges of binary slices give

SecondLook = Callable[[int], Array | None]
"""The plane again, with that many of the reference's outer pixels dark, if it can be had."""


@dataclass(frozen=True)
class Proposal:
    """A detection before the images are consulted. `row` and `col` index the plane.

    One that `is_faint` is no detection by itself.
    """

    row: int
    col: int
    value: float
    sharpness: float
    around: Array
    is_faint: bool = False


def _summits(plane: Array) -> tuple[Array, Array]:
    """The high placements that no neighbour tops, in reading order."""
    some = plane.ravel()[:: 1 + 2 * (plane.size // (2 * _LOOKED_AT))]
    # In a border that tops nothing, each neighbour is one step along the flattened plane.
    padded, width = np.pad(plane, 1, constant_values=-np.inf).ravel(), plane.shape[1] + 2
    places = np.flatnonzero(padded >= quantile(some, 1 - _HIGHEST))
    for step in (1, -1, width, -width, width + 1, width - 1, 1 - width, -1 - width):
        places = places[padded[places] >= padded[places + step]]
    rows, cols = np.divmod(places - width - 1, width)
    return rows, cols


def _is_nearly_perfect(scores: Array, scale: Scale, threshold: float) -> Array:
    """Clearly nearer to a perfect score than to the best rival's. This needs no surroundings."""
    if scale.perfect is None or scale.rival is None:
        return np.zeros(len(scores), bool)
    room = max(scale.perfect - scale.rival, 0.0)
    slack = min(
        _SLACK * room, room - _NEARLY_PERFECT * threshold * (room * (scale.unit or 0)) ** 0.5
    )
    return scores >= scale.perfect - max(slack, _ROUNDING * scale.perfect)


def _rim(plane: Array, rows: Array, cols: Array) -> int:
    """Enough to move the edges' peak clear of these places. More would dim a target's."""
    for row, col in zip(rows.tolist(), cols.tolist(), strict=True):
        around = plane[neighbourhood((row, col), (3, 3))]
        if np.median(around) > plane[row, col] / 3:
            return _WIDE_RIM
    return _NARROW_RIM


def _separate(shape: Shape, rows: Array, cols: Array, reference_shape: Shape) -> Iterator[int]:
    """The indices of the places that no earlier one lies within half the reference of."""
    taken = np.zeros(shape, bool)
    for start in range(0, len(rows), 1024):  # a plateau's places are dropped many at a time
        part = np.s_[start : start + 1024]
        for index in (start + np.flatnonzero(~taken[rows[part], cols[part]])).tolist():
            place = int(rows[index]), int(cols[index])
            if not taken[place]:
                taken[neighbourhood(place, reference_shape)] = True
                yield index


def _proposals(
    plane: Array, rows: Array, cols: Array, sharp: Array, reference_shape: Shape
) -> list[Proposal]:
    """Highest first, and then in reading order."""
    if not len(rows):
        return []
    order = np.argsort(-plane[rows, cols], kind="stable")
    kept = order[list(_separate(shape_of(plane), rows[order], cols[order], reference_shape))]
    rows, cols = rows[kept], cols[kept]
    around = surroundings(plane, rows, cols)
    columns = rows, cols, plane[rows, cols], sharp[kept]
    return list(map(Proposal, *(column.tolist() for column in columns), around))


class Search(Model):
    """Where targets are looked for, and how sure a detection must be."""

    false_alarm: Annotated[Number, Field(ge=1e-100, lt=1)] = 0.01
    """The nominal chance of any detection in a scene with no target."""
    overlap: Annotated[Number, Field(gt=0, le=1)] = 1.0
    """The share of the reference's height and width that must lie inside the scene."""

    def margins(self, reference_shape: Shape) -> Shape:
        down, across = (
            length - int(np.ceil(self.overlap * length - 1e-9)) for length in reference_shape
        )
        return down, across

    def widened(self, scene: Picture, reference_shape: Shape) -> Picture:
        """The scene in a border of dark pixels, for targets that stick out of it."""
        widths = [(margin, margin) for margin in self.margins(reference_shape)]
        if not np.any(widths):
            return scene
        return Picture(np.pad(scene.values, widths), np.pad(scene.mask, widths))

    def _edges_align(self, shape: Shape, rows: Array, cols: Array, reference_shape: Shape) -> Array:
        """Whether an edge of the reference lies on the same edge of the scene."""
        gaps = [
            np.abs(places - edge)
            for places, length, margin in zip(
                (rows, cols), shape, self.margins(reference_shape), strict=True
            )
            for edge in (margin, length - 1 - margin)
        ]
        return np.asarray(np.min(gaps, axis=0) <= _NEAR_EDGES)

    def detect(
        self,
        plane: Array,
        reference_shape: Shape,
        scale: Scale,
        second_look: SecondLook | None = None,
        *,
        with_faint: bool = False,
    ) -> list[Proposal]:
        """The peaks that are sharper than chance allows or nearly perfect, highest first.

        Behind a filter, the images' own edges make a peak where they align. A second look
        keeps a target's peak and moves that one. Without it, a peak there must be twice as sharp.
        `with_faint` adds, after those, the highest peak, and any that is nearly as high and
        a little sharp.
        """
        threshold = -NormalDist().inv_cdf(self.false_alarm / max(plane.size, 10_000))
        shape, (rows, cols) = shape_of(plane), _summits(plane)
        sharp = sharpness(plane, rows, cols, scale)
        scores = plane[rows, cols]
        passed = sharp > np.where(scores < scores.max() / 2, _LOW_PEAK, 1) * threshold
        doubted = self._edges_align(shape, rows, cols, reference_shape)
        if scale.is_grey:  # then the reference's edge also answers to any point of the scene
            doubted |= sharp < _CLEAR * threshold
        else:
            doubted &= sharp < _BEYOND_DOUBT * threshold
        doubted &= passed
        if second_look is not None and doubted.any():
            if (again := second_look(_rim(plane, rows[doubted], cols[doubted]))) is None:
                passed[doubted] = sharp[doubted] > _CLEAR * threshold
            else:
                seen = sharpness(again, rows[doubted], cols[doubted], scale)
                passed[doubted] = seen > _SEEN_AGAIN * threshold
        passed |= _is_nearly_perfect(scores, scale, threshold)
        found = _proposals(plane, rows[passed], cols[passed], sharp[passed], reference_shape)
        if with_faint:
            faint = (scores >= _FAINT_HEIGHT * scores.max()) & (sharp > _FAINT * threshold)
            faint[scores.argmax()] = True
            faint &= ~passed
            others = _proposals(plane, rows[faint], cols[faint], sharp[faint], reference_shape)
            found += [replace(each, is_faint=True) for each in others]
        return found
