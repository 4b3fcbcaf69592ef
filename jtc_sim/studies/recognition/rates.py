"""ROC curves, their areas, and the confusion matrix."""

from math import nan
from typing import Any

import numpy as np
import pandas as pd

from jtc_sim.schema.arrays import Array
from jtc_sim.studies.intervals import auc_interval, wilson

NOTHING, MISSED = "(nothing)", "(missed)"
_ROC_COLUMNS = ["threshold"] + [
    f"{kind}_positive_rate{end}" for kind in ("false", "true") for end in ("", "_low", "_high")
]


def _scored(pairs: pd.DataFrame, by: str) -> pd.DataFrame | None:
    """The pairs that ran, if some are present and some absent."""
    pairs = pairs.assign(score=pairs[by].astype(float)).dropna(subset="score")
    pairs = pairs.astype({"present": bool})
    return pairs if pairs["present"].nunique() == 2 else None


def roc_curve(pairs: pd.DataFrame, by: str = "score") -> pd.DataFrame:
    """The shares of absent and of present pairs whose best score reaches each threshold."""
    if (scored := _scored(pairs, by)) is None:
        return pd.DataFrame(columns=_ROC_COLUMNS)
    counts = pd.crosstab(scored["score"], scored["present"]).iloc[::-1]
    columns = [np.r_[np.inf, counts.index]]
    for reached in counts.cumsum().to_numpy().T:
        rates = np.r_[0, reached] / reached[-1]
        columns += [rates, *np.transpose([wilson(rate, reached[-1]) for rate in rates])]
    return pd.DataFrame(dict(zip(_ROC_COLUMNS, columns, strict=True)))


def area(pairs: pd.DataFrame, by: str = "score") -> dict[str, float | None]:
    """The chance that a present pair outscores an absent one, with a tie as half.

    Pairs of one scene share its noise, so the variance is summed scene by scene (Obuchowski 1997).
    """
    if (scored := _scored(pairs, by)) is None:
        return dict.fromkeys(("auc", "auc_low", "auc_high"))
    is_present = scored["present"].to_numpy()
    present, absent = int(is_present.sum()), int((~is_present).sum())
    below = (scored["score"].rank() - scored.groupby("present")["score"].rank()).to_numpy()
    auc = float(below[is_present].mean()) / absent
    pull = np.where(
        is_present, (below / absent - auc) / present, (1 - below / present - auc) / absent
    )
    low, high = auc_interval(auc, present, absent, _variance_by_scene(scored, pull))
    return {"auc": auc, "auc_low": low, "auc_high": high}


def _variance_by_scene(table: pd.DataFrame, pulls: Array) -> float:
    """Of a mean to which each row adds its pull. The rows of one scene share its noise."""
    sums = table.assign(pull=pulls).groupby(["scene", "page"])["pull"].sum()
    return float((sums**2).sum()) * len(sums) / max(len(sums) - 1, 1)


def rate(name: str, table: pd.DataFrame, flags: "pd.Series[Any]") -> dict[str, float]:
    """Wilson's interval, for fewer rows if those of one scene vary together."""
    table, values = table[flags.notna()], flags.dropna().to_numpy(float)
    share, count = float(values.mean()) if len(values) else nan, float(len(values))
    if 0 < share < 1 and (variance := _variance_by_scene(table, (values - share) / count)):
        count = min(count, share * (1 - share) / variance)
    low, high = wilson(share, count)
    return {name: share, f"{name}_low": low, f"{name}_high": high}


def confusion(labels: list[str], targets: pd.DataFrame, matches: pd.DataFrame) -> pd.DataFrame:
    """Rows are what is there, and columns what it was taken for."""
    alarms = matches["reference"][matches["outcome"] == "false alarm"]
    there = [*targets["reference"], *[NOTHING] * len(alarms)]
    taken = [*targets["taken_for"].fillna(MISSED), *alarms]
    rows, cols = pd.Index([*labels, NOTHING], name="truth"), pd.Index([*labels, MISSED])
    counts = np.zeros((len(rows), len(cols)), int)
    np.add.at(counts, (rows.get_indexer(pd.Index(there)), cols.get_indexer(pd.Index(taken))), 1)
    return pd.DataFrame(counts, rows, cols)
