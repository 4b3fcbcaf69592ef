"""Means and rates at each point, with 95% intervals."""

import math
from typing import Any

from scipy.special import stdtrit

from jtc_sim.studies.sweep.store import Store
from jtc_sim.studies.trials import MEANS

_RATES = {
    "location_rate": "found",
    "detection_rate": "detected",
    "false_alarm_rate": "false_alarm",
    "same_peak_rate": "same_peak",
}
_Z = 1.959963984540054
_RANGES = {
    "discrimination": (0, 1),
    "match": (0, 1),
    "pce": (0, 1),
    "similarity": (-1, 1),
    "psr": (-math.inf, math.inf),
}


def wilson(rate: float, count: int) -> tuple[float, float]:
    if count == 0:
        return math.nan, math.nan
    centre = rate + _Z**2 / (2 * count)
    half = _Z * math.sqrt(rate * (1 - rate) / count + _Z**2 / (4 * count**2))
    low, high = ((centre + side * half) / (1 + _Z**2 / count) for side in (-1, 1))
    return (0.0 if rate == 0 else low), (1.0 if rate == 1 else high)


def summarise(store: Store, point: int) -> dict[str, Any]:
    """Failed trials are counted, and left out of the rates and means."""
    (done, _, _), (failed, reason) = store.moments(point, "trial"), store.remarks(point, "error")
    row: dict[str, Any] = {"trials": done, "failed": failed}
    row["with_target"] = store.moments(point, "found")[0]
    for name, column in _RATES.items():
        count, rate, _ = store.moments(point, column)
        row[name], (row[f"{name}_low"], row[f"{name}_high"]) = rate, wilson(rate, count)
    for column in MEANS:
        if column != "same_peak":
            count, mean, spread = store.moments(point, column)
            half = (
                float(stdtrit(count - 1, 0.975)) * spread / math.sqrt(count)
                if count > 1
                else math.nan
            )
            least, most = _RANGES.get(column, (0, math.inf))
            row |= {
                column: mean,
                f"{column}_low": max(mean - half, least),
                f"{column}_high": min(mean + half, most),
            }
    warned, warning = store.remarks(point, "warning")
    return row | {"warned": warned, "warning": warning, "error": reason}
