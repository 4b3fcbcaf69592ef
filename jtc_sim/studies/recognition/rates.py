"""ROC curves, their areas, and the confusion matrix."""

from typing import Any

import numpy as np
import pandas as pd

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
    by_scene = scored.assign(pull=pull).groupby(["scene", "page"])["pull"].sum()
    variance = float((by_scene**2).sum()) * len(by_scene) / max(len(by_scene) - 1, 1)
    low, high = auc_interval(auc, present, absent, variance)
    return {"auc": auc, "auc_low": low, "auc_high": high}


def rate(name: str, flags: "pd.Series[Any]") -> dict[str, float]:
    share = float(flags.astype(float).mean())
    low, high = wilson(share, len(flags))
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
