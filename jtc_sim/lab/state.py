"""A lesson and what has been set since, which is all that the page's address holds.

The experiment is made afresh from those two. So a control that is put back restores all that the
lesson had, and no change depends on the order of earlier ones.
"""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any
from urllib.parse import parse_qsl, urlencode

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.document import Document
from jtc_sim.lab.controls import CONTROLS, Changes, as_text, numbers
from jtc_sim.lab.lessons import Lesson
from jtc_sim.lab.uploads import Upload
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.quantities import split_number
from jtc_sim.storage.files import Files

Settings = Mapping[str, str]
"""By a control's name, or by one of `FURTHER_KEYS`."""

FURTHER_KEYS = {
    "bench.layout.tile": "the tiles",
    "bench.slm.phase_depth": "the SLM's phase depth",
    "bench.slm.incidence": "the DMD's angle",
    "bench.second_slm.incidence": "the second DMD's angle",
    "bench.lens.aperture": "the lens's diameter",
    "bench.second_lens.aperture": "the second lens's diameter",
    "bench.second_lens.focal_length": "the second focal length",
    "bench.camera.shape": "the camera's pixels",
    "bench.camera.shift": "the camera's shift",
    "bench.camera.beam_block": "the beam block",
    "bench.output_camera.beam_block": "the output's beam block",
    "bench.output_camera.exposure": "the output's exposure",
} | {
    f"bench.{part}.{key}": f"the {laser}'s {name}"
    for part, laser in (("source", "laser"), ("second_source", "second laser"))
    for key, name in zip(
        ("iris", "waist", "linewidth", "attenuation"),
        ("iris", "waist", "linewidth", "filter"),
        strict=True,
    )
}
"""The keys with no control that a remedy can set, and what the page calls them. None is a file."""

_OF_THE_SCENE = "reference", "separation", "bench.layout.tile"


def settings_for(fix: Changes) -> dict[str, str]:
    """A rule's fix, in the page's terms."""
    settings: dict[str, str] = {}
    names = {key: name for name, each in CONTROLS.items() for key in each.sets}
    for key, value in fix.items():
        if key == "bench.layout":
            settings |= {"separation": "auto", "bench.layout.tile": "auto"}
        elif key == "bench.spectrum":
            kinds = (step if isinstance(step, str) else step["kind"] for step in value)
            settings[names[key]] = ", ".join(kinds)
        elif key == "bench.lens.focal_length":  # which rules give in mm
            settings[names[key]] = as_text(split_number(value)[0])
        else:
            settings[names.get(key, key)] = as_text(*value) if type(value) is list else str(value)
    return settings


def title_of(name: str) -> str:
    return CONTROLS[name].title if name in CONTROLS else FURTHER_KEYS[name]


@dataclass(frozen=True)
class State:
    """`values` has each control's value, and `under` what that would be if it were not set.

    `asked` is the last change. `aside` keeps what was set for other scenes, until they come back.
    """

    lesson: Lesson
    experiment: Experiment
    settings: Settings = field(default_factory=dict)
    values: Settings = field(default_factory=dict)
    under: Settings = field(default_factory=dict)
    asked: Settings = field(default_factory=dict)
    uploads: Mapping[str, Upload] = field(default_factory=dict)
    aside: Mapping[str, Settings] = field(default_factory=dict)
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, lesson: Lesson, settings: Settings, uploads: Mapping[str, Upload]) -> "State":
        held = lesson.files | {name: upload.data for name, upload in uploads.items()}
        experiment = start = Experiment(Document(lesson.config, Files(None, held)))
        kept, values, under = {}, {}, {}
        for name, control in CONTROLS.items():
            values[name] = under[name] = control.read(experiment)
            if (value := settings.get(name, under[name])) != under[name]:
                experiment = experiment.with_values(control.write(experiment, value))
                values[name] = control.read(experiment)
            if name in settings and not value == under[name] == control.read(start):
                kept[name] = value
        for key in FURTHER_KEYS:
            if text := settings.get(key):
                pair: Any = "," in text and numbers(text, 2)
                experiment, kept[key] = experiment.with_values({key: pair or text}), text
        return cls(lesson, experiment, kept, values, under, uploads=uploads)

    @property
    def address(self) -> str:
        return urlencode({"lesson": self.lesson.name, **self.settings}, safe=",")

    def value(self, name: str) -> str:
        return self.values[name]

    def noting(self, *notes: str) -> "State":
        return replace(self, notes=(*self.notes, *notes))

    def changed(self, asked: Settings) -> "State":
        if unknown := asked.keys() - {*CONTROLS, *FURTHER_KEYS}:
            raise InputError(f"The lab has no control called '{min(unknown):.40}'.")
        stale = tuple(
            start for name in asked if name in CONTROLS for start in CONTROLS[name].clears
        )
        kept = {name: value for name, value in self.settings.items() if not name.startswith(stale)}
        aside, old = dict(self.aside), self.value("scene")
        if (new := asked.get("scene", old)) != old:
            aside[old] = {name: kept.pop(name) for name in _OF_THE_SCENE if name in kept}
            box = {"reference": self.uploads[new].box} if new in self.uploads else {}
            kept |= aside.get(new, box)
        state = State.of(self.lesson, kept | dict(asked), self.uploads)
        return replace(state, asked=asked, aside=aside, notes=self.notes)

    def with_upload(self, upload: Upload) -> "State":
        state = replace(self, uploads={**self.uploads, upload.key: upload})
        return state.changed({"scene": upload.key})


def state_at(address: str, lessons: Mapping[str, Lesson], uploads: Mapping[str, Upload]) -> State:
    """With no lesson named, the config that the lab was started with, or else the first.

    A setting that cannot be taken is left out, with a note.
    """
    asked = dict(parse_qsl(address.removeprefix("?"))[:100])
    usual = lessons.get("yours") or lessons["1"]
    name = asked.pop("lesson", usual.name)
    state = State.of(lessons.get(name, usual), {}, uploads)
    if name not in lessons:
        return state.noting(f"This lab has no lesson '{name:.40}'.")
    order = [*CONTROLS, *FURTHER_KEYS]
    for key in sorted(asked, key=lambda key: order.index(key) if key in order else -1):
        if key == "reference" and state.value("scene") != asked.get("scene", state.under["scene"]):
            continue  # it was a box on a scene that is missing
        try:
            state = state.changed({key: asked[key]})
        except InputError as error:
            state = state.noting(f"The address's '{key:.40}' was left out: {error.message}")
    return replace(state, asked={})
