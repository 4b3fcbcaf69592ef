"""The eight plots, in the order in which the light meets them."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from bokeh import events, models, palettes

from jtc_sim.experiment import Result
from jtc_sim.lab.image_panel import Box, ImagePanel, new_plot, put
from jtc_sim.lab.snapshot import Light, Snapshot
from jtc_sim.plots import style
from jtc_sim.schema.arrays import Plane

_MOST_BOXES = 50
_NEW_PICTURE = "scene", "reference", "method", "grey-levels"
"""Controls that change what the planes are of, so that a zoom would mislead."""


class Panels:
    """`boxed` gets the corners of a box that is drawn on the scene: x₀, y₀, x₁, y₁."""

    def __init__(self, boxed: Callable[[float, float, float, float], None]) -> None:
        self.reading = models.ColumnDataSource({"text": [""]}, name="reading")
        light = partial(ImagePanel, quantity="{} W/m²", point=self._point, unit="mm", log=True)
        scores = partial(
            ImagePanel, quantity="score {}", point=self._point, unit="pixels", peaks=True
        )
        self._slm = ImagePanel("slm", palettes.Greys256, "amplitude {}", self._point, unit="mm")
        self._spectrum = light("spectrum", palettes.Magma256)
        self._sum = light("sum", palettes.Magma256)
        self._output = light("output", palettes.Inferno256, peaks=True)
        self._optical = scores("optical", palettes.Viridis256)
        self._digital = scores("digital", palettes.Viridis256)
        self._scene = ImagePanel("scene", palettes.Greys256, "value {}", self._point, unit="pixels")
        self._lit = self._slm, self._spectrum, self._sum, self._output, self._optical
        self._images = *self._lit, self._digital, self._scene
        self._cut = models.ColumnDataSource({"x": [0], "optical": [0], "digital": [0]})
        self._profile = self._new_profile()
        self.plots = [panel.plot for panel in self._images]
        self.plots.insert(6, self._profile)
        self._zoom_out = models.CustomJS(
            args={"plots": self.plots}, code="plots.forEach((plot) => plot.reset.emit())"
        )
        self._profile.js_on_change("tags", self._zoom_out)
        self.zoom_out = models.Button(label="Zoom out", name="zoom-out", align="center")
        self.zoom_out.js_on_event(events.ButtonClick, self._zoom_out)
        self.draw_box = self._box_button(boxed)
        self._subject: object = None
        self._resets = 0
        self._pointer: tuple[ImagePanel, float, float] | None = None

    def _point(self, panel: ImagePanel, x: float, y: float) -> None:
        self._pointer = panel, x, y
        put(self.reading, [panel.reading(x, y)])

    def _new_profile(self) -> Any:
        # A margin that does not follow the tick labels spares the whole page a new layout.
        profile = new_plot("profile", "column", "score", min_border_left=56)
        for name, colour, width in (("digital", "#94a3b8", 5), ("optical", style.COLOURS[1], 1.5)):
            profile.line(
                "x", name, source=self._cut, color=colour, line_width=width, legend_label=name
            )
        profile.legend[0].update(glyph_width=10, label_standoff=2, glyph_height=12, label_height=12)
        profile.legend[0].update(
            padding=2, spacing=0, margin=2, background_fill_alpha=0.6, border_line_color=None
        )
        tips = [
            ("column", "@x"),
            ("optical", "@optical{0.[000]}"),
            ("digital", "@digital{0.[000]}"),
        ]
        profile.add_tools(
            models.HoverTool(tooltips=tips, renderers=profile.renderers[:1], mode="vline")
        )
        return profile

    def _box_button(self, boxed: Callable[[float, float, float, float], None]) -> Any:
        """A drag on the scene pans it, as on any plot, unless this is down."""
        plot, tool = self._scene.plot, models.BoxSelectTool(renderers=[])
        plot.add_tools(tool)
        plot.toolbar.active_drag = pan = plot.select_one({"type": models.PanTool})
        button = models.Toggle(label="▭ Reference", name="box", align="center")
        swap = "tool.active = cb_obj.active; pan.active = !cb_obj.active"
        button.js_on_change("active", models.CustomJS(args={"tool": tool, "pan": pan}, code=swap))

        def drawn(event: Any) -> None:
            if event.final and button.active:
                button.active = False
                boxed(*(event.geometry[key] for key in ("x0", "y0", "x1", "y1")))

        plot.on_event(events.SelectionGeometry, drawn)
        return button

    def forget_zoom(self) -> None:
        """From the next snapshot on."""
        self._subject = None

    def show(self, now: Snapshot) -> None:
        state, light = now.state, now.light
        subject = state.lesson.name, *map(state.value, _NEW_PICTURE)
        planes = (light.slm, light.spectrum, light.running_sum, light.output) if light else ()
        is_new = subject != self._subject or any(map(ImagePanel.would_hide, self._lit, planes))
        for panel in self._images if is_new else ():
            windows = {} if "scene" in state.settings else state.lesson.windows
            panel.forget_zoom(windows.get(panel.name, 0.0))
        if light:
            self._show_light(now, light)
        else:
            for panel in self._lit:
                panel.clear("No light is simulated")
        if now.result:
            self._show_scores(now.result, light)
        else:
            self._digital.clear("No result")
            put(
                self._cut, [0], [0], [0]
            )  # with no point at all, the plot asks for ever for its ranges
            self._profile.title.text = "No result"
        self._show_scene(now)
        if self._pointer:
            self._point(*self._pointer)
        if is_new:  # the browser zooms out once it has the new planes
            self._subject, self._resets = subject, self._resets + 1
            self._profile.tags = [self._resets]

    def _show_light(self, now: Snapshot, light: Light) -> None:
        assert now.assembly is not None
        assembly, count = now.assembly, now.step_count
        is_smooth = not (assembly.bench.camera.has_own_grid or assembly.bench.camera.capacity)
        both = "both images" if len(assembly.tiling) == 1 else "the peak's tile"
        self._slm.show(f"SLM: {light.label if light.step else both}", light.slm)
        self._spectrum.show(f"Spectrum of {light.label}", light.spectrum, is_smooth=is_smooth)
        title = f"Running sum: {light.step or count} of {count}"
        self._sum.show(title, light.running_sum, is_smooth=is_smooth)
        self._output.show("Output plane", light.output)
        window, lag = assembly.placement.window, 1e3 * np.array(assembly.lag.pitch)
        (y, x), (height, width) = np.add(window.first, window.last) / 2 * lag, window.shape * lag
        self._output.mark([(x, y, width, height, style.TRUE, "solid", 1)], [])

    def _show_scores(self, result: Result, light: Light | None) -> None:
        digital, (top, left) = result.digital, result.setup.origin
        rows, cols = np.arange(digital.shape[0]) + top, np.arange(digital.shape[1]) + left
        planes = [(self._digital, "Digital", digital, digital, result.agreement.peak)]
        if light:
            # With no match at all, the colours would otherwise show the rounding error.
            is_dark = result.is_exact and result.peak.value <= result.run.rounding
            shown = light.scores * (not is_dark)
            planes.append((self._optical, "Optical", shown, result.run.plane, result.peak))
        for panel, name, scores, final, peak in planes:
            limits = min(float(final.min()), 0), float(final.max())
            panel.show(f"{name}: peak {scores.max():.5g}", Plane(scores, rows, cols), limits)
            panel.mark([], [(peak.col, peak.row)])
        row = result.peak.row - top
        optical = light.scores[row].round(3) if light else np.full(len(cols), np.nan)
        put(self._cut, cols, optical, digital[row])
        self._profile.title.text = f"Scores along row {result.peak.row}"
        self._profile.legend.location = (
            "top_left" if result.peak.col - left > len(cols) / 2 else "top_right"
        )

    def _show_scene(self, now: Snapshot) -> None:
        if now.setup is None:
            self._scene.clear("No scene")
            return
        scene, (height, width) = now.setup.scene.with_nan(), now.setup.inputs.reference.shape
        places: list[tuple[Any, str, str, int]] = []
        title = "Scene"
        if result := now.result:
            places += [
                (at, *style.VERDICTS[at.verdict], 2) for at in result.detections[:_MOST_BOXES]
            ]
            places.append((result.peak, style.VERDICTS[result.verdict][0], "solid", 4))
            places += [(result.truth, style.TRUE, "dashed", 2)] * bool(result.truth)
            title += " (true in cyan)" * bool(result.truth)
        plane = Plane(scene, *map(np.arange, scene.shape))
        self._scene.show(title, plane, style.display_limits(scene))
        boxes: list[Box] = [
            (at.col + (width - 1) / 2, at.row + (height - 1) / 2, width, height, colour, dash, line)
            for at, colour, dash, line in places
        ]
        self._scene.mark(boxes, [])
