"""The side bar's widgets, kept in step with the state."""

import contextlib
import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from bokeh import models

from jtc_sim.images.noise import Substitutive
from jtc_sim.lab.controls import CONTROLS, NO_RANGE, as_text, noise_of, numbers
from jtc_sim.lab.snapshot import Snapshot
from jtc_sim.lab.state import Settings

_SECONDS = """
const [size, unit] = tick < -3 ? [6, "µs"] : tick < 0 ? [3, "ms"] : [0, "s"]
return `${+(10 ** (tick + size)).toPrecision(2)} ${unit}`
"""


def _in(unit: str, factor: int = 1) -> str:
    return f"return `${{+({factor} * tick).toPrecision(4)}}{unit}`"


@dataclass(frozen=True)
class _Scale:
    """`label` is JavaScript. With one of the `words`, the bench chooses the value."""

    start: float
    end: float
    step: float
    label: str
    words: tuple[str, ...] = ()


_SCALES = {
    "noise": _Scale(0, 0.99, 0.01, "return `${+(100 * tick).toFixed(1)}% replaced`"),
    "brightness": _Scale(0.4, 1.6, 0.02, "return `× ${+tick.toFixed(3)}`"),
    "wavelength": _Scale(400, 700, 1, _in(" nm")),
    "separation": _Scale(10, 700, 1, _in(" px"), ("auto",)),
    "focal-length": _Scale(10, 500, 5, _in(" mm")),
    "defocus": _Scale(0, 50, 0.5, _in(" mm")),
    "exposure": _Scale(-7, 2, 0.1, _SECONDS, ("auto", "bracket")),
}


def slider_behind(asked: Settings) -> str:
    """The name of the slider that gives such a change, if one does."""
    return next((name for name in _SCALES if not asked.get(name, "none").isalpha()), "")


def _separation(now: Snapshot) -> tuple[int, int]:
    given = now.state.experiment.config.bench.layout.separation
    return now.assembly.placement.separation if now.assembly else given or (0, 0)


def _place(name: str, now: Snapshot) -> tuple[float | None, str]:
    """Where a slider stands, and what its title must add. With no place it shows no number."""
    text, experiment = now.state.value(name), now.state.experiment
    if name == "separation":
        rows, cols = _separation(now)
        return cols if now.assembly or text != "auto" else None, f" ({rows} down)" * bool(rows)
    if name == "exposure":
        seconds = now.dose.seconds if now.dose else None if text.isalpha() else float(text)
        return seconds and math.log10(seconds), ""
    if name == "defocus" and text == "auto":
        return 1e3 * float(now.assembly.first.lens.defocus) if now.assembly else None, " (auto)"
    if name == "brightness" and "," in text:
        return None, ": drawn from × {:g} to {:g}".format(*numbers(text, 2))
    if name == "noise":
        own = noise_of(experiment, Substitutive)
        others = (step.kind for step in experiment.config.noise if step is not own)
        kinds = ", ".join(kind for kind in others if kind != "gain")
        return float(text), f" (and {kinds})" * bool(kinds)
    return float(text), ""


def _settings(name: str, place: float, now: Snapshot) -> Settings:
    """What the bench chose to go with a value stays as it is, once that value is set by hand."""
    if name == "exposure":
        settings = {name: f"{10 ** min(place, 9):.4g}"}
        if now.assembly and now.dose:
            density = now.assembly.first.density(now.dose)
            is_chosen = (
                now.dose.attenuation != 1 or "bench.source.attenuation" in now.state.settings
            )
            settings |= {"bench.source.attenuation": f"OD {density:g}"} if is_chosen else {}
        return settings
    if name == "separation":
        settings = {name: as_text(_separation(now)[0], round(place))}
        if now.assembly and len(now.assembly.tiling) > 1:
            settings["bench.layout.tile"] = as_text(*now.assembly.tiling.shape)
        return settings
    return {name: as_text(round(place, 6))}


class Widgets:
    def __init__(self, change: Callable[[Settings], None]) -> None:
        self._change, self._following = change, False
        self._now: Snapshot | None = None
        self._selects = {name: self._select(name) for name, c in CONTROLS.items() if c.options}
        self._sliders = {name: self._slider(name) for name in _SCALES}
        self._boxes = {
            name: {word: self._box(name, word) for word in scale.words}
            for name, scale in _SCALES.items()
        }
        rows = (
            models.Row(slider, *self._boxes[name].values(), css_classes=["scale"])
            for name, slider in self._sliders.items()
        )
        self.menus = models.Row(*self._selects.values(), css_classes=["menus"])
        self.scales = models.Column(*rows, css_classes=["scales"])

    def _select(self, name: str) -> Any:
        title = CONTROLS[name].title
        select = models.Select(
            title=title, name=title, margin=0, css_classes=[name], sizing_mode="stretch_width"
        )
        select.on_change("value", lambda attr, old, new: self._ask({name: new}))
        return select

    def _slider(self, name: str) -> Any:
        title, scale = CONTROLS[name].title, _SCALES[name]
        slider = models.Slider(
            title=title,
            name=title,
            start=scale.start,
            end=scale.end,
            step=scale.step,
            value=scale.start,
            tooltips=False,
            sizing_mode="stretch_width",
            margin=(0, 8, 0, 4),
            format=models.CustomJSTickFormatter(code=scale.label),
        )
        slider.on_change("value", lambda attr, old, new: self._moved(name))
        return slider

    def _box(self, name: str, word: str) -> Any:
        title = f"{CONTROLS[name].title} {word}"
        box = models.Checkbox(label=word, name=title, align="end", margin=(0, 2))
        box.on_change("active", partial(self._ticked, name, word))
        return box

    def _ask(self, settings: Settings) -> None:
        if not self._following:
            self._change(settings)

    def _moved(self, name: str) -> None:
        if self._now:
            self._ask(_settings(name, self._sliders[name].value, self._now))

    def _ticked(self, name: str, word: str, attr: str, old: bool, new: bool) -> None:
        if new or word != "auto":
            self._ask({name: word if new else "auto"})
        else:
            self._moved(name)

    def follow(self, now: Snapshot) -> None:
        """Show the state's values, without taking them for new changes."""
        self._following, self._now = True, now
        try:
            for name, select in self._selects.items():
                value, uploads = now.state.value(name), now.state.uploads
                labels = {option: option for option in CONTROLS[name].options}
                labels |= {key: each.name for key, each in uploads.items() if name == "scene"}
                labels |= {own: own for own in (now.state.under[name], value) if own not in labels}
                is_idle = name == "grey-range" and value == NO_RANGE
                select.update(options=list(labels.items()), value=value, disabled=is_idle)
            for name in _SCALES:
                self._follow_slider(name, now)
        finally:
            self._following = False

    def _follow_slider(self, name: str, now: Snapshot) -> None:
        scale, slider, (place, more) = _SCALES[name], self._sliders[name], _place(name, now)
        is_idle = place is None and bool(scale.words)  # there is no value to start from
        title = CONTROLS[name].title + more
        slider.update(title=title, show_value=place is not None, disabled=is_idle)
        for word, box in self._boxes[name].items():
            box.update(active=now.state.value(name) == word, disabled=is_idle and word == "auto")
        if place is None:
            return
        start, end = scale.start, scale.end
        if name == "separation" and now.assembly:  # from images that touch, to orders well apart
            placement = now.assembly.placement
            start = placement.scene[1] // 2 - placement.reference[1] // 2 + placement.reference[1]
            end = max(5 * placement.scene[1] // 2, 120)
        reached = [start, end, place]
        with contextlib.suppress(ValueError):  # the config's own number stays within reach
            own = float(now.state.under[name])
            reached.append(math.log10(own) if name == "exposure" else own)
        slider.update(start=min(reached), end=max(reached))
        if abs(slider.value - place) > scale.step / 1000:
            slider.value = place
