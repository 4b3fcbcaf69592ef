"""The smooth part of a frame, such as vignetting, which can be wider than its targets are high."""

from dataclasses import dataclass

import numpy as np
from numpy.polynomial.legendre import legvander

from jtc_sim.robust.medians import location_and_scale
from jtc_sim.schema.arrays import Array, Shape

_DEGREE = 4
_SAMPLES = 3**7
_ROUNDS = 4
_REJECTED_SIGMAS = 3.0
_TERMS = np.nonzero(np.add.outer(*[np.arange(_DEGREE + 1)] * 2) <= _DEGREE)
LEAST_SAMPLES = 30 * len(_TERMS[0])


@dataclass(frozen=True)
class Surface:
    """Σ cᵢⱼ·Pᵢ(y)·Pⱼ(x), i + j ≤ 4, as the product of a rows' and a columns' factor."""

    down: Array
    across: Array

    def at(self, rows: Array, cols: Array) -> Array:
        return np.asarray(np.einsum("ij,ij->i", self.down[rows], self.across[cols]))

    def values(self, dtype: np.dtype) -> Array:
        return np.asarray(self.down.astype(dtype) @ self.across.T.astype(dtype))


def fit_surface(shape: Shape, rows: Array, cols: Array, sample: Array) -> Surface:
    """A quartic through the sample minus its median, leaving out what lies 3σ̂ from the last fit."""
    rows, cols, sample = rows[:_SAMPLES], cols[:_SAMPLES], sample[:_SAMPLES]
    down, across = (legvander(np.linspace(-1, 1, length), _DEGREE) for length in shape)
    terms = down[:, _TERMS[0]][rows] * across[:, _TERMS[1]][cols]
    heights = left = sample - np.median(sample)
    coefficients = np.zeros((_DEGREE + 1, _DEGREE + 1))
    for _ in range(_ROUNDS):
        centre, sigma = location_and_scale(left, estimator="exact")
        kept = terms * (np.abs(left - centre) <= _REJECTED_SIGMAS * sigma)[:, None]
        coefficients[_TERMS] = np.linalg.lstsq(kept.T @ terms, heights @ kept, rcond=1e-10)[0]
        left = heights - terms @ coefficients[_TERMS]
    return Surface(down @ coefficients, across)
