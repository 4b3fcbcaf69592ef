"""From the trials of a sweep with `vary` to which of its draws matters most."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jtc_sim.schema.arrays import Array

_DEGREES = 2, 12  # of the curve that is fitted; misalignment costs on both sides of nominal
_TRIALS_A_DEGREE = 10
_SIGNIFICANT = 0.01
_SHUFFLES = 500  # for each key


def _explained(drawn: Array, kept: Array, shuffles: int) -> tuple[float, float]:
    """The share of the variance that a smooth curve of the draws explains, and its p-value.

    That is found by shuffling, since a few failures among many survivors are far from normal.
    """
    degree = int(np.clip(len(kept) // _TRIALS_A_DEGREE, *_DEGREES))
    degree = min(degree, len(np.unique(drawn)) - 1)
    spare = len(kept) - degree - 1
    if degree < 1 or spare < 2 or np.ptp(kept) == 0:
        return np.nan, np.nan
    ranks = pd.Series(drawn).rank(pct=True).to_numpy()  # so that no far draw bends the curve
    curves = np.linalg.qr(np.polynomial.legendre.legvander(2 * ranks - 1, degree))[0][:, 1:]

    def fitted(values: Array) -> Array:
        return np.asarray(np.square(values @ curves).sum(axis=-1) / (len(kept) * kept.var()))

    rng, share, at_once = np.random.default_rng(0), float(fitted(kept)), 100
    as_high = sum(
        np.count_nonzero(fitted(rng.permuted(np.tile(kept, (at_once, 1)), axis=1)) >= share - 1e-12)
        for _ in range(shuffles // at_once)
    )
    adjusted = 1 - (1 - share) * (len(kept) - 1) / spare
    return max(adjusted, 0.0), float(as_high + 1) / (shuffles + 1)


def sensitivities(columns: list[str], trials: list[tuple[str, float]]) -> Iterator[dict[str, Any]]:
    """For one point's draws and kept discriminations, the column that matters most first."""
    drawn = np.array([json.loads(values) for values, _ in trials], float).reshape(-1, len(columns))
    kept = np.array([share for _, share in trials])
    found = [
        (name, *_explained(values, kept, _SHUFFLES * len(columns)))
        for name, values in zip(columns, drawn.T, strict=True)
    ]
    for name, share, chance in sorted(found, key=lambda each: -np.nan_to_num(each[1])):
        matters = bool(chance < _SIGNIFICANT / len(columns))
        yield {"varied": name, "explains": share, "p_value": chance, "matters": matters}
