"""Everything before the light: inputs → noise → grey levels → slice pairs."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jtc_sim.correlation.levels import LevelImages, Levels
from jtc_sim.correlation.metrics import find_peak
from jtc_sim.correlation.scoring import Hints, Scoring
from jtc_sim.experiment.config import Config
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.inputs import Inputs, load_inputs, stated_shapes
from jtc_sim.images.noise import Stage, Substitutive, carried
from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.bench import OpticalRun, simulate
from jtc_sim.optics.plan import Plan
from jtc_sim.optics.resources import require_room
from jtc_sim.optics.reuse import Reuse
from jtc_sim.optics.rules import Rule, check_rules
from jtc_sim.optics.timing import correlation_time
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array, Picture, Position, Shape
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.streams import Streams
from jtc_sim.schema.threads import Progress
from jtc_sim.storage.files import Files


def _searched_shape(config: Config, scene: Shape, reference: Shape) -> Shape:
    """The scene with the border that a partial search adds, which must be within the limit."""
    down, across = config.search.margins(reference)
    shape = scene[0] + 2 * down, scene[1] + 2 * across
    limits.require_image_size("", shape, key="search.overlap")
    return shape


def require_feasible(config: Config, files: Files) -> None:
    """Refuse a run that is past the limits before its images are decoded."""
    shapes = stated_shapes(config, files)
    if shapes is None or np.greater(shapes[1], shapes[0]).any():
        return
    searched = _searched_shape(config, *shapes)
    if config.method.is_optical:
        require_room(Assembly.of(config.bench, searched, shapes[1]), config.compute)


def levels_for(config: Config, inputs: Inputs) -> Levels:
    if not config.method.uses_levels:
        return Levels(count="exact")
    levels = config.levels or inputs.levels or Levels()
    is_resampled = config.scene.bin > 1 or any(step.kind == "view" for step in config.noise)
    if is_resampled and config.levels is None and levels.count == "exact":
        levels = Levels()  # a sample's few values are few no longer
    if levels.of == "direction" and not config.method.takes_directions:
        raise InputError(
            f"directions can only be matched, which {config.method.name} correlation does "
            "not do. Set method: song, or use grey levels.",
            key="levels",
        )
    return levels


def degraded(config: Config, scene: Picture, objects: Array | None = None) -> Stage:
    stage, streams = Stage(scene, objects), Streams(config.seed, config.trial)
    for index, noise in enumerate(config.noise):
        stage = noise.degrade(stage, streams.rng("noise", index))
    return stage


@dataclass
class Workspace:
    """Keeps the last images that were read, for the next run that shares it.

    With `reuse` it keeps the light too, for runs that differ only after the lens.
    """

    _key: object = None
    _inputs: Inputs | None = None
    _stage: tuple[object, Stage] | None = None
    _setup: "tuple[object, Setup] | None" = None
    reuse: Reuse | None = None
    goes_scene_by_scene: bool = False
    """Then a noisy scene's light is dropped when the next comes, and its memory serves again."""
    library: Any = None
    """A recognition study's references."""

    def inputs(self, config: Config, files: Files) -> Inputs:
        def key() -> object:
            names = config.scene.file, config.reference.file, config.reference.mask_source.file
            data = [files.held.get(name) for name in names if name]
            return config.scene, config.reference, config.true_position, config.target, data

        if self._inputs is None or self._key != key():
            self._inputs, self._stage = load_inputs(config, files), None
            self._key = key()
        return self._inputs

    def setup(self, document: Document, config: Config, inputs: Inputs) -> "Setup":
        """Of the last `inputs`. With `reuse`, other benches get the same noisy scene and levels."""
        noise = config.noise, config.seed, config.trial
        levels = config.method, config.levels, config.search
        if self.reuse is None:
            stage = degraded(config, inputs.scene, inputs.objects)
            return Setup.staged(document, config, inputs, stage)
        if self._stage is None or self._stage[0] != noise:
            last, stage = self._stage, degraded(config, inputs.scene, inputs.objects)
            is_same = last and np.array_equal(last[1].scene.values, stage.scene.values)
            if self.goes_scene_by_scene and not is_same:
                self.reuse.forget_light()
            self._stage, self._setup = (noise, stage), None
        if self._setup is None or self._setup[0] != levels:
            self._setup = levels, Setup.staged(document, config, inputs, self._stage[1])
        return replace(self._setup[1], document=document, config=config, reuse=self.reuse)


@dataclass(frozen=True)
class Setup:
    """`scene` is after noise. Placement [0, 0] is at `origin`, which a partial search moves.

    `position` is the target's, if known, after any change of view.
    """

    document: Document
    config: Config
    inputs: Inputs
    scene: Picture
    images: LevelImages
    origin: Shape
    warnings: list[str]
    position: Position | None
    reuse: Reuse | None = None

    @classmethod
    def of(cls, document: Document, config: Config, workspace: Workspace) -> "Setup":
        inputs = workspace.inputs(config, document.files)
        _searched_shape(config, inputs.scene.shape, inputs.reference.shape)
        return workspace.setup(document, config, inputs)

    @classmethod
    def staged(cls, document: Document, config: Config, inputs: Inputs, stage: Stage) -> "Setup":
        """For a scene that has its noise already."""
        scene, levels = stage.scene, levels_for(config, inputs)
        is_scale_free = levels.range == "per-frame" or levels.of == "direction"
        is_scale_free |= levels.count == "exact" and config.method.ignores_gain
        warnings = [] if is_scale_free else inputs.scale_warnings
        searched = config.search.widened(scene, inputs.reference.shape)
        images = levels.apply(searched, inputs.reference, inputs.reference_frame)
        down, across = config.search.margins(inputs.reference.shape)
        position = inputs.position and carried(
            stage.motion, inputs.position, inputs.reference.shape
        )
        return cls(document, config, inputs, scene, images, (-down, -across), warnings, position)

    @property
    def streams(self) -> Streams:
        return Streams(self.config.seed, self.config.trial)

    def scoring(self, light: Callable[["Setup", Scoring], OpticalRun] | None = None) -> Scoring:
        """The method's slice pairs. A first match, if it needs one, is by `light` or a guess."""
        config = self.config

        def locate(scoring: Scoring) -> Shape:
            return (0, 0) if light is None else find_peak(light(self, scoring).plane)

        hints = Hints(locate)
        # Later noise would change the histogram, so only the last step's is known.
        noise = config.noise[-1] if config.noise else None
        if isinstance(noise, Substitutive) and not self.images.are_directions:
            hints = Hints(locate, noise.chance, noise.values.table(self.inputs.scene))
        return config.method.scoring(self.images, hints)

    def simulate(self, scoring: Scoring, progress: Progress | None = None) -> OpticalRun:
        bench, compute = self.config.bench, self.config.compute
        return simulate(bench, scoring.slices, compute, self.streams, progress, self.reuse)

    def without_rim(self, rim: int) -> "Setup":
        """With the reference's outer pixels dark, so that its edges lie elsewhere."""
        inner = np.zeros(self.images.reference.shape, bool)
        inner[rim:-rim, rim:-rim] = True
        reference = self.images.reference.restricted(inner)
        if not reference.mask.any():
            raise InputError("has nothing inside its rim.", key="reference")
        return replace(self, images=replace(self.images, reference=reference))

    def check(self) -> "Check":
        plan = Plan.of(self.config.bench, self.scoring().slices)
        return Check(check_rules(plan), correlation_time(plan), plan)


@dataclass(frozen=True)
class Check:
    """The design rules, and the seconds, SLM patterns and read-outs of one correlation."""

    rules: list[Rule]
    seconds: float | None
    plan: Plan

    @property
    def patterns(self) -> int:
        return self.plan.pattern_count

    @property
    def tiles(self) -> int:
        return len(self.plan.tiles)

    @property
    def exposures(self) -> int:
        return len(self.plan)

    @property
    def passed(self) -> bool:
        return all(rule.passed for rule in self.rules)
