"""The Python front door."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, TypedDict, Unpack

from numpy.typing import ArrayLike

from jtc_sim.experiment.assessment import evaluate
from jtc_sim.experiment.collection import Collection
from jtc_sim.experiment.document import Document, plain
from jtc_sim.experiment.migration import read_config
from jtc_sim.experiment.preparation import Check, Setup, Workspace, require_feasible
from jtc_sim.experiment.result import Result
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import Model
from jtc_sim.schema.threads import Progress
from jtc_sim.storage.files import Files

_FIRST_PAIR = "This is the first scene with the first reference. `jtc-sim recognise` runs them all."

Keys = Mapping[str, Any] | Model
ImageLike = ArrayLike | os.PathLike[str] | Keys


class RunKeys(TypedDict, total=False):
    method: str | Keys
    levels: int | str | Keys | None
    noise: str | Keys | Sequence[str | Keys] | None
    bench: Keys
    true_position: Sequence[float] | None
    target: str
    search: Keys
    seed: int
    trial: int
    compute: Keys


class ExperimentKeys(RunKeys, total=False):
    format: int
    scene: ImageLike
    reference: ImageLike | None
    scenes: ImageLike | Sequence[ImageLike]
    references: ImageLike | Sequence[ImageLike]
    truth: Any
    sweep: Keys | None


class Experiment:
    """A validated config. Keywords are the YAML keys, as `correlate` describes them.

    Examples
    --------
    >>> experiment = Experiment(scene={"sample": "letters"}, bench={"camera": "imx174"})
    >>> experiment.with_values({"bench.lens.focal_length": "5 mm"}).check().passed
    False
    """

    def __init__(self, document: Document | None = None, /, **keys: Unpack[ExperimentKeys]) -> None:
        if document is None:
            files = Files(Path.cwd())
            document = Document(plain(keys, files), files)
        self.document = document
        self.config = document.validate()

    @classmethod
    def from_yaml(cls, path: str | Path) -> "Experiment":
        return cls(read_config(Path(path)))

    def with_values(self, changes: Mapping[str, Any]) -> "Experiment":
        """A copy with dotted keys set, as `--set` does."""
        return Experiment(self.document.with_values(changes))

    def first_pair(self) -> "Experiment":
        """Of `scenes` and `references`, the first of each. Any other experiment is its own."""
        if not (self.config.scenes or self.config.references):
            return self
        with self.document.locating_errors():
            return Experiment(Collection.of(self.document, self.config).first_pair())

    def setup(self, workspace: Workspace | None = None) -> Setup:
        one = self.first_pair()
        with self.document.locating_errors():
            setup = Setup.of(one.document, one.config, workspace or Workspace())
        return setup if one is self else replace(setup, warnings=[_FIRST_PAIR, *setup.warnings])

    def check(self, workspace: Workspace | None = None) -> Check:
        """The design rules, without simulating any light."""
        setup = self.setup(workspace)
        with self.document.locating_errors():
            return setup.check()

    def run(
        self, *, workspace: Workspace | None = None, progress: Progress | None = None
    ) -> Result:
        """Runs that share a `workspace` reuse its images. `progress` is told steps and total."""
        with self.document.locating_errors():
            require_feasible(self.config, self.document.files)
            return evaluate(self.setup(workspace), progress)

    def __repr__(self) -> str:
        keys = ", ".join(f"{key}={value!r}" for key, value in self.document.written.items())
        return f"Experiment({keys})"


def as_experiment(source: Experiment | str | Path, *, whole: bool = False) -> Experiment:
    """Unless it is wanted `whole`, a config of many images stands for its first pair."""
    if not isinstance(source, Experiment | str | os.PathLike):
        raise InputError(
            f"needs a config's path or an Experiment, not a {type(source).__name__}. "
            "Make one from keys with Experiment(**keys)."
        )
    experiment = source if isinstance(source, Experiment) else Experiment.from_yaml(source)
    return experiment if whole else experiment.first_pair()


def correlate(
    scene: ImageLike, reference: ImageLike | None = None, **keys: Unpack[RunKeys]
) -> Result:
    """Look for `reference` in `scene` on a simulated bench.

    Parameters
    ----------
    scene, reference
        An array, a file's path, or keys such as `{"file": chip, "mask": mask}`.
    method
        `"song"` by default. A name, or keys with `name`.
    levels
        How many grey levels to slice into (8), `"exact"`, `"direction"`, or keys.
    noise
        Applied to the scene: one kind's keys, or a list of them.
    bench
        The optics, as keys or a `JointTransformCorrelator`. Whatever is left out is ideal.
    true_position
        (row, col) of the target, for scoring.
    target, search, seed, trial, compute
        As their keys in docs/config-reference.md.

    Examples
    --------
    >>> import numpy as np
    >>> scene = np.random.default_rng(0).integers(8, size=(60, 80))
    >>> result = correlate(scene, scene[20:40, 30:50], method="song")
    >>> result.verdict, result.peak.row, result.peak.col, round(result.peak.value)
    ('found', 20, 30, 400)
    """
    return Experiment(scene=scene, reference=reference, **keys).run()
