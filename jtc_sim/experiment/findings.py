"""The parts of what a run says."""

from dataclasses import dataclass
from math import hypot
from typing import Protocol

from jtc_sim.correlation.verdicts import Verdict

FOUND_WITHIN = 2.0  # pixels from the true position


class Place(Protocol):
    """The scene pixel under the reference's top-left pixel."""

    @property
    def row(self) -> float: ...

    @property
    def col(self) -> float: ...


def distance(first: Place, second: Place) -> float:
    return hypot(first.row - second.row, first.col - second.col)


def coincide(first: Place, second: Place) -> bool:
    return distance(first, second) <= FOUND_WITHIN


@dataclass(frozen=True)
class Peak:
    """The best placement, and the score there."""

    row: int
    col: int
    value: float


@dataclass(frozen=True)
class Detection:
    """A peak that the light proposes, with the verdict of the images and the share that matches."""

    row: int
    col: int
    value: float
    subpixel_row: float
    subpixel_col: float
    sharpness: float
    verdict: Verdict
    match: float


@dataclass(frozen=True)
class Agreement:
    """The digital plane's peak, and how the optical plane compares. None with no optical plane."""

    peak: Peak
    same_peak: bool | None
    max_error: float | None
    similarity: float | None


@dataclass(frozen=True)
class Truth:
    """Where the target really is, the peak's distance in pixels, and whether that is 2 or less.

    If it is, `subpixel_error` is the distance of the peak's fitted tip.
    """

    row: int | float
    col: int | float
    error: float
    found: bool
    subpixel_error: float | None = None
