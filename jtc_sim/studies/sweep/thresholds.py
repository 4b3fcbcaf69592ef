"""Where each curve of a rate crosses 50% and 90%."""

import math
from collections.abc import Iterator
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from jtc_sim.plots.sweep import Dimension
from jtc_sim.schema.arrays import Array

_RATES = "location_rate", "detection_rate", "yield"
_LEVELS = 0.5, 0.9
_COLUMNS = "key", "rate", "level", "direction", "value", "low", "high", "unit"


def _logit(share: Array) -> Array:
    share = np.clip(share, 1e-300, 1 - 1e-16)
    return np.asarray(np.log(share / (1 - share)))


def _between(places: Array, rates: Array, level: float) -> list[float]:
    """Where two points' line crosses the level, and where an S-curve through them does."""
    curves = np.append(rates, level), _logit(np.append(rates, level))
    return [places[0] + (places[1] - places[0]) * (at - a) / (b - a) for a, b, at in curves]


def _rising(rates: Array) -> Array:
    """The nearest curve that never falls."""
    if (np.diff(rates) >= 0).all():
        return rates
    from scipy.optimize import isotonic_regression  # slow to import

    return np.asarray(isotonic_regression(rates).x)


def crossings(
    places: Array, rates: Array, level: float
) -> Iterator[tuple[str, float, float, float]]:
    """The direction, place and interval of each. `rates` holds the rate, its low and its high.

    A curve counts as crossing again only once it has been surely on the other side. An end of the
    interval is NaN if the curve is not surely off the level there.
    """
    rate, low, high = rates
    sure = np.flatnonzero((low > level) | (high < level)).tolist()
    anchors = sorted({0, len(rate) - 1, int(rate.argmax()), int(rate.argmin()), *sure})
    for start, end in pairwise(anchors):
        if (rate[start] >= level) == (rate[end] >= level):
            continue
        sign = 1 if rate[end] >= level else -1
        fitted = sign * _rising(sign * rate[start : end + 1])
        fitted[[0, -1]] = rate[[start, end]]
        step = int(np.argmax((fitted >= level) != (rate[start] >= level))) - 1
        place = _between(places[start + step :], fitted[step : step + 2], level)[0]
        before, after = (high, low) if sign > 0 else (low, high)
        first = max(
            (i for i in sure if i <= start and sign * (before[i] - level) < 0), default=None
        )
        last = min((i for i in sure if i >= end and sign * (after[i] - level) > 0), default=None)
        least, most = [
            math.nan if i is None else pick(*_between(places[i:], bound[i : i + 2], level), place)
            for i, bound, pick in ((first, before, min), (last and last - 1, after, max))
        ]
        yield "rising" if sign > 0 else "falling", place, least, most


def _rows(curve: pd.DataFrame, along: Dimension) -> Iterator[dict[str, Any]]:
    is_log = along.is_log and min(along.values) > 0
    order = np.argsort(along.values)
    places = (np.log if is_log else np.asarray)(np.array(along.values, float)[order])
    for name in (name for name in _RATES if name in curve):
        rates = curve[[name, f"{name}_low", f"{name}_high"]].to_numpy(float)[order].T
        if (known := ~np.isnan(rates[0])).sum() < 2:
            continue
        for level in _LEVELS:
            found = list(crossings(places[known], rates[:, known], level))
            side = "always above" if rates[0, known][0] >= level else "always below"
            for direction, *values in found or [(side, math.nan, math.nan, math.nan)]:
                numbers = [float(f"{v:.6g}") for v in (np.exp(values) if is_log else values)]
                cells = along.key, name, level, direction, *numbers, along.unit
                yield dict(zip(_COLUMNS, cells, strict=True))


def thresholds(summary: pd.DataFrame, dimensions: list[Dimension]) -> pd.DataFrame:
    """A row for each crossing along each numeric key, with the other keys' values before it."""
    points = np.arange(len(summary)).reshape([len(each.values) for each in dimensions])
    keys = [[each.key for each in (group, *group.companions)] for group in dimensions]
    rows, named = [], dict[str, None]()
    for axis, along in enumerate(dimensions):
        if along.is_numeric and len(along.values) > 1:
            others = [key for group in keys[:axis] + keys[axis + 1 :] for key in group]
            named |= dict.fromkeys(others)
            for line in np.moveaxis(points, axis, -1).reshape(-1, len(along.values)):
                fixed = {key: summary[key].iloc[line[0]] for key in others}
                rows += [fixed | row for row in _rows(summary.iloc[line], along)]
    return pd.DataFrame(rows, columns=[*named, *_COLUMNS])
