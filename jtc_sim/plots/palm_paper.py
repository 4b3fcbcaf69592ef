"""The median-of-medians paper's figures."""

import numpy as np
import pandas as pd

from jtc_sim.plots import style
from jtc_sim.schema.arrays import Array

_LABELS = {
    "position_mean": "mean of the position estimates",
    "position_sd": "s.d. of the position estimates",
    "deviation_mean": "mean of the deviation estimates",
    "deviation_sd": "s.d. of the deviation estimates",
    "ratio": "ratio of times",
}
_COLOUR_OF = {
    "mean and s.d.": 7,
    "median and MAD": 0,
    "numpy.median": 0,
    "median of medians": 1,
    "extended": 1,
}


def _colour(estimator: object) -> str:
    return style.COLOURS[_COLOUR_OF.get(str(estimator), 2)]


def curves(table: pd.DataFrame, columns: list[str], across: str, title: str) -> style.Sheet:
    figure = style.Sheet(figsize=(3 + 3.8 * len(columns), 4), dpi=100, layout="constrained")
    for axes, column in zip(
        figure.subplots(1, len(columns), squeeze=False)[0], columns, strict=True
    ):
        for estimator, rows in table.groupby("estimator", sort=False):
            axes.plot(
                rows["x"], rows[column], "o-", ms=4, color=_colour(estimator), label=estimator
            )
        spans_decades = table[column].min() > 0 and table[column].max() > 25 * table[column].min()
        axes.set(xlabel=across, ylabel=_LABELS[column], yscale="log" if spans_decades else "linear")
        axes.set_xscale("log" if table["x"].max() > 1000 else "linear")
        if column == "position_mean" and table[column].max() > 10:
            axes.set_yscale("symlog", linthresh=1)
            axes.set_ylim(bottom=0)
        if column == "ratio":
            axes.axhline(1, color="black", lw=0.8)
        style.tidy(axes)
    axes.legend(frameon=False)
    figure.suptitle(title)
    return figure


def densities(estimates: dict[str, Array], exact: tuple[Array, Array], title: str) -> style.Sheet:
    figure = style.Sheet(figsize=(6.8, 4), dpi=100, layout="constrained")
    axes = figure.subplots()
    for estimator, values in estimates.items():
        axes.stairs(
            *np.histogram(values, 61, (-0.35, 0.35), density=True),
            color=_colour(estimator),
            label=estimator,
            lw=1.5,
        )
    axes.plot(*exact, "k--", lw=1, label="its exact distribution")
    axes.set(xlim=(-0.35, 0.35), xlabel="estimate", ylabel="probability density", title=title)
    axes.legend(frameon=False)
    style.tidy(axes)
    return figure


def pictures(images: list[tuple[str, Array]], title: str) -> style.Sheet:
    wide = min(len(images), 3)
    high = -(-len(images) // wide)
    figure = style.Sheet(figsize=(max(4 * wide, 5), 0.5 + 3.5 * high), dpi=80, layout="constrained")
    for index, (name, image) in enumerate(images, 1):
        axes = figure.add_subplot(high, wide, index, title=name)
        axes.imshow(image, cmap="gray", vmin=0, vmax=255)
        axes.set_axis_off()
    figure.suptitle(title)
    return figure
