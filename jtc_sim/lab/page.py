"""The page: lessons on top, controls and rules at the side, the bench and its planes."""

import base64
import time
from collections.abc import Callable
from functools import partial
from html import escape
from importlib import resources
from typing import Any

from bokeh import events, models

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.summary import claim, headline, percentage
from jtc_sim.lab import uploads
from jtc_sim.lab.drawing import bench_drawing
from jtc_sim.lab.lessons import LESSONS, Lesson
from jtc_sim.lab.panels import Panels
from jtc_sim.lab.session import Edit, Session, Snapshot
from jtc_sim.lab.widgets import Widgets
from jtc_sim.schema.errors import InputError
from jtc_sim.storage.files import Files

_PLAY_MILLISECONDS = 650
_QUIET_SECONDS = 0.25  # a run shorter than this shows no progress bar


def _asset(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")


def _text(name: str, **options: Any) -> Any:
    return models.Div(
        name=name,
        css_classes=[name],
        disable_math=True,
        **{"sizing_mode": "stretch_width", "margin": (2, 8)} | options,
    )


def _rules(now: Snapshot) -> str:
    return "<b>Design rules</b>" + "".join(
        f'<div class="pass" title="{escape(rule.value)}">✓ {escape(rule.name)}</div>'
        if rule.passed
        else f'<div class="fail"><b>✗ {escape(rule.name)}:</b> {escape(rule.value)}. '
        f"{escape(rule.remedy)}</div>"
        for rule in sorted(now.run.rules, key=lambda rule: rule.passed)
    )


def _verdict(now: Snapshot) -> str:
    result = now.result
    missed = result.truth is not None and not result.truth.found
    figures = {
        "discrimination": result.metrics.discrimination,
        "similarity": result.agreement.similarity,
    }
    parts = [f"{percentage(result.match)} matches"]
    parts += [f"{name} {value:.2f}" for name, value in figures.items() if value is not None]
    if now.experiment.config.bench.camera.capacity:
        parts.append(
            f"{now.run.first_pass.saturated:.0%} saturated, {now.run.first_pass.empty:.0%} empty"
        )
    title = "Target missed" if missed else claim(result).split(" at the best")[0]
    grade = "fail" if missed else {"found": "pass", "partial": "doubt"}.get(result.verdict, "fail")
    return (
        f'<b class="{grade}" title="{escape(headline(result))}">{escape(title)}</b> · '
        f"{' · '.join(parts)}"
    )


class Page:
    """Built anew for each browser tab. No file is ever read from disk on its behalf."""

    def __init__(self, document: Any, own: Document | None = None) -> None:
        self._document, self._started, self._player = document, 0.0, None
        self._lessons = {
            f"{number}  {lesson.title}": lesson for number, lesson in enumerate(LESSONS, 1)
        }
        self._own = own
        if own is not None:
            self._lessons["Yours"] = Lesson(
                "Yours",
                "This is the config that the lab was started with.",
                "Change any control.",
                own.written,
            )
        self._session = Session(
            Experiment(Document({}, Files())),
            partial(self._later, self._show),
            partial(self._later, self._show_progress),
        )
        self._panels, self._widgets = Panels(), Widgets(self._change)
        self._panels.scene.plot.on_event(events.SelectionGeometry, self._boxed)
        self._lesson, self._drawing, self._rules = _text("lesson"), _text("drawing"), _text("rules")
        self._verdict, self._message = (
            _text("verdict", align="center"),
            _text("message", visible=False),
        )
        self._progress = _text("progress", height=5, margin=(0, 8))
        self._tabs = models.RadioButtonGroup(
            labels=list(self._lessons),
            name="lessons",
            sizing_mode="stretch_width",
            margin=(6, 8, 2, 8),
        )
        self._tabs.on_change("active", lambda attr, old, new: self._open(new))
        self._stepper = models.Slider(
            start=0,
            end=1,
            step=1,
            value=0,
            title="Slices added",
            name="stepper",
            width=190,
            margin=(0, 12),
            format=models.CustomJSTickFormatter(
                code="return tick < 0.5 ? 'all' : `${Math.round(tick)}`"
            ),
        )
        self._stepper.on_change("value", lambda attr, old, new: self._stepped(round(new)))
        self._step = self._shown_step = 0
        self._play = models.Toggle(
            label="▶ Play", name="play", button_type="primary", align="center", margin=(0, 0, 0, 8)
        )
        self._play.on_change("active", lambda attr, old, new: self._set_playing(new))
        document.add_root(self._layout())
        plots = self._panels.plots
        lettered = {
            "titles": [plot.title for plot in plots],
            "axes": [axis for plot in plots for axis in plot.axis],
            "legends": [legend for plot in plots for legend in plot.legend],
        }
        document.js_on_event(
            events.DocumentReady, models.CustomJS(args=lettered, code=_asset("type.js"))
        )
        document.on_session_destroyed(partial(_close, self._session))
        self._tabs.active = len(self._lessons) - 1 if own else 0

    def _file_buttons(self) -> Any:
        incoming = models.ColumnDataSource({"name": [], "data": []}, name="upload")
        incoming.on_change("data", lambda attr, old, new: self._uploaded(new))
        self._outgoing = models.ColumnDataSource({"name": [], "data": [], "sent": []})
        self._outgoing.js_on_change("data", models.CustomJS(code=_asset("download.js")))
        upload, config, figure = (
            models.Button(label=label, name=name, sizing_mode="stretch_width", margin=(4, 3))
            for name, label in (
                ("upload-button", "↑ Image"),
                ("yaml", "↓ YAML"),
                ("figure", "↓ Figure"),
            )
        )
        arguments = {"incoming": incoming, "most": uploads.MOST_BYTES}
        upload.js_on_event(
            events.ButtonClick, models.CustomJS(args=arguments, code=_asset("upload.js"))
        )
        for button in (config, figure):
            button.on_click(
                partial(self._session.download, button.name, partial(self._later, self._send))
            )
        return models.Row(
            upload, config, figure, sizing_mode="stretch_width", tags=[self._outgoing]
        )

    def _layout(self) -> Any:
        side = models.Column(
            self._file_buttons(),
            *self._widgets.children,
            self._rules,
            sizing_mode="stretch_height",
            css_classes=["side"],
        )
        plots = [(plot, index // 4, index % 4) for index, plot in enumerate(self._panels.plots)]
        main = models.Column(
            self._tabs,
            self._lesson,
            self._drawing,
            models.Row(self._play, self._stepper, self._verdict, sizing_mode="stretch_width"),
            self._progress,
            self._message,
            models.GridBox(
                children=plots,
                rows=["minmax(0, 1fr)"] * 2,
                cols=["minmax(0, 1fr)"] * 4,
                sizing_mode="stretch_both",
            ),
            sizing_mode="stretch_both",
            css_classes=["main"],
        )
        root, sheet = (
            models.Row(side, main, sizing_mode="stretch_both"),
            models.InlineStyleSheet(css=_asset("page.css")),
        )
        for element in root.select({"type": models.LayoutDOM}):
            element.stylesheets = [sheet]
        return root

    def _later(self, callback: Callable[..., None], *arguments: Any) -> None:
        """Only the server's own thread may touch the document."""
        if self._document.session_context is not None:
            self._document.add_next_tick_callback(partial(callback, *arguments))

    def _change(self, edit: Edit) -> None:
        self._play.active, self._started = False, time.monotonic()
        self._session.change(edit)

    def _open(self, index: int) -> None:
        lesson = list(self._lessons.values())[index]
        self._lesson.text = f"{escape(lesson.text)} <b>Try: {escape(lesson.to_try)}</b>"
        files = Files(None, dict(self._own.files.held) if self._own else {})
        self._change(lambda _: (Experiment(Document(lesson.config, files)), ""))

    def _uploaded(self, sent: dict[str, list[Any]]) -> None:
        name, data = str(sent["name"][0]), sent["data"][0]

        def edit(experiment: Experiment) -> tuple[Experiment, str]:
            if data is None:  # the browser kept it back
                raise InputError(
                    f"{name}: is larger than {uploads.MOST_BYTES // 10**6} MB. Save a smaller copy."
                )
            return uploads.with_upload(experiment, name, str(data))

        self._change(edit)

    def _boxed(self, event: Any) -> None:
        box = event.geometry

        def edit(experiment: Experiment) -> tuple[Experiment, str]:
            shape = experiment.with_values({"noise": None}).setup().scene.shape
            (top, bottom), (left, right) = (
                sorted(min(max(round(box[f"{axis}{end}"] + 0.5), 0), length) for end in (0, 1))
                for axis, length in zip("yx", shape, strict=True)
            )
            if min(bottom - top, right - left) < 3:
                raise InputError("Drag a box of at least 3 × 3 pixels on the scene.")
            crop = {"row": top, "col": left, "height": bottom - top, "width": right - left}
            return experiment.with_values(
                {"reference": {"crop": crop}, "true_position": None, "bench.layout": {}}
            ), ""

        if event.final:
            self._change(edit)

    def _send(self, files: dict[str, bytes]) -> None:
        encoded = [base64.b64encode(data).decode() for data in files.values()]
        self._outgoing.data = {
            "name": list(files),
            "data": encoded,
            "sent": [time.time()] * len(files),
        }
        if len(files) > 1:
            self._say(f"Saved {' and '.join(files)}. Keep them in one folder.", "note")

    def _stepped(self, step: int) -> None:
        if step != self._step:
            self._step = step
            self._session.step_to(step)

    def _set_playing(self, playing: bool) -> None:
        self._play.label = "■ Stop" if playing else "▶ Play"
        if playing and self._player is None:
            self._player = self._document.add_periodic_callback(self._advance, _PLAY_MILLISECONDS)
            self._stepper.value = self._step % self._stepper.end + 1
        elif not playing and self._player is not None:
            self._document.remove_periodic_callback(self._player)
            self._player = None

    def _advance(self) -> None:
        if self._shown_step == self._step:  # a slow bench sets the pace
            if self._step >= self._stepper.end:
                self._play.active = False
            else:
                self._stepper.value = self._step + 1

    def _say(self, text: str, kind: str) -> None:
        self._message.update(
            text=f'<div class="{kind}" role="status">{escape(text)}</div>', visible=bool(text)
        )

    def _show_progress(self, done: int, total: int) -> None:
        if time.monotonic() - self._started > _QUIET_SECONDS:
            self._progress.text = f'<div class="bar" style="width:{100 * done / total:.0f}%"></div>'

    def _show(self, now: Snapshot | None, message: str, failed: bool) -> None:
        self._document.hold("combine")
        try:
            self._progress.text = ""
            if failed:
                message += " The bench is as it was."
            elif now and not now.step:
                message = " ".join([message, *now.result.setup.warnings, *now.causes]).strip()
            self._say(message, "error" if failed else "note")
            if now is None:
                return
            self._panels.show(now)
            self._shown_step = now.step
            if not now.step:
                self._step = 0
                self._stepper.update(value=0, end=now.step_count)
                self._drawing.text, self._rules.text, self._verdict.text = (
                    bench_drawing(now.run),
                    _rules(now),
                    _verdict(now),
                )
        finally:
            self._document.unhold()
        if not now.step and self._session.is_settled:  # else a slider jumps back under the hand
            self._widgets.follow(now)


def _close(session: Session, context: Any) -> None:
    session.close()
