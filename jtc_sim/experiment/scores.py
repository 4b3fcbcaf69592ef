"""One plane of scores: its peak, and its detections with their verdicts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jtc_sim.correlation import metrics
from jtc_sim.correlation.detections import Proposal, SecondLook
from jtc_sim.correlation.scoring import Scale
from jtc_sim.correlation.subpixel import surroundings, tip_offsets
from jtc_sim.correlation.verdicts import confirm, match_of
from jtc_sim.experiment.findings import Detection, Peak, distance
from jtc_sim.experiment.preparation import Setup
from jtc_sim.schema.arrays import Array, Position, Shape
from jtc_sim.schema.errors import InputError

MOST_DETECTIONS = 10_000
_DIGITAL_ROUNDING = 1e-10  # of the largest score


@dataclass(frozen=True)
class Scores:
    """One plane, and what is known of it. Scores closer than `rounding` are equal.

    `second_look` is for a plane in which the images' edges can make peaks: see `Search.detect`.
    """

    setup: Setup
    plane: Array
    scale: Scale
    rounding: float
    second_look: SecondLook | None = None

    @classmethod
    def digital(
        cls,
        setup: Setup,
        plane: Array,
        scale: Scale,
        second_look: SecondLook | None = None,
    ) -> "Scores":
        rounding = _DIGITAL_ROUNDING * max(float(plane.max()), -float(plane.min()))
        return cls(setup, plane, scale, rounding, second_look)

    @cached_property
    def place(self) -> Shape:
        """The peak's index in the plane."""
        return metrics.find_peak(self.plane, self.rounding)

    @property
    def peak(self) -> Peak:
        (row, col), (top, left) = self.place, self.setup.origin
        return Peak(row + top, col + left, float(self.plane[row, col]))

    @cached_property
    def tip(self) -> Position:
        """The peak's sub-pixel position."""
        for found in self.detected[0][:1]:
            if distance(found, self.peak) == 0:
                return found.subpixel_row, found.subpixel_col
        down, across = tip_offsets(surroundings(self.plane, *np.transpose([self.place])))[
            0
        ].tolist()
        return self.peak.row + down, self.peak.col + across

    @property
    def ties(self) -> int:
        size = self.setup.images.reference.shape
        return metrics.count_ties(self.plane, self.place, size, self.rounding)

    def proposals(self, *, with_faint: bool = False) -> list[Proposal]:
        # Scores that tie with the peak are made equal, so that the peak is the first detection.
        levelled = self.plane.clip(-np.inf, self.plane.max() - self.rounding)
        size, search = self.setup.images.reference.shape, self.setup.config.search
        found = search.detect(levelled, size, self.scale, self.second_look, with_faint=with_faint)
        return [replace(at, value=float(self.plane[at.row, at.col])) for at in found]

    @cached_property
    def detected(self) -> tuple[list[Detection], int]:
        """The detections, highest first, and the number past the limit that are left out."""
        proposals = self.proposals()
        detections = judged(self.setup, proposals[:MOST_DETECTIONS])
        return detections, len(proposals) - len(detections)


def judged(setup: Setup, proposals: Sequence[Proposal]) -> list[Detection]:
    """With their sub-pixel positions, and the verdicts of the images."""
    if not proposals:
        return []
    offsets, detections = tip_offsets(np.array([at.around for at in proposals])).tolist(), []
    for at, (down, across) in zip(proposals, offsets, strict=True):
        likeness = setup.config.method.likeness(setup.images, at.row, at.col)
        row, col = at.row + setup.origin[0], at.col + setup.origin[1]
        verdict, match = confirm(likeness), match_of(likeness)
        detections.append(
            Detection(row, col, at.value, row + down, col + across, at.sharpness, verdict, match)
        )
    return detections


def second_look(setup: Setup, plane_of: Callable[[Setup], Array]) -> SecondLook:
    def look(rim: int) -> Array | None:
        try:
            return plane_of(setup.without_rim(rim))
        except InputError:  # nothing of the reference is left to show
            return None

    return look


def baseline_scores(setup: Setup) -> Scores:
    method = setup.config.method
    plane, scale = method.baseline(setup.images)
    again = second_look(setup, lambda trimmed: method.baseline(trimmed.images)[0])
    return Scores.digital(setup, plane, scale, again if scale.is_grey else None)
