"""A sweep's plots, chosen from its shape: curves with bands, heat maps, small multiples."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps, ticker
from matplotlib.axes import Axes

from jtc_sim.plots import style
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.quantities import prefix_for, with_unit

QUANTITIES = {
    "location_rate": "Location rate",
    "detection_rate": "Detection rate",
    "false_alarm_rate": "False-alarm rate",
    "yield": "Yield",
    "discrimination": "Discrimination",
    "similarity": "Similarity to the digital plane",
}
_MEANINGS = {
    "location_rate": ": the peak is at the target, detected or not",
    "detection_rate": ": there is a detection at the target",
    "false_alarm_rate": ": there is a detection where no target is",
    "yield": ": the bench keeps its verdict and half its discrimination",
}
_STROKES = (("o", "-"), ("x", "--"), ("s", "-."), ("+", ":"), ("^", "--"), ("D", "-."))
_PANELS = 12  # on one figure
_FIGURES = 8  # for one quantity; summary.csv holds the rest


@dataclass(frozen=True)
class Dimension:
    """One axis of the grid. Numbers are in the SI `unit`."""

    key: str
    values: list[Any]
    unit: str = ""
    is_log: bool = False
    companions: tuple["Dimension", ...] = ()

    @property
    def is_numeric(self) -> bool:
        numbers = all(isinstance(v, int | float) and not isinstance(v, bool) for v in self.values)
        return numbers and len(set(self.values)) == len(self.values)

    @property
    def name(self) -> str:
        return style.literal(self.key + "".join(f", with {d.key}" for d in self.companions))

    def _written(self, digits: int) -> list[str]:
        def written(value: Any) -> str:
            is_number = isinstance(value, float) or (self.unit and isinstance(value, int))
            return with_unit(value, self.unit, digits) if is_number and value else f"{value}"

        return ["0" if text == "0.0" else text for text in map(written, self.values)]

    @cached_property
    def own_labels(self) -> list[str]:
        """With as many digits as it takes to tell the values apart."""
        tries = map(self._written, range(3, 13))
        texts = next((t for t in tries if len(set(t)) == len(set(self.values))), self._written(12))
        return [style.literal(t if len(t) <= 48 else f"{t[:20]}…{t[-27:]}") for t in texts]

    def text(self, index: int) -> str:
        return ", ".join(dimension.own_labels[index] for dimension in (self, *self.companions))

    def set_up(self, axes: Axes) -> Array:
        """Label the x axis, and return each value's place on it."""
        if not self.is_numeric:
            axes.set_xticks(
                range(len(self.values)),
                map(self.text, range(len(self.values))),
                rotation=20,
                ha="right",
            )
            axes.set(xlabel=self.name, xlim=(-0.5, len(self.values) - 0.5))
            return np.arange(len(self.values))
        unit, size = prefix_for(max(map(abs, self.values)), self.unit)
        places: Array = np.array(self.values) / size
        axes.set_xlabel(f"{self.name} ({unit})" if unit else self.name)
        if places.min() > 0 and (self.is_log or places.max() > 30 * places.min()):
            axes.set_xscale("log")
            axes.xaxis.set_major_locator(
                ticker.LogLocator(subs=(1, 2, 5) if places.max() < 1e3 * places.min() else (1,))
            )
            axes.xaxis.set_major_formatter("{x:g}")
            axes.xaxis.set_minor_formatter(ticker.NullFormatter())
        else:
            whole = all(isinstance(value, int) for value in self.values)
            axes.xaxis.set_major_locator(ticker.MaxNLocator(6, steps=[1, 2, 5, 10], integer=whole))
            axes.ticklabel_format(axis="x", useOffset=False)
        axes.update_datalim([(place, 0) for place in places])  # also where every trial failed
        return places


def _curves(axes: Axes, across: Dimension, series: Dimension | None, values: Array) -> None:
    """`values` is (mean, low, high) × series × across."""
    places, count = across.set_up(axes), values.shape[1]
    order = np.argsort(places)
    colours: Any = (
        style.COLOURS
        if count <= len(style.COLOURS)
        else colormaps["viridis"](np.linspace(0, 1, count))
    )
    for index in range(count):
        mean, low, high = values[:, index, order]
        label = series.text(index) if series else None
        if across.is_numeric:
            # Dashes and hollow markers let a curve show through one that lies on top of it.
            marker, dashes = _STROKES[index % len(_STROKES)]
            look: dict[str, Any] = {"marker": marker, "ls": dashes, "mfc": "none", "ms": 6}
            axes.plot(places[order], mean, color=colours[index], label=label, **look)
            axes.fill_between(places[order], low, high, color=colours[index], alpha=0.2, lw=0)
        else:
            beside = places + 0.5 * ((index + 0.5) / count - 0.5)
            axes.plot(beside, mean, "o", color=colours[index], label=label)
            axes.vlines(beside, low, high, color=colours[index])
    style.tidy(axes)


def _heat_map(axes: Axes, across: Dimension, down: Dimension, means: Array, lowest: float) -> Any:
    cols, rows = np.argsort(across.values), np.argsort(down.values)
    means = means[np.ix_(rows, cols)]
    image = axes.imshow(
        means,
        origin="lower",
        aspect="auto",
        vmin=lowest,
        vmax=1,
        interpolation="nearest",
        interpolation_stage="rgba",
    )
    for axis, dimension, order in ((axes.xaxis, across, cols), (axes.yaxis, down, rows)):
        ticks = range(0, len(dimension.values), math.ceil(len(dimension.values) / 8))
        axis.set_ticks(ticks, [dimension.own_labels[order[tick]] for tick in ticks])
        axis.set_label_text(dimension.name)
    if max(means.shape) <= 10:
        for (row, col), mean in np.ndenumerate(means):
            text = "–" if np.isnan(mean) else f"{mean:z.2f}"
            axes.text(
                col,
                row,
                text,
                ha="center",
                va="center",
                size=8,
                in_layout=False,
                color="white" if mean < 0.55 else "black",
            )
    return image


def _title(summary: pd.DataFrame, quantity: str, *, has_intervals: bool) -> str:
    needs_target = quantity in ("location_rate", "detection_rate", "yield")
    counts = summary["with_target"] if needs_target else summary["trials"] - summary["failed"]
    fewest, most = int(counts[counts > 0].min()), int(counts.max())
    failed, unknown = int(summary["failed"].sum()), int((summary["trials"] - counts).sum())
    lines = [
        QUANTITIES[quantity] + _MEANINGS.get(quantity, ""),
        f"{f'{fewest:,} to ' * (fewest < most)}{most:,} trial(s) a point"
        + ", with 95% intervals" * (has_intervals and (most > 1 or quantity in _MEANINGS)),
    ]
    lines += [f"{failed:,} failed trial(s) are left out"] if failed else []
    if unknown > failed:
        lines.append(f"{unknown - failed:,} with the target absent or unknown do not count")
    return "\n".join(lines)


def sweep_figures(
    summary: pd.DataFrame, dimensions: list[Dimension], quantity: str
) -> Iterator[tuple[str, style.Sheet]]:
    """Named figures of one quantity. `summary` has a row for each point, last dimension fastest."""
    columns = summary[[quantity, f"{quantity}_low", f"{quantity}_high"]].to_numpy(float).T
    if np.isnan(columns[0]).all():
        return
    varied = (
        [d for d in dimensions if len(d.values) > 1]
        or dimensions[:1]
        or [Dimension("", ["all trials"])]
    )
    order = sorted(
        range(len(varied)), key=lambda i: (not varied[i].is_numeric, -len(varied[i].values))
    )
    as_map = len(order) > 1 and varied[order[1]].is_numeric and len(varied[order[1]].values) >= 4
    if not as_map:  # choices such as methods are compared within one panel
        order[1:] = sorted(order[1:], key=lambda i: varied[i].is_numeric)
    values = columns.reshape(3, *(len(d.values) for d in varied)).transpose(
        0, *(i + 1 for i in reversed(order))
    )
    across, *others = (varied[i] for i in order)
    second, faceted = (others[0], others[:0:-1]) if others else (None, [])
    values = values.reshape(3, -1, len(second.values) if second else 1, len(across.values))
    titles = [
        "\n".join(
            f"{style.literal(d.key)} = {d.own_labels[i]}"
            for group, i in zip(faceted, index, strict=True)
            for d in (group, *group.companions)
        )
        for index in itertools.islice(
            itertools.product(*(range(len(d.values)) for d in faceted)), _PANELS * _FIGURES
        )
    ]
    drawn = [index for index in range(len(titles)) if not np.isnan(values[0, index]).all()]
    titles, values = [titles[index] for index in drawn], values[:, drawn]
    lowest = min(float(np.nanmin(columns)), 0.0)
    for page, start in enumerate(range(0, len(titles), _PANELS), 1):
        count = min(_PANELS, len(titles) - start)
        wide = count if count < 4 else 2 if count == 4 else 3
        high = math.ceil(count / wide)
        figure = style.Sheet(
            figsize=(2.6 + 4.6 * wide, 0.8 + 3.7 * high), dpi=130, layout="constrained"
        )
        panels = [figure.add_subplot(high, wide, index + 1) for index in range(count)]
        for index, axes in enumerate(panels, start):
            axes.set_title(titles[index], size=10)
            if as_map and second:
                image = _heat_map(axes, across, second, values[0, index], lowest)
            else:
                _curves(axes, across, second, values[:, index])
                axes.set(ylabel=QUANTITIES[quantity], ylim=(lowest - 0.03, 1.03))
        if as_map:
            figure.colorbar(image, ax=panels, label=QUANTITIES[quantity])
        elif second and len(second.values) <= 16:
            labels = [second.text(index) for index in range(len(second.values))]
            figure.legend(
                panels[0].lines,
                labels,
                title=second.name,
                loc="outside right center",
                frameon=False,
            )
        figure.suptitle(_title(summary, quantity, has_intervals=not as_map))
        yield (quantity if page == 1 else f"{quantity}-{page}"), figure
