"""One live picture. The server sends only what is in view, at the screen's resolution."""

import contextlib
from collections.abc import Callable, Sequence
from typing import Any, Literal

import numpy as np
from bokeh import events, models
from bokeh.core.property.descriptors import UnsetValueError
from bokeh.plotting import figure
from PIL import Image

from jtc_sim.plots import style
from jtc_sim.schema.arrays import Array, Plane, pooled

_USUAL_SAMPLES, _MOST_SAMPLES = 200, 400  # a side, before the plot's size is known, and ever
_FEW_POINTS = 8  # so few lit samples would be lost on a screen, and are drawn as dots
_LEAST_FOR_LOG = 30  # the maximum over the mean, below which linear colours show a plane better
_ZOOM_MILLISECONDS = 100  # between the pictures of a zoom
_RING = "#ff2d55"
Box = tuple[float, float, float, float, str, str, int]
"""The centre's x and y, the width and height, and the line's colour, dash and width."""


def new_plot(name: str, x_label: str, y_label: str, **options: Any) -> Any:
    """With no toolbar, which would cover a part of it. Its title is drawn by plots.js."""
    plot = figure(
        name=name,
        title=" ",
        css_classes=["plot"],
        sizing_mode="stretch_both",
        tools="pan,wheel_zoom",
        active_scroll="wheel_zoom",
        x_axis_label=x_label,
        y_axis_label=y_label,
        toolbar_location=None,
        min_border=4,
        min_border_right=10,
        **options,
    )
    plot.title.visible = False
    plot.js_on_event(events.DoubleTap, models.CustomJS(code="cb_obj.origin.reset.emit()"))
    for axis in plot.axis:
        axis.update(
            axis_label_text_font_style="normal", axis_label_standoff=0, minor_tick_line_color=None
        )
        axis.ticker.desired_num_ticks = 4
    return plot


def put(source: Any, *columns: Any) -> None:
    """Send columns only if they have changed, since each message repaints a plot."""
    if not all(map(np.array_equal, columns, source.data.values())):
        source.data = dict(zip(source.data, columns, strict=True))


def _put_rows(source: Any, rows: Sequence[Sequence[Any]]) -> None:
    put(source, *([row[index] for row in rows] for index in range(len(source.data))))


def _source(*columns: str, name: str | None = None) -> Any:
    return models.ColumnDataSource({column: [] for column in columns}, name=name)


def fitted(values: Array, longest: int, *, is_smooth: bool) -> Array:
    """At most `longest` samples a side. Fringes too fine for that turn grey, and never coarse.

    A plane that `is_smooth` between its samples is also enlarged.
    """
    if max(values.shape) <= longest and not is_smooth:
        return values
    if np.isnan(values).any():  # which a wide filter would spread
        return pooled(values, longest)
    size = [max(round(length * longest / max(values.shape)), 1) for length in values.shape[::-1]]
    # Bicubic weights are negative in places, which a spectrum's bright centre would show.
    return np.asarray(Image.fromarray(values).resize((size[0], size[1]), Image.Resampling.BILINEAR))


class ImagePanel:
    """With `log`, colours may span decades. Shrinking keeps `peaks`, or else means."""

    def __init__(
        self,
        name: str,
        palette: Any,
        quantity: str,
        point: Callable[["ImagePanel", float, float], None],
        *,
        unit: Literal["mm", "pixels"],
        log: bool = False,
        peaks: bool = False,
    ) -> None:
        self.name, self._quantity, self._log, self._peaks = name, quantity, log, peaks
        self._scale = 1e3 if unit == "mm" else 1.0
        self.plot = new_plot(
            name,
            *(("x (mm)", "y (mm)") if unit == "mm" else ("column", "row")),
            match_aspect=True,
            min_border_left=46,  # a margin that follows the tick labels lags, and cuts off a sign
            background_fill_color="#e2e8f0",
            x_range=models.DataRange1d(range_padding=0),
            y_range=models.DataRange1d(range_padding=0, flipped=True),
        )
        self.plot.grid.visible = False
        # Values go out scaled to 0 … 1: each change to a mapper would recolour the whole image.
        colours = models.LinearColorMapper(palette=palette, low=0, high=1, nan_color="#24324a")
        self._image = _source("image", "x", "y", "dw", "dh", name=f"{name}-image")
        self._boxes = _source("x", "y", "width", "height", "colour", "dash", "line")
        self._dots = _source("x", "y", name=f"{name}-dots")
        self._rings = _source("x", "y")
        self._corners = models.ColumnDataSource({"x": [0, 1], "y": [0, 1]})
        self.plot.image("image", source=self._image, color_mapper=colours)
        self.plot.scatter("x", "y", source=self._dots, size=9, color=palette[-1])
        self.plot.rect(
            *("x", "y", "width", "height"),
            source=self._boxes,
            fill_color=None,
            line_color="colour",
            line_dash="dash",
            line_width="line",
        )
        self.plot.scatter(
            "x", "y", source=self._rings, size=20, fill_color=None, line_color=_RING, line_width=2
        )
        # The image is cropped while zoomed in, so the ranges follow these corners.
        self.plot.x_range.renderers = self.plot.y_range.renderers = [
            self.plot.scatter("x", "y", source=self._corners, alpha=0)
        ]
        # Bokeh's own event for a zoom is lost if another plot is touched soon after.
        for span in (self.plot.x_range, self.plot.y_range):
            span.on_change("start", self._ranges_moved)
            span.on_change("end", self._ranges_moved)
        self.plot.on_event(events.MouseMove, lambda event: point(self, event.x, event.y))
        self._plane: Plane | None = None
        self._limits: tuple[float, float] | None = None
        self._view: Array | None = None
        self._is_smooth, self._window, self._is_moving = False, 0.0, False

    def _axes(self) -> tuple[Array, Array]:
        assert self._plane is not None
        return self._scale * self._plane.y, self._scale * self._plane.x

    def _edges(self, axes: Sequence[Array]) -> Array:
        """[[top, bottom], [left, right]] of the samples on these axes."""
        steps = [
            abs(np.ptp(axis[:2])) or (0.008 if self._scale > 1 else 1) for axis in self._axes()
        ]
        return np.array([[a[0] - s / 2, a[-1] + s / 2] for a, s in zip(axes, steps, strict=True)])

    def reading(self, x: float | None, y: float | None) -> str:
        """The value of the plane's own sample there, however many share a pixel of the screen."""
        if self._plane is None or x is None or y is None:
            return ""
        axes = self._axes()
        (top, bottom), (left, right) = self._edges(axes)
        if not (top <= y <= bottom and left <= x <= right):
            return ""
        row, col = (int(np.abs(axis - at).argmin()) for axis, at in zip(axes, (y, x), strict=True))
        y, x, value = axes[0][row], axes[1][col], self._plane.values[row, col]
        place = f"x {x:.4f} mm, y {y:.4f} mm" if self._scale > 1 else f"row {y:.0f}, column {x:.0f}"
        return f"{place}\n{self._quantity.format('none' if np.isnan(value) else f'{value:.5g}')}"

    def _ranges_moved(self, attr: str, old: float, new: float) -> None:
        if not self._is_moving:
            self._is_moving = True
            self.plot.document.add_timeout_callback(self._zoomed, _ZOOM_MILLISECONDS)

    def _zoomed(self) -> None:
        self._is_moving, before = False, self._view
        if self._plane is not None:
            view = np.sort([[r.start, r.end] for r in (self.plot.y_range, self.plot.x_range)])
            spare = (view - (home := self._home())) * [-1, 1] / np.ptp(home, axis=1, keepdims=True)
            self._view = None if abs(spare.min()) < 1e-3 or np.isnan(spare).any() else view
            if before is not None or self._view is not None:
                self._send()

    def _home(self) -> Array:
        window = np.array([[-self._window, self._window]] * 2)
        return window if self._window else self._edges(self._axes())

    def _send(self) -> None:
        assert self._plane is not None
        view = self._home() if self._view is None else self._view
        ends = (np.searchsorted(axis, span) for axis, span in zip(self._axes(), view, strict=True))
        rows, cols = (slice(max(start - 2, 0), stop + 2) for start, stop in ends)
        values, (y, x) = self._plane.values[rows, cols], self._axes()
        values = np.abs(values) if self._log or np.iscomplexobj(values) else values
        values, edges = np.asarray(values, np.float32), self._edges((y[rows], x[cols]))
        values = np.clip(values, *self._limits) if self._limits else values  # or glare would spread
        is_lit = values > 1e-3 * values.max()
        are_few = np.count_nonzero(is_lit) <= min(_FEW_POINTS, values.size / 100)
        lit = np.argwhere(is_lit) if are_few else ()
        _put_rows(self._dots, [(x[cols][col], y[rows][row]) for row, col in lit])
        shown = self._coloured(self._shrunk(values, edges, view))
        (top, height), (left, width) = ((low, high - low) for low, high in edges)
        put(self._image, [shown], [left], [top], [width], [height])

    def _shrunk(self, values: Array, edges: Array, view: Array) -> Array:
        pixels = np.full(2, _USUAL_SAMPLES)
        with contextlib.suppress(UnsetValueError):
            pixels = np.array([self.plot.inner_height, self.plot.inner_width])
        # A browser that must shrink an image drops samples, and peaks with them.
        per_unit = np.min(pixels / np.maximum(np.ptp(view, axis=1), 1e-12))
        longest = int(np.clip(per_unit * np.ptp(edges, axis=1).max(), 16, _MOST_SAMPLES))
        if self._peaks:
            return pooled(values, longest // 2, np.maximum)
        return fitted(values, longest, is_smooth=self._is_smooth)

    def _coloured(self, shown: Array) -> Array:
        low, high = self._limits or (0.0, float(shown.max()) if self._log else 1.0)
        if self._log and high > _LEAST_FOR_LOG * shown.mean():
            logs, floor = style.decades(shown, 0.3, 6)
            return 1 - logs / floor
        return np.asarray((shown - low) / (high - low if high > low else 1.0), np.float32)

    def show(
        self,
        title: str,
        plane: Plane,
        limits: tuple[float, float] | None = None,
        *,
        is_smooth: bool = False,
    ) -> None:
        self._plane, self._limits, self._is_smooth = plane, limits, is_smooth
        self.plot.title.text = title
        put(self._corners, *self._home()[::-1].tolist())
        self._send()

    def clear(self, title: str) -> None:
        self._plane, self.plot.title.text = None, title
        for source in (self._image, self._boxes, self._dots, self._rings):
            _put_rows(source, [])

    def would_hide(self, plane: Plane) -> bool:
        """Whether the zoom would leave the plot empty of that plane."""
        spans = self._scale * np.array([plane.y[[0, -1]], plane.x[[0, -1]]])
        view = self._view
        return view is not None and bool(
            ((view[:, 1] < spans[:, 0]) | (view[:, 0] > spans[:, 1])).any()
        )

    def forget_zoom(self, window: float) -> None:
        """It goes back to ± `window`, or with 0 to the whole plane."""
        self._view, self._window = None, window

    def mark(self, boxes: Sequence[Box], rings: Sequence[tuple[float, float]]) -> None:
        _put_rows(self._boxes, boxes)
        _put_rows(self._rings, rings)
