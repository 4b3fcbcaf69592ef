"""The SONG paper's figures."""

from typing import Any

import numpy as np
import pandas as pd

from jtc_sim.plots import style
from jtc_sim.schema.arrays import Array, Shape, pooled


def scene(image: Array, title: str) -> style.Sheet:
    figure = style.Sheet(figsize=(5, 5), dpi=110, layout="constrained")
    axes = figure.subplots()
    style.show_image(axes, image, (0, 255))
    axes.set(title=title, xlabel="column", ylabel="row")
    return figure


def surfaces(planes: dict[str, Array], target: Shape | None) -> style.Sheet:
    figure = style.Sheet(figsize=(11, 4.8), dpi=110)
    figure.subplots_adjust(left=0, right=0.95, bottom=0.06, top=0.88, wspace=0.05)
    for index, (title, plane) in enumerate(planes.items(), 1):
        axes: Any = figure.add_subplot(1, len(planes), index, projection="3d")
        intensity = pooled((plane / plane.max()) ** 2, 70, np.maximum)
        rows, cols = np.meshgrid(
            *(np.linspace(0, n - 1, m) for n, m in zip(plane.shape, intensity.shape, strict=True)),
            indexing="ij",
        )
        axes.plot_surface(
            cols, rows, intensity, cmap="viridis", vmin=0, vmax=0.7, rstride=1, cstride=1, lw=0
        )
        if target:
            axes.text(
                target[1],
                target[0],
                1.04,
                "target\n▼",
                ha="center",
                color=style.COLOURS[1],
                zorder=9,
            )
        axes.set(
            xlabel="column", ylabel="row", zlabel="relative intensity", zlim=(0, 1), title=title
        )
        axes.invert_yaxis()
        axes.view_init(24, -55)
    figure.suptitle("Fig. 3  Correlation planes at SNR 0.13")
    return figure


def table(rows: pd.DataFrame) -> style.Sheet:
    figure = style.Sheet(figsize=(8, 4.6), dpi=110, layout="constrained")
    axes = figure.subplots()
    for colour, (method, part) in zip(
        style.COLOURS, rows.groupby("method", sort=False), strict=False
    ):
        axes.plot(part["snr"], part["discrimination"], "o-", color=colour, label=str(method), ms=4)
        axes.fill_between(part["snr"], part["low"], part["high"], color=colour, alpha=0.2, lw=0)
        if "bench" not in str(method):
            axes.plot(part["snr"], part["paper"], "x:", color=colour)
    axes.plot([], [], "x:", color="black", label="the paper's values")
    axes.set(
        xscale="log",
        xlabel="signal-to-noise ratio",
        ylabel="discrimination",
        title="Table 1, with 95% intervals",
    )
    axes.set_xticks(ticks := rows["snr"].unique(), [f"{tick:g}" for tick in ticks])
    axes.minorticks_off()
    style.tidy(axes)
    figure.legend(loc="outside right center", frameon=False)
    return figure
