"""Play, and the slider that adds the slices one at a time."""

from collections.abc import Callable
from typing import Any

from bokeh import models

_PAUSE_MILLISECONDS = 650


class Player:
    """Play asks for a step only once the one before is on show, so a slow bench sets the pace."""

    def __init__(self, document: Any, step_to: Callable[[int], None]) -> None:
        self._document, self._step_to = document, step_to
        self._following, self._timer = False, None
        self.stepper = models.Slider(
            start=0,
            end=1,
            step=1,
            value=0,
            title="Slices added",
            name="stepper",
            width=150,
            margin=(0, 12),
            format=models.CustomJSTickFormatter(
                code="return tick < 0.5 ? 'all' : `${Math.round(tick)}`"
            ),
        )
        self.stepper.on_change("value", lambda attr, old, new: self._stepped(round(new)))
        self.play = models.Toggle(
            label="▶ Play", name="play", button_type="primary", align="center", margin=(0, 0, 0, 8)
        )
        self.play.on_change("active", lambda attr, old, new: self._toggled(new))

    def _stepped(self, step: int) -> None:
        if not self._following:
            self._cancel()
            self._step_to(step)

    def _toggled(self, is_playing: bool) -> None:
        self.play.label = "■ Stop" if is_playing else "▶ Play"
        self._cancel()
        if is_playing:
            self._advance()

    def _cancel(self) -> None:
        if self._timer in self._document.session_callbacks:
            self._document.remove_timeout_callback(self._timer)

    def _advance(self) -> None:
        self._step_to(round(self.stepper.value) % self.stepper.end + 1)

    def rewind(self) -> None:
        self.play.active = False
        self._move(0)

    def _move(self, step: int) -> None:
        self._following = True
        self.stepper.value = step
        self._following = False

    def follow(self, step: int, count: int, wanted: int) -> None:
        """Told the step that is on show, and the one that was last asked for."""
        self.stepper.update(end=max(count, 1), disabled=not count)
        self.play.disabled = not count
        if step != wanted:
            return
        self._move(step)
        self._cancel()
        if not 0 < step < count:
            self.play.active = False
        elif self.play.active:
            self._timer = self._document.add_timeout_callback(self._advance, _PAUSE_MILLISECONDS)
