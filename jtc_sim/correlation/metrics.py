"""The peak of a correlation plane, and how well it stands out."""

from dataclasses import dataclass
from math import sqrt

import numpy as np

from jtc_sim.schema.arrays import Array, Shape


@dataclass(frozen=True)
class Metrics:
    """Each is None where it is undefined."""

    discrimination: float | None
    pce: float | None
    psr: float | None


def _dot(a: Array, b: Array) -> float:
    return float(np.einsum("i,i", a.ravel(), b.ravel(), dtype=float))


def neighbourhood(place: Shape, reference_shape: Shape) -> tuple[slice, slice]:
    """The placements closer to `place` than half the reference's height and width."""
    down, across = ((length - 1) // 2 for length in reference_shape)
    row, col = place
    return np.s_[max(row - down, 0) : row + down + 1, max(col - across, 0) : col + across + 1]


def find_peak(plane: Array, tolerance: float = 0.0) -> Shape:
    """The first placement, in reading order, within `tolerance` of the maximum."""
    return divmod(int(np.argmax(plane >= plane.max() - tolerance)), int(plane.shape[1]))


def count_ties(plane: Array, peak: Shape, reference_shape: Shape, tolerance: float) -> int:
    """How many placements away from the peak score as much as it does."""
    tied = plane >= plane[peak] - tolerance
    tied[neighbourhood(peak, reference_shape)] = False
    return int(np.count_nonzero(tied))


def measure(plane: Array, peak: Shape, target: Shape, reference_shape: Shape) -> Metrics:
    """Discrimination (SONG paper, Eq. 19) and PCE on intensity, PSR on the scores.

    A negative score is no false alarm, so its intensity counts as zero.
    """
    outside = np.ones(plane.shape, bool)
    outside[neighbourhood(target, reference_shape)] = False
    others = plane[outside].astype(float, copy=False)
    top, at_target = float(plane[peak]), float(plane[target])
    discrimination = psr = None
    if others.size:
        rival = max(float(others.max()), 0.0)
        if at_target >= 0 or rival > 0:
            discrimination = 1 - (rival / at_target) ** 2 if at_target > rival else 0.0
        if (spread := float(others.std())) > 1e-6 * abs(top):
            psr = (top - float(others.mean())) / spread
    lit = plane.clip(0, np.inf)
    energy = _dot(lit, lit)
    return Metrics(discrimination, top**2 / energy if energy > 0 else None, psr)


def max_error(optical: Array, digital: Array) -> float | None:
    """max |optical − digital| over the digital peak (over max |digital| if that is ≤ 0)."""
    top, gaps = float(digital.max()), optical - digital
    size = max(top, -float(digital.min()))
    scale = top if top > 1e-9 * size else size
    return float(np.abs(gaps, out=gaps).max()) / scale if scale > 0 else None


def similarity(first: Array, second: Array) -> float | None:
    """Pearson's coefficient."""
    a, b = (np.subtract(plane, plane.mean(dtype=float), dtype=float) for plane in (first, second))
    norm = sqrt(_dot(a, a) * _dot(b, b))
    return float(np.clip(_dot(a, b) / norm, -1, 1)) if norm > 0 else None
