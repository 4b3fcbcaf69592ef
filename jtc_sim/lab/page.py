"""The page: lessons on top, controls and rules at the side, the bench and its planes."""

import base64
import time
from collections.abc import Callable, Mapping, MutableMapping
from functools import partial
from html import escape
from importlib import resources
from typing import Any
from urllib.parse import parse_qsl

from bokeh import events, models

from jtc_sim.lab import advice
from jtc_sim.lab.controls import as_text
from jtc_sim.lab.drawing import bench_drawing
from jtc_sim.lab.lessons import Lesson
from jtc_sim.lab.panels import Panels
from jtc_sim.lab.player import Player
from jtc_sim.lab.session import Edit, Refusal, Session
from jtc_sim.lab.snapshot import Snapshot
from jtc_sim.lab.state import State, settings_for, state_at
from jtc_sim.lab.uploads import MOST_BYTES, Upload, read_upload
from jtc_sim.lab.widgets import Widgets, slider_behind
from jtc_sim.schema.errors import InputError


def asset(name: str) -> str:
    return (resources.files(__package__) / name).read_text(encoding="utf-8")


def _script(name: str, **arguments: Any) -> Any:
    return models.CustomJS(args=arguments, code=asset(name))


def _text(name: str, **options: Any) -> Any:
    return models.Div(
        name=name,
        css_classes=[name],
        disable_math=True,
        **{"sizing_mode": "stretch_width", "margin": (2, 8)} | options,
    )


def _message(now: Snapshot, refusal: Refusal | None) -> str:
    """An error comes with a button, if it has a fix."""
    errors = []
    if refusal:
        errors.append(escape(f"{advice.complaint(refusal.error)} That change was not made."))
        if refusal.asked and refusal.error.fix:
            errors.append(advice.button({**refusal.asked, **settings_for(refusal.error.fix)}))
    if now.obstacle:
        errors.append(escape(f"This cannot be run. {advice.complaint(now.obstacle)}"))
        errors += [advice.button(settings_for(now.obstacle.fix))] if now.obstacle.fix else []
    notes = [*now.state.notes * (refusal is None), *map(advice.in_page_terms, now.remarks)]
    parts = ("error", " ".join(errors)), ("note", escape(" ".join(notes)))
    return "".join(
        f'<div class="{kind}" role="status">{text}</div>' for kind, text in parts if text
    )


class Page:
    """Built anew for each browser tab. No file is ever read from disk on its behalf.

    `uploads` are those of all tabs, so that one outlives a reload.
    """

    def __init__(
        self,
        document: Any,
        address: str,
        lessons: Mapping[str, Lesson],
        uploads: MutableMapping[str, Upload],
    ) -> None:
        self._document, self._lessons, self._all_uploads = document, lessons, uploads
        self._uploads: dict[str, Upload] = {}
        self._visit = 0
        self._session = Session(
            first := self._state_at(address),
            partial(self._later, self._show),
            partial(self._later, self._show_progress),
        )
        self._panels, self._player = Panels(self._boxed), Player(document, self._session.step_to)
        self._widgets = Widgets(lambda asked: self._change(lambda state: state.changed(asked)))
        self._lesson, self._drawing, self._rules = _text("lesson"), _text("drawing"), _text("rules")
        self._verdict, self._facts = _text("verdict", align="center"), _text("facts")
        self._message, self._progress = _text("message"), _text("progress", margin=(0, 8))
        self._tabs = models.RadioButtonGroup(
            labels=[lesson.label for lesson in lessons.values()],
            name="lessons",
            sizing_mode="stretch_width",
            margin=(6, 8, 2, 8),
        )
        self._incoming = models.ColumnDataSource(name="incoming", data={"kind": []})
        self._incoming.on_change("data", lambda attr, old, new: self._received(new))
        self._address = models.ColumnDataSource(name="address", data={"query": []})
        self._files = models.ColumnDataSource(data={"name": []})
        self._files.js_on_change("data", _script("download.js"))
        document.add_root(self._layout())
        plots, names = self._panels.plots, list(lessons)
        document.js_on_event(
            events.DocumentReady,
            _script("plots.js", plots=plots, reading=self._panels.reading),
            _script(
                "address.js",
                tabs=self._tabs,
                names=names,
                address=self._address,
                incoming=self._incoming,
            ),
        )
        document.js_on_event(events.ConnectionLost, _script("reconnect.js"))
        document.on_session_destroyed(partial(_close, self._session))
        self._open(first)

    def _buttons(self) -> Any:
        upload, config, figure = (
            models.Button(label=label, name=name, sizing_mode="stretch_width", margin=0)
            for name, label in (
                ("upload-button", "↑ Image"),
                ("yaml", "↓ YAML"),
                ("figure", "↓ Figure"),
            )
        )
        upload.js_on_event(
            events.ButtonClick, _script("upload.js", incoming=self._incoming, most=MOST_BYTES)
        )
        for button in (config, figure):
            button.on_click(
                partial(self._session.download, button.name, partial(self._later, self._send))
            )
        return models.Row(upload, config, figure, css_classes=["buttons"])

    def _layout(self) -> Any:
        side = models.Column(
            models.Column(self._buttons(), self._widgets.menus, css_classes=["part"]),
            self._widgets.scales,
            models.Column(self._rules, self._facts, css_classes=["part", "notes"]),
            css_classes=["side"],
        )
        player = self._player.play, self._player.stepper, self._verdict
        tools = self._panels.draw_box, self._panels.zoom_out
        main = models.Column(
            self._tabs,
            self._lesson,
            self._drawing,
            models.Row(*player, *tools, sizing_mode="stretch_width"),
            self._progress,
            self._message,
            models.Row(*self._panels.plots, css_classes=["plots"]),
            css_classes=["main"],
        )
        root = models.Row(side, main, sizing_mode="stretch_both", css_classes=["page"])
        root.tags = [self._files, self._address, self._panels.reading]  # or they are never sent
        sheet = models.InlineStyleSheet(css=asset("page.css"))
        for element in root.select({"type": models.LayoutDOM}):
            element.stylesheets = [sheet]
        return root

    def _later(self, callback: Callable[..., None], *arguments: Any) -> None:
        """Only the server's own thread may touch the document."""
        if self._document.session_context is not None:
            self._document.add_next_tick_callback(partial(callback, *arguments))

    def _state_at(self, address: str) -> State:
        if upload := self._all_uploads.get(dict(parse_qsl(address)).get("scene", "")):
            self._uploads[upload.key] = upload
        return state_at(address, self._lessons, dict(self._uploads))

    def _open(self, state: State) -> None:
        self._player.rewind()
        self._panels.forget_zoom()
        self._panels.draw_box.active = False
        self._session.open(state)

    def _change(self, edit: Edit) -> None:
        self._player.rewind()
        self._session.change(edit)

    def _received(self, data: dict[str, list[Any]]) -> None:
        """What the page's scripts send."""
        sent = {key: column[0] for key, column in data.items()}
        if sent["kind"] == "open":
            self._visit = sent["visit"]
            self._open(self._state_at(sent["query"]))
        elif sent["kind"] == "set":
            self._change(lambda state: state.changed(dict(parse_qsl(sent["query"]))))
        else:
            self._change(partial(self._with_upload, str(sent["name"]), sent["data"]))

    def _with_upload(self, name: str, data: str | None, state: State) -> State:
        upload = read_upload(name, data)
        return state.with_upload(upload).noting(upload.note)

    def _keep_uploads(self, state: State) -> None:
        for key in state.uploads.keys() - self._uploads.keys():
            self._uploads[key] = self._all_uploads[key] = state.uploads[key]
            self._panels.draw_box.active = True  # as its note asks for a box

    def _boxed(self, x0: float, y0: float, x1: float, y1: float) -> None:
        def edit(state: State) -> State:
            shape = state.experiment.setup().inputs.scene.shape
            (top, bottom), (left, right) = (
                sorted(min(max(round(end + 0.5), 0), length) for end in ends)
                for ends, length in zip(((y0, y1), (x0, x1)), shape, strict=True)
            )
            if min(bottom - top, right - left) < 3:
                raise InputError("Press Reference, and drag a box of at least 3 × 3 pixels.")
            scene = state.experiment.config.scene
            size = scene.bin * (bottom - top), scene.bin * (right - left)
            return state.changed({"reference": as_text(*scene.in_file((top, left)), *size)})

        self._change(edit)

    def _send(self, files: dict[str, bytes]) -> None:
        encoded = [base64.b64encode(data).decode() for data in files.values()]
        self._files.data = {
            "name": list(files),
            "data": encoded,
            "sent": [time.time()] * len(files),
        }
        if len(files) > 1:
            saved = escape(f"Saved {' and '.join(files)}. Keep them in one folder.")
            self._say(f'<div class="note" role="status">{saved}</div>')

    def _say(self, html: str) -> None:
        self._message.update(text=html, visible=bool(html))

    def _show_progress(self, done: int, total: int) -> None:
        self._progress.text = f'<div class="bar" style="width:{100 * done / total:.0f}%"></div>'

    def _show(self, now: Snapshot, refusal: Refusal | None) -> None:
        self._document.hold("combine")
        try:
            self._keep_uploads(now.state)
            self._panels.show(now)
            self._show_texts(now, refusal)
        finally:
            self._document.unhold()
        if self._session.is_current(now):  # else a slider jumps back under the hand
            self._widgets.follow(now)
            self._player.follow(now.step, now.step_count, self._session.wanted_step)
            self._tabs.active = list(self._lessons).index(now.state.lesson.name)
            self._address.data = {
                "query": [now.state.address],
                "visit": [self._visit],
                "changed": [bool(now.state.asked)],
                "slider": [slider_behind(now.state.asked)],
            }

    def _show_texts(self, now: Snapshot, refusal: Refusal | None) -> None:
        lesson, unseen = now.state.lesson, advice.also_set(now.state)
        self._lesson.text = f"{escape(lesson.text)} <b>Try: {escape(lesson.to_try)}</b>"
        self._progress.text = ""
        self._say(_message(now, refusal))
        self._drawing.text = bench_drawing(now.assembly) if now.assembly else ""
        self._rules.text = advice.rules_html(now.rules, now.effects)
        facts = "".join(f"<p>{escape(fact)}</p>" for fact in now.facts)
        also = f"<p><b>Also set:</b> {escape('; '.join(unseen))}.</p>" if unseen else ""
        self._facts.text = facts + also
        before = f"With all {now.step_count}: " * (0 < now.step < now.step_count)
        not_run = '<b class="fail">Not run</b>'
        self._verdict.text = advice.verdict_html(now.result, before) if now.result else not_run


def _close(session: Session, context: Any) -> None:
    session.close()
