"""The live plots. The server sends only what is in view, at about the screen's resolution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from bokeh import events, models, palettes
from bokeh.plotting import figure

from jtc_sim.lab.session import Snapshot
from jtc_sim.plots import style
from jtc_sim.schema.arrays import Array, Plane, pooled

_SAMPLES = 240  # a side, sent for one image
_RING = "#ff2d55"
_UNSCALE = """
const plain = source.data.low[0] + value * source.data.span[0]
return log ? (10 ** plain).toExponential(2) : `${+plain.toPrecision(5)}`
"""


def _figure(x_label: str, y_label: str, **options: Any) -> Any:
    plot = figure(
        title=" ",
        sizing_mode="stretch_both",
        tools="pan,wheel_zoom,reset",
        active_scroll="wheel_zoom",
        x_axis_label=x_label,
        y_axis_label=y_label,
        toolbar_location="above",
        toolbar_inner=True,
        min_border=4,
        min_border_right=10,
        **options,
    )
    plot.toolbar.update(logo=None, autohide=True)
    plot.title.update(standoff=3)
    for axis in plot.axis:
        axis.update(
            axis_label_text_font_style="normal", axis_label_standoff=0, minor_tick_line_color=None
        )
        axis.ticker.desired_num_ticks = 4
    return plot


def _put(source: Any, *columns: Any) -> None:
    """Send columns only if they have changed, since each message repaints a plot."""
    if not all(map(np.array_equal, columns, source.data.values())):
        source.data = dict(zip(source.data, columns, strict=True))


def _edges(axis: Array, fallback: float) -> tuple[float, float]:
    """The low edge and the length of a row of samples."""
    step = float(axis[1] - axis[0]) if len(axis) > 1 else fallback
    return float(axis[0]) - step / 2, step * len(axis)


class ImagePanel:
    """One plane. With `log`, colours span decades; with `peaks`, shrinking keeps maxima."""

    def __init__(
        self,
        name: str,
        palette: Any,
        unit: str,
        *,
        in_mm: bool,
        log: bool = False,
        peaks: bool = False,
    ) -> None:
        self._scale, self._log, self._peaks = (1e3 if in_mm else 1.0), log, peaks
        labels = ("x (mm)", "y (mm)") if in_mm else ("column", "row")
        ranges = {
            "x_range": models.DataRange1d(range_padding=0),
            "y_range": models.DataRange1d(range_padding=0, flipped=True),
        }
        self.plot = _figure(
            *labels, match_aspect=True, background_fill_color="#e2e8f0", name=name, **ranges
        )
        self.plot.grid.visible = False
        # Values go out scaled to 0 … 1: each change to a mapper would recolour the whole image.
        colours = models.LinearColorMapper(palette=palette, low=0, high=1, nan_color="#24324a")
        columns = "image", "x", "y", "dw", "dh", "low", "span"
        self._image = models.ColumnDataSource({key: [] for key in columns}, name=f"{name}-image")
        self._boxes = models.ColumnDataSource(
            {key: [] for key in ("x", "y", "width", "height", "colour", "dash", "line")}
        )
        self._rings = models.ColumnDataSource({"x": [], "y": []})
        self._whole = models.ColumnDataSource({"x": [], "y": []})
        image = self.plot.image("image", source=self._image, color_mapper=colours)
        self.plot.rect(
            "x",
            "y",
            "width",
            "height",
            source=self._boxes,
            fill_color=None,
            line_color="colour",
            line_dash="dash",
            line_width="line",
        )
        self.plot.scatter(
            "x", "y", source=self._rings, size=20, fill_color=None, line_color=_RING, line_width=2
        )
        # The image is cropped while zoomed in, so the ranges follow the whole plane's corners.
        self.plot.x_range.renderers = self.plot.y_range.renderers = [
            self.plot.scatter("x", "y", source=self._whole, alpha=0)
        ]
        digits = "0.000" if in_mm else "0"
        tips = [
            (labels[0], f"$x{{{digits}}}"),
            (labels[1], f"$y{{{digits}}}"),
            (unit, "@image{custom}"),
        ]
        unscaled = models.CustomJSHover(args={"source": self._image, "log": log}, code=_UNSCALE)
        self.plot.add_tools(
            models.HoverTool(
                renderers=[image], tooltips=tips, formatters={"@image": unscaled}, visible=False
            )
        )
        self.plot.on_event(events.RangesUpdate, self._zoomed)
        self._plane: Plane | None = None
        self._limits: tuple[float, float] | None = None
        self._view: tuple[tuple[float, float], tuple[float, float]] | None = None

    def _zoomed(self, event: Any) -> None:
        if self._plane is not None:
            self._view = (min(event.y0, event.y1), max(event.y0, event.y1)), (event.x0, event.x1)
            if self._crop()[0].shape == self._plane.values.shape:
                self._view = None
            self._send()

    def _crop(self) -> tuple[Array, Array, Array]:
        assert self._plane is not None
        values, axes = (
            self._plane.values,
            [self._scale * self._plane.y, self._scale * self._plane.x],
        )
        for index, ends in enumerate(self._view or ()):
            start, stop = np.searchsorted(axes[index], ends)
            part = slice(max(start - 2, 0), stop + 2)
            values, axes[index] = (values[:, part] if index else values[part]), axes[index][part]
        return values, axes[0], axes[1]

    def _box(self, y: Array, x: Array) -> tuple[float, float, float, float]:
        (top, height), (left, width) = (
            _edges(axis, 0.008 if self._scale > 1 else 1) for axis in (y, x)
        )
        return left, top, width, height

    def _send(self) -> None:
        values, y, x = self._crop()
        values = np.abs(values) if self._log or np.iscomplexobj(values) else values
        shown = pooled(
            np.asarray(values, np.float32), _SAMPLES, np.maximum if self._peaks else np.add
        )
        if self._log:
            high = float(np.log10(max(shown.max(), 1e-30)))
            low = high + style.decades(shown, 0.3, 6)[1]
            shown = np.log10(np.maximum(shown, 1e-36))
        else:
            low, high = self._limits or (0.0, 1.0)
        span = high - low if high > low else 1.0
        cells = (shown - low) / span, *self._box(y, x), low, span
        _put(self._image, *([cell] for cell in cells))

    def show(self, title: str, plane: Plane, limits: tuple[float, float] | None = None) -> None:
        self._plane, self._limits, self.plot.title.text = plane, limits, title
        left, top, width, height = self._box(self._scale * plane.y, self._scale * plane.x)
        _put(self._whole, [left, left + width], [top, top + height])
        self._send()

    def forget_zoom(self) -> None:
        self._view = None

    def mark(
        self,
        boxes: Sequence[tuple[float, float, float, float, str, str, int]],
        rings: list[tuple[float, float]],
    ) -> None:
        for source, rows in ((self._boxes, boxes), (self._rings, rings)):
            _put(source, *([row[index] for row in rows] for index in range(len(source.data))))


class Panels:
    """The eight plots, in the order in which the light meets them."""

    def __init__(self) -> None:
        self._slm = ImagePanel("slm", palettes.Greys256, "amplitude", in_mm=True)
        self._spectrum = ImagePanel("spectrum", palettes.Magma256, "W/m²", in_mm=True, log=True)
        self._sum = ImagePanel("sum", palettes.Magma256, "W/m²", in_mm=True, log=True)
        self._output = ImagePanel(
            "output", palettes.Inferno256, "W/m²", in_mm=True, log=True, peaks=True
        )
        self._optical = ImagePanel("optical", palettes.Viridis256, "score", in_mm=False, peaks=True)
        self._digital = ImagePanel("digital", palettes.Viridis256, "score", in_mm=False, peaks=True)
        self.scene = ImagePanel("scene", palettes.Greys256, "value", in_mm=False)
        box = models.BoxSelectTool(renderers=[], description="Drag a box to choose the reference")
        self.scene.plot.add_tools(box)
        self.scene.plot.toolbar.active_drag = box
        self._cut = models.ColumnDataSource({"x": [], "optical": [], "digital": []})
        # A margin that does not follow the tick labels spares the whole page a new layout.
        profile = _figure("column", "score", name="profile", min_border_left=64)
        for name, colour, width in (("digital", "#94a3b8", 5), ("optical", style.COLOURS[1], 1.5)):
            profile.line(
                "x", name, source=self._cut, color=colour, line_width=width, legend_label=name
            )
        profile.legend[0].update(
            padding=2, spacing=0, margin=2, background_fill_alpha=0.6, border_line_color=None
        )
        profile.add_tools(
            models.HoverTool(
                tooltips=[("column", "@x"), ("optical", "@optical"), ("digital", "@digital")],
                renderers=profile.renderers[:1],
                mode="vline",
                visible=False,
            )
        )
        self._profile = profile
        self._images = (
            self._slm,
            self._spectrum,
            self._sum,
            self._output,
            self._optical,
            self._digital,
            self.scene,
        )
        self.plots = [panel.plot for panel in self._images]
        self.plots.insert(6, profile)
        profile.js_on_change(
            "tags",
            models.CustomJS(
                args={"plots": self.plots}, code="plots.forEach((plot) => plot.reset.emit())"
            ),
        )
        self._scene_shown: object = None

    def show(self, now: Snapshot) -> None:
        setup, result, assembly = now.result.setup, now.result, now.run.assembly
        count = now.step_count
        is_new_scene = self._scene_shown != (setup.config.scene, setup.scene.shape)
        self._scene_shown = setup.config.scene, setup.scene.shape
        for panel in self._images if is_new_scene else ():
            panel.forget_zoom()
        self._slm.show(f"SLM: {now.label if now.step else 'both images'}", now.slm)
        self._spectrum.show(f"Spectrum of {now.label}", now.spectrum)
        self._sum.show(f"Running sum: {now.step or count} of {count}", now.running_sum)
        self._output.show("Output plane", now.output)
        window, lag = assembly.placement.window, 1e3 * np.array(assembly.lag.pitch)
        (y, x), (height, width) = np.add(window.first, window.last) / 2 * lag, window.shape * lag
        self._output.mark([(x, y, width, height, style.TRUE, "solid", 1)], [])

        digital, (top, left) = now.result.digital, setup.origin
        rows, cols = np.arange(digital.shape[0]) + top, np.arange(digital.shape[1]) + left
        for panel, name, scores, final, peak in (
            (self._optical, "Optical", now.scores, now.run.plane, result.peak),
            (self._digital, "Digital", digital, digital, result.agreement.peak),
        ):
            panel.show(
                f"{name}: peak {scores.max():.5g}",
                Plane(scores, rows, cols),
                (min(float(final.min()), 0), float(final.max())),
            )
            panel.mark([], [(peak.col, peak.row)])
        row = result.peak.row - top
        _put(self._cut, cols, now.scores[row].round(3), digital[row])
        self._profile.title.text = f"Scores along row {result.peak.row}"
        self._profile.legend.location = (
            "top_left" if result.peak.col - left > len(cols) / 2 else "top_right"
        )

        scene, (height, width) = setup.scene.with_nan(), setup.inputs.reference.shape
        self.scene.show(
            "Peak (gold), true (blue)",
            Plane(scene, *map(np.arange, scene.shape)),
            style.display_limits(scene),
        )
        places = (
            (result.peak, style.FOUND, "solid", 4),
            (result.truth, style.TRUE, "dashed", 2),
        )
        boxes = [
            (at.col + (width - 1) / 2, at.row + (height - 1) / 2, width, height, colour, dash, line)
            for at, colour, dash, line in places
            if at is not None
        ]
        self.scene.mark(boxes, [])
        if is_new_scene:  # the browser zooms out once it has the new planes
            self._profile.tags = [repr(self._scene_shown)]
