"""Means and rates at each point, with 95% intervals."""

import math
from typing import Any

from scipy.special import stdtrit

from jtc_sim.studies.intervals import wilson
from jtc_sim.studies.sweep.store import Store
from jtc_sim.studies.trials import MEANS

_RATES = {
    "location_rate": "found",
    "detection_rate": "detected",
    "false_alarm_rate": "false_alarm",
    "same_peak_rate": "same_peak",
}
_RANGES = {
    "discrimination": (0, 1),
    "match": (0, 1),
    "pce": (0, 1),
    "similarity": (-1, 1),
    "psr": (-math.inf, math.inf),
}


def summarise(store: Store, point: int, *, is_varied: bool) -> dict[str, Any]:
    """Failed trials are counted, and left out of the rates and means."""
    (done, _, _), (failed, reason) = store.moments(point, "trial"), store.remarks(point, "error")
    row: dict[str, Any] = {"trials": done, "failed": failed}
    row["with_target"] = store.moments(point, "found")[0]
    for name, column in (_RATES | ({"yield": "survived"} if is_varied else {})).items():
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
    row["subpixel_rms"] = math.sqrt(store.moments(point, "subpixel_error * subpixel_error")[1])
    warned, warning = store.remarks(point, "warning")
    return row | {"warned": warned, "warning": warning, "error": reason}
