"""A recognition study's figures: ROC curves, confusions, the worst errors, and tracks."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.colors import PowerNorm
from matplotlib.ticker import MaxNLocator

from jtc_sim.plots import style
from jtc_sim.schema.arrays import Array, Shape

Summary = dict[str, Any]

_NAMED_CURVES = 7
_NAMED_CLASSES = 60
_COUNTED_CLASSES = 21


def _short(text: str, most: int = 24) -> str:
    return style.literal(text if len(text) <= most else f"{text[:8]}…{text[9 - most :]}")


def roc_figure(
    summary: Summary, curve: pd.DataFrame, by_sharpness: pd.DataFrame, by_reference: pd.DataFrame
) -> style.Sheet:
    figure = style.Sheet(figsize=(8.4, 5.6), dpi=130, layout="constrained")
    axes = figure.add_subplot()
    axes.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    axes.set(
        xlabel="False-positive rate (absent pairs)", ylabel="True-positive rate (present pairs)"
    )
    axes.plot([0, 1], [0, 1], ":", color="#999999")
    style.tidy(axes)
    if summary["auc"] is None:
        axes.set_title("No ROC curve: it needs both present and absent pairs")
        return figure
    rates = ["false_positive_rate", "true_positive_rate"]
    x, y = curve[rates].to_numpy().T
    lines = axes.plot(x, y, color="black", lw=2.5, zorder=3)
    bounds = curve["true_positive_rate_low"], curve["true_positive_rate_high"]
    band = axes.fill_between(x, *bounds, color="black", alpha=0.12, lw=0)
    sharp = axes.plot(*by_sharpness[rates].to_numpy().T, "--", color="black", lw=1.2)
    handles, labels = [*lines, band, *sharp], ["all, by score", "its 95% intervals"]
    labels.append(f"all, by sharpness: {summary['by_sharpness']['auc']:.3f}")
    areas = {name: told["auc"] for name, told in summary["by_reference"].items()}
    worst = sorted((name for name in areas if areas[name] is not None), key=areas.__getitem__)
    colours = [colour for colour in style.COLOURS if colour != "#000000"]
    for name, colour in zip(worst[:_NAMED_CURVES] * (len(areas) > 1), colours, strict=False):
        own = by_reference[by_reference["reference"] == name]
        handles += axes.plot(*own[rates].to_numpy().T, color=colour, lw=1)
        labels.append(f"{_short(name)}: {areas[name]:.3f}")
    title = f"With the worst {_NAMED_CURVES} of {len(worst)} references" * (
        len(worst) > _NAMED_CURVES
    )
    figure.legend(handles, labels, title=title, loc="outside right center", frameon=False)
    axes.set_title(
        f"AUC {summary['auc']:.3f} ({summary['auc_low']:.3f} to {summary['auc_high']:.3f})\n"
        f"{summary['present_pairs']:,} present and {summary['absent_pairs']:,} absent pairs"
    )
    return figure


def confusion_figure(matrix: pd.DataFrame, summary: Summary) -> style.Sheet:
    counts, side = matrix.to_numpy(), min(4.5 + 0.2 * len(matrix), 13)
    figure = style.Sheet(figsize=(side + 1, side), dpi=130, layout="constrained")
    axes, norm = figure.add_subplot(), PowerNorm(0.5, 0, max(counts.max(), 1))
    image = axes.imshow(counts, cmap="Blues", norm=norm, interpolation="nearest")
    last, step = len(matrix) - 1, math.ceil(len(matrix) / _NAMED_CLASSES)
    ticks = [*range(0, last - step + 1, step), last]
    turn: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
    axes.set_xticks(ticks, [_short(matrix.columns[tick]) for tick in ticks], size=9, **turn)
    axes.set_yticks(ticks, [_short(matrix.index[tick]) for tick in ticks], size=9)
    for draw in (axes.axhline, axes.axvline):
        draw(last - 0.5, color="#666666", lw=0.8)
    if len(matrix) <= _COUNTED_CLASSES:
        for row, col in np.argwhere(counts):
            colour = "white" if norm(counts[row, col]) > 0.6 else "black"
            axes.text(col, row, counts[row, col], ha="center", va="center", size=9, color=colour)
    else:
        figure.colorbar(image, ax=axes, shrink=0.6, label="Count", ticks=MaxNLocator(integer=True))
    axes.set(xlabel="Taken for", ylabel="What is there")
    axes.set_title(
        f"{summary['hits']:,} of {summary['targets']:,} targets are matched, with "
        f"{summary['false_alarms']:,} false alarm(s)"
    )
    return figure


@dataclass(frozen=True)
class Mistake:
    """A part of a scene, the box in it, and the references involved, each with a caption."""

    outcome: str
    where: str
    score: float
    scene: Array
    corner: Shape | None
    size: Shape
    references: list[tuple[str, Array]]


def contact_sheet(mistakes: list[Mistake], summary: Summary) -> style.Sheet:
    wide = min(len(mistakes), 4) or 1
    high = math.ceil(len(mistakes) / wide)
    figure = style.Sheet(figsize=(max(3.6 * wide, 5), 0.6 + 2.9 * high), dpi=110)
    errors = summary["confused"] + summary["missed"] + summary["false_alarms"]
    title = f"The worst {len(mistakes)} of {errors:,} error(s)" if errors else "There is no error"
    figure.suptitle(title, y=1 - 0.15 / figure.get_figheight(), va="top")
    top, bottom = 1 - 1 / figure.get_figheight(), 0.1 / figure.get_figheight()
    edges = {"left": 0.02, "right": 0.98, "top": top, "bottom": bottom} if mistakes else {}
    grid = figure.add_gridspec(high or 1, wide, hspace=0.3, wspace=0.1, **edges)
    for index, wrong in enumerate(mistakes):
        cell = grid[index].subgridspec(2, 2, width_ratios=(2, 1), wspace=0.05, hspace=0.3)
        axes = figure.add_subplot(cell[:, 0], anchor="N")
        style.show_image(axes, wrong.scene)
        axes.set_axis_off()
        score = "" if math.isnan(wrong.score) else f", score {wrong.score:.3g}"
        heading = f"{wrong.outcome.capitalize()}{score}\n{_short(wrong.where, 30)}"
        axes.set_title(heading, size=10)
        if wrong.corner is not None:
            colour = style.FOUND if wrong.outcome == "false alarm" else style.TRUE
            style.outline(axes, wrong.corner, wrong.size, colour, linewidth=1.5)
        for row, (caption, reference) in enumerate(wrong.references):
            beside = figure.add_subplot(cell[row, 1], anchor="N")
            style.show_image(beside, reference)
            beside.set_axis_off()
            beside.set_title(_short(caption, 22), size=8, pad=2)
    return figure


def positions_figure(
    matches: pd.DataFrame, targets: pd.DataFrame | None, order: dict[tuple[str, int], int]
) -> style.Sheet:
    """`order` gives each scene's number in the sequence."""
    figure = style.Sheet(figsize=(9, 6), dpi=130, layout="constrained")
    panels = figure.subplots(2, 1, sharex=True)
    times = dict(
        zip(
            zip(matches["scene"], matches["page"], strict=True),
            matches.get("seconds", ()),
            strict=False,
        )
    )
    is_timed = len(times) > 1 and len({label for label, _ in order}) == 1

    def when(table: pd.DataFrame) -> Array:
        frames = np.array([order[key] for key in zip(table["scene"], table["page"], strict=True)])
        if not is_timed:
            return frames
        known = np.array([(order[key], seconds) for key, seconds in times.items()]).T
        return np.asarray(np.interp(frames, known[0], known[1], left=np.nan, right=np.nan))

    handles, labels = list[Any](), list[str]()
    common = matches["reference"].value_counts().index[: len(style.COLOURS)]
    for axes, key, name in zip(panels, ("row", "col"), ("Row", "Column"), strict=True):
        for label, colour in zip(common, style.COLOURS, strict=False):
            own = matches[matches["reference"] == label]
            doubted = own["verdict"] == "unconfirmed"
            (dots,) = axes.plot(
                when(own[~doubted]), own[f"subpixel_{key}"][~doubted], ".", color=colour
            )
            axes.plot(when(own[doubted]), own[f"subpixel_{key}"][doubted], "x", color=colour, ms=4)
            handles, labels = [*handles, dots], [*labels, _short(label)]
        if targets is not None:
            (rings,) = axes.plot(
                when(targets), targets[key], "o", mfc="none", mec="#999999", zorder=1
            )
        axes.set_ylabel(f"{name} (pixels)")
        style.tidy(axes)
    handles, labels = handles[: len(common)], labels[: len(common)]
    if targets is not None and targets["row"].notna().any():
        handles, labels = [*handles, rings], [*labels, "true"]
    if (matches["verdict"] == "unconfirmed").any():
        handles, labels = [*handles, *panels[0].plot([], [], "kx")], [*labels, "unconfirmed"]
    panels[0].invert_yaxis()
    panels[1].set_xlabel("Time (s)" if is_timed else "Frame")
    if not is_timed:
        panels[1].set_xlim(-0.5, len(order) - 0.5)
        panels[1].xaxis.set_major_locator(MaxNLocator(integer=True))
    if handles:
        figure.legend(handles, labels, loc="outside right center", frameon=False)
    left_out = matches["reference"].nunique() - len(common)
    figure.suptitle(
        "Where each reference is matched"
        + f" ({left_out} rarer ones are left out)" * (left_out > 0)
    )
    return figure
