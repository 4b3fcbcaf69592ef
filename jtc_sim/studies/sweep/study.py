"""A sweep's points: expanded from the config, and all validated before any work starts."""

import hashlib
import itertools
import json
import math
import time
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import joblib
import numpy as np
from pydantic import BaseModel, ValidationError

from jtc_sim.experiment import Experiment, Workspace
from jtc_sim.experiment.config import Config, Steps, is_named
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.inputs import ImageShapes, hold_images
from jtc_sim.optics.elements.sensor import Sensor
from jtc_sim.optics.reuse import kept_bytes
from jtc_sim.schema import limits
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import first_problem
from jtc_sim.schema.quantities import split_number, with_unit
from jtc_sim.studies.draws import Draw, with_draws
from jtc_sim.studies.fingerprint import essence
from jtc_sim.studies.sweep.cells import Cell, cell_of, resolved
from jtc_sim.studies.sweep.varying import draw_for
from jtc_sim.studies.trials import Recipe

if TYPE_CHECKING:
    from jtc_sim.plots.sweep import Dimension


@dataclass(frozen=True)
class Point:
    recipe: Recipe
    cells: tuple[Cell, ...]
    functions: tuple[object, ...]
    """The user's own spectrum filters, of which the fingerprint knows only the names."""
    needs_torch: bool
    is_absent: bool
    has_output_camera: bool
    light: int
    """Points with the same number have the same light on the camera, trial by trial."""
    turn: tuple[float, int, int]
    """In this order they share the most of their read-outs: draws, electrons, then frames."""


class Study:
    def __init__(self, experiment: Experiment) -> None:
        self.experiment, self._document = experiment, experiment.document
        if (sweep := experiment.config.sweep) is None:
            raise self._document.error(
                (), "has no 'sweep:' block. `jtc-sim init sweep-noise` prints an example."
            )
        self.trials, self.keys = sweep.trials, list(sweep.over)
        self._base = self._document.with_values({"sweep": None})
        self._vary, self._numbers = sweep.vary, dict[object, int]()
        self._names = {
            key: list(map(str, values)) for key, values in sweep.over.items() if is_named(values)
        }
        self._steps = {key: self._read_steps(key, values) for key, values in sweep.over.items()}
        self._groups = self._grouped(sweep.together)
        for key, *companions in self._groups:
            listed = self._steps[key]
            if (
                not companions
                and key not in self._names
                and isinstance(listed, list)
                and len(set(map(repr, listed))) < len(listed)
            ):
                raise self._error(
                    ("over", key), "lists a value twice. Decimal marks must be points."
                )
        self.shape = tuple(self._length(group[0]) for group in self._groups)
        if math.prod(self.shape) > limits.SWEEP_POINTS or self.size > limits.SWEEP_TRIALS:
            raise self._error(
                (),
                f"{math.prod(self.shape):,} points and {self.size:,} trials are past the limit of "
                f"{limits.SWEEP_POINTS:,} points or {limits.SWEEP_TRIALS:,} trials. "
                "Split the sweep.",
            )
        self.files = self._base.files
        self._units: dict[str, str] = {}
        self._digest, self._hashes = hashlib.sha256(), self.files.hashes()
        self._image_shapes: ImageShapes = {}
        values = {key: self._values(key) for key in self.keys}
        for key, *companions in self._groups:
            if not companions and isinstance(self._steps[key], Steps):  # rounding can repeat one
                values[key] = list(dict.fromkeys(values[key]))
        self.shape = tuple(len(values[group[0]]) for group in self._groups)
        self.points = [
            self._point(
                {key: i for group, i in zip(self._groups, index, strict=True) for key in group},
                values,
            )
            for index in itertools.product(*map(range, self.shape))
        ]
        self.fingerprint = self._digest.hexdigest()
        """Of what decides the trials' results: the validated points and the files' contents."""

    @property
    def size(self) -> int:
        return math.prod(self.shape) * self.trials

    def _error(self, path: tuple[str, ...], message: str) -> InputError:
        return self._document.error(("sweep", *path), message)

    def _read_steps(self, key: str, values: Any) -> Steps | list[Any]:
        if key.split(".")[0] in ("sweep", "trial", "format"):
            raise self._error(("over", key), "cannot be swept. Use sweep.trials for repeats.")
        if is_named(values) and values:
            return list(values.values())
        if isinstance(values, list) and values:
            return values
        if not isinstance(values, dict):
            raise self._error(
                ("over", key),
                "needs a list such as [1, 2], {from: 1, to: 2, steps: 5}, or names with values.",
            )
        try:
            return Steps.model_validate(values)
        except ValidationError as error:
            path, message = first_problem(error, values)
            raise self._error(("over", key, *map(str, path)), message) from None

    def _length(self, key: str) -> int:
        steps = self._steps[key]
        return steps.steps if isinstance(steps, Steps) else len(steps)

    def _grouped(self, together: tuple[tuple[str, ...], ...]) -> list[tuple[str, ...]]:
        named = [key for group in together for key in group]
        if len(set(named)) != len(named) or not set(named) <= set(self.keys):
            raise self._error(
                ("together",), f"may name each key of 'over' once: {', '.join(self.keys)}."
            )
        if any(len({self._length(key) for key in group}) > 1 for group in together):
            raise self._error(
                ("together",), "keys that move together need the same number of values."
            )
        return list(
            dict.fromkeys(next((g for g in together if key in g), (key,)) for key in self.keys)
        )

    def _validated(self, changes: dict[str, Any]) -> Experiment:
        # A whole block goes in before any key inside it.
        ordered = dict(sorted(changes.items(), key=lambda item: item[0].count(".")))
        try:
            experiment = Experiment(self._base.with_values(ordered))
            if experiment.config.scenes or experiment.config.references:
                raise InputError(
                    "'scenes' and 'references' are for `jtc-sim recognise`. Sweep 'scene'."
                )
            files = experiment.document.files
            hold_images(experiment.config, files, self._image_shapes)
        except InputError as error:
            where = ", ".join(f"{key} = {value}" for key, value in changes.items())
            raise self._error(("over",), f"at {where or 'the only point'}: {error}") from None
        if files.held.keys() - self.files.held.keys():
            self.files.held.update(files.held)
            self._hashes = self.files.hashes()
        return experiment

    def _values(self, key: str) -> list[Any]:
        if not isinstance(steps := self._steps[key], Steps):
            return steps
        # An end is validated with the other keys' first values, which may be what gives it meaning.
        others = {k: s.start if isinstance(s, Steps) else s[0] for k, s in self._steps.items()}
        ends = [
            cell_of(self._validated(others | {key: end}).config, key, end)
            for end in (steps.start, steps.to)
        ]
        try:
            low, high = (split_number(end)[0] for end in ends)
        except ValueError:
            raise self._error(
                ("over", key), "'from' and 'to' must be numbers. List other values."
            ) from None
        if steps.is_log and not low * high > 0:
            raise self._error(("over", key), "a log range cannot reach or cross zero.")
        spaced = (np.geomspace if steps.is_log else np.linspace)(low, high, steps.steps)
        whole = isinstance(resolved(self._validated(others).config, key)[0], int | BaseModel)
        return [round(value) if whole else float(f"{value:.12g}") for value in spaced.tolist()]

    def _draws(self, experiment: Experiment) -> tuple[Draw, ...]:
        draws = []
        for key, variation in self._vary.items():
            try:
                if key in self.keys:
                    raise InputError("is in 'over' too. Leave it out of one of them.")
                draws.append(draw_for(experiment, key, variation))
            except InputError as error:
                raise self._error(("vary", key), error.message) from None
        return tuple(draws)

    def _light_number(self, config: Config) -> int:
        bench, camera = config.bench, config.bench.camera
        pixels = [
            getattr(camera, key)
            for key in type(camera).model_fields.keys() - Sensor.model_fields.keys()
        ]
        images = config.changed(bench=None, search=None, sweep=None)
        light = images, bench.source, bench.slm, bench.lens, bench.layout, *pixels
        return self._number(light)

    def _turn(self, camera: Sensor) -> tuple[float, int, int]:
        before_converter = camera.changed(bits=None, gain=None, black_level=0.0)
        return camera.read_noise, self._number(before_converter), self._number(camera)

    def _number(self, thing: object) -> int:
        return self._numbers.setdefault(thing, len(self._numbers))

    def _point(self, indices: dict[str, int], values: dict[str, list[Any]]) -> Point:
        changes = {key: values[key][index] for key, index in indices.items()}
        experiment = self._validated(changes)
        config = experiment.config
        for key in self.keys:
            self._units[key] = self._units.get(key) or resolved(config, key)[1]
        draws = self._draws(experiment)
        whole = [self.keys, *essence(config, self._hashes), *map(repr, draws)]
        self._digest.update(json.dumps(whole, sort_keys=True).encode())
        return Point(
            Recipe(experiment.document.written, draws),
            tuple(
                self._names[key][indices[key]]
                if key in self._names
                else cell_of(config, key, changes[key])
                for key in self.keys
            ),
            tuple(step.function for step in config.bench.spectrum if step.kind == "python"),
            config.compute.backend != "numpy",
            config.target == "absent",
            config.bench.output_camera.has_own_grid,
            self._light_number(config),
            self._turn(config.bench.camera),
        )

    def rename_points(self, cells: list[list[Cell]]) -> None:
        """A saved config names its files inputs/NAME; the tables keep the names they began with."""
        for index, (point, stored) in enumerate(zip(self.points, cells, strict=True)):
            both = zip(self.keys, point.cells, stored, strict=True)
            kept = tuple(new if key in self._names else old for key, new, old in both)
            self.points[index] = replace(point, cells=kept)

    @property
    def varied(self) -> dict[str, str]:
        """The columns that `vary` adds, and their units."""
        return {name: draw.unit for draw in self.points[0].recipe.draws for name in draw.columns}

    def dimensions(self) -> list["Dimension"]:
        """Each axis of the grid, named after the first key that moves along it."""
        from jtc_sim.plots.sweep import Dimension  # which loads matplotlib

        def along(axis: int, key: str, *companions: str) -> Dimension:
            stride, steps = math.prod(self.shape[axis + 1 :]), self._steps[key]
            points = self.points[::stride][: self.shape[axis]]
            return Dimension(
                key,
                [point.cells[self.keys.index(key)] for point in points],
                self._units[key],
                isinstance(steps, Steps) and steps.is_log,
                tuple(along(axis, companion) for companion in companions),
            )

        return [along(axis, *group) for axis, group in enumerate(self._groups)]

    def row(self, row: int) -> Experiment:
        """The experiment behind one row of trials.csv, counted from 0."""
        if not 0 <= row < self.size:
            raise InputError(
                f"row {row} is not in this sweep, whose rows are 0 to {self.size - 1}."
            )
        point, trial = divmod(row, self.trials)
        recipe = self.points[point].recipe
        written = {key: value for key, value in recipe.written.items() if key != "sweep"}
        nominal = Experiment(Document(written | {"trial": trial}, self.files))
        return Experiment(with_draws(nominal.document, nominal.config, recipe.draws)[0])

    def describe_row(self, row: int) -> str:
        point, trial = divmod(row, self.trials)
        cells = zip(self.keys, self.points[point].cells, strict=True)
        return ", ".join([*(f"{key} = {cell}" for key, cell in cells), f"trial {trial}"])

    def estimate(self, workers: int | None = None) -> str:
        """The count, and time and memory as judged from trials at up to three points."""
        workers, workspace = workers or joblib.cpu_count(), Workspace()
        seconds, memory, lines = [], 0, []
        is_shared = bool(self._vary) or len({each.light for each in self.points}) < len(self.points)
        for point in sorted({0, len(self.points) // 2, len(self.points) - 1}):
            experiment = self.row(point * self.trials).with_values({"compute.threads": 1})
            try:
                for _ in range(min(self.trials, 2)):  # later trials reuse the prepared bench
                    start = time.perf_counter()
                    result = experiment.run(workspace=workspace)
            except InputError as error:
                lines.append(f"Trials at point {point} will fail: {error}")
                continue
            seconds.append(time.perf_counter() - start)
            if result.optical is not None:
                double = result.run.first_pass.backend.double
                kept = kept_bytes(result.run.plan, double=double) * is_shared
                memory = max(memory, result.run.assembly.memory(double=double) + kept)
        lines.insert(
            0, f"{len(self.points):,} point(s) × {self.trials:,} trial(s) = {self.size:,} trials."
        )
        if seconds:
            each = float(np.mean(seconds)) * (2 if self._vary else 1)  # with the nominal bench
            total = each * self.size / workers
            took = (
                with_unit(total, "s", 2)
                if total < 90
                else f"{total / 60:.0f} min"
                if total < 7200
                else f"{total / 3600:.1f} h"
            )
            lines.append(
                f"Time: about {with_unit(each, 's', 2)} a trial, so {took} on {workers} worker(s)."
            )
            lines.append(f"Memory: about {memory / 1e6 + 120:.0f} MB for each worker.")
        return "\n".join(lines)
