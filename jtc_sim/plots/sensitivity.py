"""What each varied key does to the discrimination."""

import math

import numpy as np
import pandas as pd

from jtc_sim.plots import style
from jtc_sim.schema.quantities import prefix_for

_MOST_PANELS = 12


def sensitivity_figure(
    trials: pd.DataFrame, ranking: pd.DataFrame, units: dict[str, str], title: str
) -> style.Sheet:
    """A panel for each row of `ranking`, with a dot for each trial."""
    ranking = ranking.head(_MOST_PANELS)
    wide = 2 if len(ranking) == 4 else min(len(ranking), 3)
    high = math.ceil(len(ranking) / wide)
    figure = style.Sheet(figsize=(2 + 4 * wide, 1.2 + 3.2 * high), dpi=130, layout="constrained")
    survived = trials["survived"].to_numpy(bool)
    for index, (name, share) in enumerate(zip(ranking["varied"], ranking["explains"], strict=True)):
        axes = figure.add_subplot(high, wide, index + 1)
        unit, size = prefix_for(float(trials[name].abs().max()), units[name])
        for chosen, marker, colour, label in (
            (survived, "o", style.COLOURS[0], "survives"),
            (~survived, "x", style.COLOURS[1], "does not"),
        ):
            places = trials[name][chosen] / size, trials["kept"][chosen]
            axes.plot(*places, marker, color=colour, ms=4, label=label)
        axes.axhline(0.5, color="#666666", ls=":")
        axes.set(xlabel=style.literal(name) + f" ({unit})" * bool(unit), ylim=(-0.05, 1.05))
        axes.set_ylabel(
            "Discrimination kept\n(0 if the verdict is lost)" if index % wide == 0 else ""
        )
        axes.set_title("" if np.isnan(share) else f"explains {share:.0%} of the variance", size=10)
        axes.locator_params(axis="x", nbins=6)
        style.tidy(axes)
    figure.legend(
        *axes.get_legend_handles_labels(), loc="outside lower center", ncols=2, frameon=False
    )
    figure.suptitle(style.literal(title))
    return figure
