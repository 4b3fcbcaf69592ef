"""The controls: what each reads from a config, and the keys that it sets.

A control's value is text, as the page's address holds it. It is one of a closed list of words, or
numbers, so that no value can name a file.
"""

import functools
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, TypeVar

from jtc_sim.correlation.levels import Levels
from jtc_sim.correlation.methods import METHODS
from jtc_sim.experiment import Experiment
from jtc_sim.experiment.document import plain
from jtc_sim.experiment.sources import Crop
from jtc_sim.images.noise import GainChange, Substitutive
from jtc_sim.images.samples import SAMPLES
from jtc_sim.optics.elements.catalogue import catalogue
from jtc_sim.optics.filters import FILTERS
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import as_list

Changes = dict[str, Any]
Kind = TypeVar("Kind")
UPLOAD = "upload-"
"""How the name of an uploaded scene begins."""


@dataclass(frozen=True)
class Control:
    """`write` gives the keys for a value, and is never asked for the one that `read` gives.

    `sets` are the config's keys that it stands for. A new value drops the settings whose names
    begin with one of `clears`, since they were made for the old one.
    """

    title: str
    sets: tuple[str, ...]
    read: Callable[[Experiment], str]
    write: Callable[[Experiment, str], Changes]
    options: tuple[str, ...] = ()
    clears: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        """In the address."""
        return self.title.lower().replace(" ", "-")


def numbers(text: str, count: int) -> list[float]:
    try:
        values = [float(part) for part in text.split(",")]
    except ValueError:
        values = []
    if len(values) != count or not all(map(math.isfinite, values)):
        raise InputError(f"'{text:.40}' is not {'a number' if count == 1 else f'{count} numbers'}.")
    return values


def as_text(*values: float) -> str:
    return ",".join(f"{value:.6g}" for value in values)


def _known(value: str, options: Iterable[str]) -> str:
    if value not in options:
        raise InputError(f"'{value:.40}' is not on its menu.")
    return value


def _written(experiment: Experiment, key: str) -> Any:
    value: Any = experiment.document.written
    for part in key.split("."):
        value = value.get(part) if isinstance(value, dict) else None
    return value


@functools.cache
def _sample_levels(sample: str | None) -> Levels:
    return Levels.model_validate(SAMPLES[sample]().levels) if sample else Levels()


def _levels(experiment: Experiment) -> Levels:
    return experiment.config.levels or _sample_levels(experiment.config.scene.sample)


def _keys_of(experiment: Experiment, levels: Levels) -> Changes:
    return dict(plain(levels, experiment.document.files))


def _read_scene(experiment: Experiment) -> str:
    scene = experiment.config.scene
    is_upload = scene.file and scene.file.startswith(UPLOAD)
    return scene.sample or (str(scene.file) if is_upload else "own image")


def _write_scene(experiment: Experiment, name: str) -> Changes:
    """The reference, the separation and a range in grey values were the old scene's."""
    is_upload = name.startswith(UPLOAD)
    if is_upload and name not in experiment.document.files.held:
        raise InputError("That image is not on this server. Upload it again.")
    sample = None if is_upload else _known(name, SAMPLES)
    levels: Changes | None = None
    if given := experiment.config.levels:
        levels = {k: v for k, v in _keys_of(experiment, given).items() if type(v) is not list}
        if has_range(given):
            levels = _keys_of(experiment, _sample_levels(sample)) | {"count": given.count} | levels
    scene = {"sample": sample} if sample else name
    unset = dict.fromkeys(("reference", "true_position", "bench.layout.separation"))
    return {"scene": scene, "levels": levels, **unset}


def _read_box(experiment: Experiment) -> str:
    reference = experiment.config.reference
    is_of_scene = reference.file is None and reference.sample is None
    return as_text(*dict(reference.crop).values()) if reference.crop and is_of_scene else ""


def _write_box(_: Experiment, box: str) -> Changes:
    crop = dict(zip(Crop.model_fields, numbers(box, 4), strict=True))
    return {"reference": {"crop": crop}, "true_position": None}


_NORMALISED = "morphological, normalised"


def _read_method(experiment: Experiment) -> str:
    method = experiment.config.method
    return _NORMALISED if getattr(method, "normalise", False) else method.name


def _write_method(_: Experiment, name: str) -> Changes:
    normalised = {"name": "morphological", "normalise": True}
    return {"method": normalised if name == _NORMALISED else _known(name, METHODS)}


_LEVELS = "default", "exact", "direction", "2", "4", "8", "16", "32"
_RANGES = {"reference": "auto", "scene median": "robust", "each median": "per-frame"}
NO_RANGE = "none"


def has_range(levels: Levels) -> bool:
    return levels.of == "grey" and levels.count != "exact"


def _read_levels(experiment: Experiment) -> str:
    if (levels := experiment.config.levels) is None:
        return "default"
    if levels.of == "direction":
        return "direction" if levels.count == Levels().count else f"{levels.count} directions"
    return str(levels.count)


def _write_levels(experiment: Experiment, value: str) -> Changes:
    if not _known(value, _LEVELS).isdecimal():
        return {"levels": None if value == "default" else value}
    kept = _keys_of(experiment, _levels(experiment))
    return {"levels": kept | {"of": "grey", "count": int(value)}}


def _read_range(experiment: Experiment) -> str:
    if not has_range(levels := _levels(experiment)):
        return NO_RANGE
    names = (name for name, word in _RANGES.items() if word == levels.range)
    return next(names, None) or "{:g} to {:g}".format(*levels.range)


def _write_range(experiment: Experiment, name: str) -> Changes:
    levels, word = _levels(experiment), _RANGES[_known(name, _RANGES)]
    return {"levels": _keys_of(experiment, levels) | {"range": word}} if has_range(levels) else {}


_PRESETS: Changes = {
    "centre-block": {"diameter": "0.5 mm"},
    "binarise": {"threshold": "local-mean"},
}
_KINDS = [kind for kind in FILTERS if kind != "python"]
_CHAINS = "none", *("subtract, power-law" if kind == "power-law" else kind for kind in _KINDS)


def _write_filters(experiment: Experiment, chain: str) -> Changes:
    """A kind that the config has already keeps its keys."""
    own: Changes = {step.kind: step.as_written() for step in experiment.config.bench.spectrum}
    kinds = [] if chain == "none" else [_known(kind.strip(), _KINDS) for kind in chain.split(",")]
    return {"bench.spectrum": [own.get(k, {"kind": k} | _PRESETS.get(k, {})) for k in kinds]}


# How a device is mounted and used, which stays when another takes its place.
_USE = {
    "slms": ("linearise",),
    "cameras": (
        *("exposure", "repeats", "saturated_fraction", "black_level", "beam_block"),
        *("rotation", "shift", "foreshortening", "flip", "transposed"),
    ),
}
_UNUSED = {"same": ("second_lens",), "computer": ("second_source", "second_lens", "output_camera")}


def _devices(title: str, part: str, kind: str, *words: str) -> Control:
    options, key = ("ideal", *words, *catalogue(kind)), f"bench.{part}"

    def read(experiment: Experiment) -> str:
        element = getattr(experiment.config.bench, part)
        if isinstance(element, str):
            return element
        apart = {*_USE[kind], *["bits"] * (part == "camera")}  # which has its own control
        is_custom = (
            element.shape or (element.imperfections.keys() & element.model_fields_set) - apart
        )
        return str(element.device or ("custom" if is_custom else "ideal"))

    def write(experiment: Experiment, name: str) -> Changes:
        if _known(name, options) in words:
            return {key: name} | {f"bench.{unused}": {} for unused in _UNUSED[name]}
        kept = {use: _written(experiment, f"{key}.{use}") for use in _USE[kind]}
        keys = kept | {"device": None if name == "ideal" else name}
        return {key: {use: value for use, value in keys.items() if value is not None}}

    later = tuple(f"bench.{unused}." for unused in _UNUSED["computer"]) if words else ()
    own = (f"{key}.{name}" for name in ("shape", "phase_depth", "incidence"))
    return Control(title, (key, f"{key}.device"), read, write, options, (*own, *later))


_BITS = "unlimited", "1", "2", "4", "6", "8", "10", "12", "16"


def _write_bits(_: Experiment, bits: str) -> Changes:
    return {"bench.camera.bits": int(bits) if _known(bits, _BITS).isdecimal() else None}


def noise_of(experiment: Experiment, kind: type[Kind]) -> Kind | None:
    """The first step of that kind, which is the one that a slider sets."""
    return next((step for step in experiment.config.noise if isinstance(step, kind)), None)


def _with_noise(experiment: Experiment, kind: str, keys: Changes) -> Changes:
    """Change one kind of noise and keep the others. A new change of gain comes first."""
    written = as_list(_written(experiment, "noise"))
    steps = [{"kind": step} if isinstance(step, str) else step for step in written]
    kinds: list[str] = [step.kind for step in experiment.config.noise]
    if kind in kinds:
        steps[kinds.index(kind)] = steps[kinds.index(kind)] | keys
    else:
        steps.insert(0 if kind == "gain" else len(steps), {"kind": kind} | keys)
    return {"noise": steps}


def _read_noise(experiment: Experiment) -> str:
    return as_text(step.chance if (step := noise_of(experiment, Substitutive)) else 0)


def _read_gain(experiment: Experiment) -> str:
    step = noise_of(experiment, GainChange)
    return as_text(*dict.fromkeys(step.gain if step else (1,)))


def _length(title: str, key: str, unit: str, size: float) -> Control:
    def read(experiment: Experiment) -> str:
        value: Any = functools.reduce(getattr, key.split("."), experiment.config)
        return value if isinstance(value, str) else as_text(value / size)

    return Control(title, (key,), read, lambda _, text: {key: f"{numbers(text, 1)[0]} {unit}"})


def _read_exposure(experiment: Experiment) -> str:
    exposure = experiment.config.bench.camera.exposure
    return exposure if isinstance(exposure, str) else as_text(exposure)


def _write_exposure(_: Experiment, text: str) -> Changes:
    return {"bench.camera.exposure": text if text in ("auto", "bracket") else numbers(text, 1)[0]}


# In the order in which they are applied.
_CONTROLS = (
    Control("Scene", ("scene.sample", "scene.file"), _read_scene, _write_scene, tuple(SAMPLES)),
    Control("Reference", ("reference",), _read_box, _write_box),
    Control(
        "Method",
        ("method", "method.name", "method.normalise"),
        _read_method,
        _write_method,
        (*METHODS, _NORMALISED),
    ),
    Control(
        "Grey levels", ("levels", "levels.count", "levels.of"), _read_levels, _write_levels, _LEVELS
    ),
    Control("Grey range", ("levels.range",), _read_range, _write_range, tuple(_RANGES)),
    _devices("SLM", "slm", "slms"),
    _devices("Second SLM", "second_slm", "slms", "same", "computer"),
    _devices("Camera", "camera", "cameras"),
    Control(
        "Camera bits",
        ("bench.camera.bits",),
        lambda e: str(e.config.bench.camera.bits or "unlimited"),
        _write_bits,
        _BITS,
    ),
    Control(
        "Spectrum filter",
        ("bench.spectrum",),
        lambda e: ", ".join(step.kind for step in e.config.bench.spectrum) or "none",
        _write_filters,
        _CHAINS,
    ),
    Control(
        "Noise",
        ("noise.substitutive.probability", "noise.substitutive.snr"),
        _read_noise,
        lambda e, p: _with_noise(e, "substitutive", {"probability": numbers(p, 1)[0], "snr": None}),
    ),
    Control(
        "Brightness",
        ("noise.gain.gain",),
        _read_gain,
        lambda e, gain: _with_noise(e, "gain", {"gain": numbers(gain, 1)[0]}),
    ),
    _length("Wavelength", "bench.source.wavelength", "nm", 1e-9),
    Control(
        "Separation",
        ("bench.layout.separation",),
        lambda e: as_text(*e.config.bench.layout.separation or ()) or "auto",
        lambda _, text: {"bench.layout.separation": None if text == "auto" else numbers(text, 2)},
        clears=("bench.layout.",),
    ),
    _length("Focal length", "bench.lens.focal_length", "mm", 1e-3),
    _length("Defocus", "bench.lens.defocus", "mm", 1e-3),
    Control(
        "Exposure",
        ("bench.camera.exposure",),
        _read_exposure,
        _write_exposure,
        clears=("bench.source.attenuation",),
    ),
)
CONTROLS = {control.name: control for control in _CONTROLS}
