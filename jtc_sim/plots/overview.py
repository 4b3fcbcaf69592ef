"""overview.png: the light's path on top, the answer underneath."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.gridspec import SubplotSpec
from matplotlib.patches import Rectangle

from jtc_sim.plots import style
from jtc_sim.schema.arrays import Array, Plane, pooled, shape_of

Arrays = dict[str, Array]
Report = dict[str, Any]

_OUTLINED = 50  # detections


def _plane(arrays: Arrays, name: str) -> Plane:
    return Plane(arrays[name], arrays[f"{name}_y"], arrays[f"{name}_x"])


def _title(axes: Axes, text: str) -> None:
    axes.set_title(text, loc="left", fontsize=13, y=1.0)


def _input(axes: Axes, arrays: Arrays, report: Report) -> None:
    plane = _plane(arrays, "input_plane")
    style.show_plane(axes, plane, pooled(plane.values, 700), cmap="gray", vmin=0, vmax=1)
    axes.xaxis.labelpad = 0
    tiles = report["optics"].get("tiles", 1)
    _title(axes, "1  Input plane on the SLM" + f", the peak's tile of {tiles}" * (tiles > 1))


def _slices(figure: Figure, cell: SubplotSpec, arrays: Arrays, report: Report) -> None:
    slices, total = arrays["slices"], report["optics"]["slices"]
    aspect = arrays["input_plane"].shape[0] / arrays["input_plane"].shape[1]
    columns = 4 if aspect < 1.3 and len(slices) > 3 else max(len(slices), 3)
    grid = cell.subgridspec(-(-len(slices) // columns), columns, hspace=0.3, wspace=0.04)
    for index, (image, label) in enumerate(zip(slices, arrays["slice_labels"], strict=True)):
        axes = figure.add_subplot(grid[index], anchor="N")
        small = np.sqrt(pooled(image, 130))  # keeps sparse slices visible
        axes.imshow(small, cmap="gray", vmin=0, vmax=small.max() or 1, extent=(0, 1, aspect, 0))
        axes.set_axis_off()
        axes.text(
            0.5,
            -0.03,
            str(label).replace(", ", "\n") if columns > 4 else str(label),
            transform=axes.transAxes,
            ha="center",
            va="top",
            size=9 if columns < 5 and len(label) < 12 else 7,
        )
    box = cell.get_position(figure)
    count = f"{len(slices)} of {total}" if total > len(slices) else str(total)
    figure.text(box.x0, box.y1 + 0.008, f"2  Slice pairs ({count})", size=13)


def _spectrum(axes: Axes, arrays: Arrays, report: Report) -> None:
    plane = _plane(arrays, "joint_power_spectrum")
    logs, floor = style.decades(pooled(np.abs(plane.values), 400))
    image = style.show_plane(axes, plane, logs, cmap="magma", vmin=floor, vmax=0)
    style.colour_bar(axes, image)
    _title(axes, "3  Joint power spectrum (log₁₀)")
    # The fringes are a few pixels wide, so they show only in a detail.
    if not report["optics"]["saturated_fraction"]:
        half = 24 * min(report["bench"]["camera"]["pitch"])
        rows, cols = (np.abs(axis - axis[len(axis) // 2]) <= half for axis in (plane.y, plane.x))
        detail = plane.values[rows][:, cols]
        inset = axes.inset_axes((0.66, 0.02, 0.32, 0.32), xticks=[], yticks=[])
        logs, floor = style.decades(detail, most=5)
        inset.imshow(logs, cmap="magma", vmin=floor, aspect="auto", interpolation="nearest")
        inset.spines[:].set_color("white")
        inset.set_title("centre, enlarged", size=8, color="white", pad=2, y=1.0)


def _output(axes: Axes, arrays: Arrays, report: Report) -> None:
    plane, window = _plane(arrays, "output_intensity"), _plane(arrays, "optical")
    if tile := report["optics"].get("peak_tile"):
        rows, cols = np.subtract((tile["height"], tile["width"]), arrays["reference"].shape) + 1
        window = Plane(
            window.values, window.y[tile["row"] :][:rows], window.x[tile["col"] :][:cols]
        )
    logs, floor = style.decades(pooled(plane.values, 420, np.maximum), 0.25, 8)
    image = style.show_plane(axes, plane, logs, cmap="inferno", vmin=floor, vmax=0)
    style.colour_bar(axes, image)
    left, right, bottom, top = style.extent_mm(window)
    axes.add_patch(Rectangle((left, top), right - left, bottom - top, fill=False, ec=style.TRUE))
    y, x = (top + bottom) / 2, (left + right) / 2
    peak = 1e3 * np.array(report["optics"]["peak_position"])
    axes.plot(
        [peak[1], -peak[1]],
        [peak[0], -peak[0]],
        "o",
        mfc="none",
        mec=style.FOUND,
        ms=11,
        scalex=False,
        scaley=False,
    )
    for sign, name in ((-1, "mirror"), (0, "zero order"), (1, "window")):
        if abs(x) >= abs(y):
            axes.text(
                sign * x,
                0.97,
                name,
                transform=axes.get_xaxis_transform(),
                color="white",
                ha="center",
                va="top",
                size=10,
                clip_on=True,
            )
        else:
            axes.text(
                0.02,
                sign * y,
                name,
                transform=axes.get_yaxis_transform(),
                color="white",
                size=10,
                clip_on=True,
            )
    _title(axes, "4  Output plane (log₁₀ intensity)")


def _scores(axes: Axes, scores: Array, peak: Report, report: Report, title: str) -> None:
    style.colour_bar(axes, style.show_scores(axes, scores, report["origin"], cmap="viridis"))
    axes.plot(
        peak["col"],
        peak["row"],
        "o",
        mfc="none",
        mec=style.FOUND,
        ms=16,
        mew=1.8,
        scalex=False,
        scaley=False,
    )
    _title(axes, f"{title}: peak {peak['value']:.5g}")


def _difference(axes: Axes, arrays: Arrays, report: Report) -> None:
    difference = arrays["optical"] - arrays["digital"]
    reach = float(np.abs(difference).max()) or 1.0
    image = style.show_scores(
        axes, difference, report["origin"], cmap="RdBu_r", vmin=-reach, vmax=reach
    )
    above, below = pooled(difference, 170, np.maximum), pooled(difference, 170, np.minimum)
    image.set_data(np.where(above > -below, above, below))
    style.colour_bar(axes, image)
    _title(axes, "7  Optical − digital")


def show_find(axes: Axes, arrays: Arrays, report: Report) -> None:
    """The scene with the peak, the other detections and the true position outlined."""
    style.show_image(axes, arrays["scene"])
    size, peak = shape_of(arrays["reference"]), report["peak"]

    def box(at: Report, verdict: str, **look: Any) -> None:
        colour, dashes = style.VERDICTS[verdict]
        style.outline(axes, (at["row"], at["col"]), size, colour, linestyle=dashes, **look)

    verdict = report["verdict"]
    box(peak, verdict, linewidth=3, label=f"peak: {verdict.replace('none', 'no detection')}")
    named = {verdict}
    for other in report["detections"][:_OUTLINED]:
        kind = other["verdict"]
        box(other, kind, linewidth=1, label="" if kind in named else kind)
        named.add(kind)
    if report.get("optics", {}).get("tiles", 1) > 1:
        row, col, height, width = report["optics"]["peak_tile"].values()
        corner = row + report["origin"][0], col + report["origin"][1]
        style.outline(
            axes, corner, (height, width), style.COLOURS[2], linewidth=1, label="its tile"
        )
    if truth := report["truth"]:
        place = truth["row"], truth["col"]
        style.outline(
            axes, place, size, style.TRUE, linewidth=1.5, linestyle=(0, (3, 3)), label="true"
        )
    is_high = peak["row"] + size[0] / 2 < len(arrays["scene"]) / 2
    axes.legend(loc="lower right" if is_high else "upper right", fontsize=9, borderpad=0.3)
    axes.set(xlabel="column", ylabel="row")


def overview(arrays: Arrays, report: Report, headline: str, agreement: str) -> Figure:
    figure = style.Sheet(figsize=(16, 9), dpi=120)
    method = "SONG" if report["method"] == "song" else report["method"].capitalize()
    title = f"{method} correlation.  {headline}"
    figure.text(0.05, 0.965, title, size=min(19, 1650 / len(title)), weight="bold")
    discrimination = report["metrics"]["discrimination"]
    notes = [agreement] + (
        [] if discrimination is None else [f"Discrimination {discrimination:.2f}"]
    )
    notes += [f"{len(report['warnings'])} warning(s) in result.json"] if report["warnings"] else []
    figure.text(0.05, 0.937, ".  ".join(notes) + ".", size=13, color="#444444")
    for cause in report["causes"][:1]:
        why = cause["message"]
        figure.text(0.05, 0.912, why, size=min(12, 1950 / len(why)), color=style.COLOURS[1])
    if "optical" not in arrays:
        reference, digital, scene = figure.subplots(
            1, 3, gridspec_kw={"left": 0.05, "right": 0.97, "wspace": 0.3}
        )
        style.show_image(reference, arrays["reference"])
        _title(reference, "Reference")
        _scores(digital, arrays["digital"], report["peak"], report, "Digital")
        show_find(scene, arrays, report)
        _title(scene, "The peak, on the scene")
        return figure

    def cell(left: float, right: float, bottom: float, top: float) -> SubplotSpec:
        return figure.add_gridspec(left=left, right=right, bottom=bottom, top=top)[0]

    cells = [
        cell(0.05, 0.285, 0.7, 0.87),
        cell(0.345, 0.53, 0.53, 0.87),
        cell(0.62, 0.95, 0.53, 0.87),
    ]
    cells += [cell(left, left + 0.175, 0.06, 0.425) for left in (0.05, 0.302, 0.554, 0.81)]
    panels = [figure.add_subplot(place, anchor="NW") for place in cells]
    _input(panels[0], arrays, report)
    _slices(figure, cell(0.05, 0.285, 0.485, 0.612), arrays, report)
    _spectrum(panels[1], arrays, report)
    _output(panels[2], arrays, report)
    _scores(panels[3], arrays["optical"], report["peak"], report, "5  Optical")
    _scores(panels[4], arrays["digital"], report["digital"]["peak"], report, "6  Digital")
    _difference(panels[5], arrays, report)
    for axes in panels[4:6]:
        axes.set_ylabel("")
    show_find(panels[6], arrays, report)
    _title(panels[6], "8  The peak, on the scene")
    return figure
