"""The config file's model."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    field_validator,
    model_validator,
)

from jtc_sim.correlation.detections import Search
from jtc_sim.correlation.levels import Levels
from jtc_sim.correlation.methods import Method, Song
from jtc_sim.experiment.sources import (
    ReferenceSet,
    ReferenceSource,
    SceneSet,
    SceneSource,
    TruthSource,
)
from jtc_sim.images.noise import Noise
from jtc_sim.optics import Compute, JointTransformCorrelator
from jtc_sim.schema import limits
from jtc_sim.schema.model import AnyCase, Model, one_or_many
from jtc_sim.schema.quantities import (
    Coordinate,
    Index,
    Whole,
)

FORMAT = 1


class Steps(Model):
    """Evenly spaced values, ends included."""

    start: Any = Field(alias="from")
    """The first value, with its unit."""
    to: Any
    """The last value."""
    steps: Annotated[Whole, Field(ge=2, le=limits.SWEEP_POINTS)]
    """How many values."""
    scale: Annotated[Literal["linear", "log"], AnyCase] = "linear"
    """`log` spaces them by a constant ratio, as do ends written in OD or dB."""

    @property
    def is_log(self) -> bool:
        ends = (re.search(r"(?i)^\s*[ON]D|dB\s*$", str(end)) for end in (self.start, self.to))
        return self.scale == "log" or any(ends)


def is_named(values: Any) -> bool:
    """Whether a swept key's values are given names, and are not steps."""
    return isinstance(values, Mapping) and not values.keys() & {"from", "to", "steps"}


class Variation(Model):
    """How a key of the bench is drawn for each trial. What it cannot take is drawn again."""

    sigma: Any = None
    """Normal, about the config's value. Give it a unit, or a percentage of that value."""
    between: tuple[Any, Any] | None = None
    """Or uniform, from one value to another."""

    @model_validator(mode="after")
    def _has_one_spread(self) -> Self:
        if (self.sigma is None) == (self.between is None):
            raise ValueError("give either 'sigma' or 'between'")
        return self


class Sweep(Model):
    """Read by `jtc-sim sweep`, and ignored by `run`."""

    trials: Annotated[Whole, Field(ge=1, le=limits.SWEEP_TRIALS)] = 1
    """Runs at each point, each with its own noise."""
    over: dict[str, Any] = {}  # noqa: RUF012 - pydantic copies it
    """Dotted keys, each with a list of values, {from, to, steps}, or {name: value, …}. They form
    a grid."""
    vary: dict[str, Variation] = {}  # noqa: RUF012
    """Dotted keys of the bench that are drawn afresh for each trial, for the yield."""
    together: tuple[tuple[str, ...], ...] = ()
    """Lists of keys of `over` that move in step and not as a grid."""

    @field_validator("together", mode="before")
    @classmethod
    def _one_group(cls, value: Any) -> Any:
        is_flat = isinstance(value, list) and value and all(isinstance(key, str) for key in value)
        return [value] if is_flat else value


class Config(Model):
    """One experiment."""

    format: Whole = FORMAT
    """The version of this file's format."""
    scene: SceneSource = SceneSource(sample="two-objects")
    """The image that is searched."""
    reference: ReferenceSource = ReferenceSource()
    """What is looked for."""
    scenes: Annotated[tuple[SceneSet, ...], one_or_many(SceneSet)] = ()
    """For [`recognise`](recognition.md), in place of `scene`: a folder, pattern, stack, video or
    list. Other commands take the first."""
    references: Annotated[tuple[ReferenceSet, ...], one_or_many(ReferenceSet)] = ()
    """Likewise, in place of `reference`."""
    truth: TruthSource | None = None
    """For `recognise`, to score its matches."""
    true_position: tuple[Coordinate, Coordinate] | None = None
    """[row, col] of the target, for scoring. Known already for a sample or a crop of the scene.
    It need not be whole."""
    target: Annotated[Literal["present", "absent"], AnyCase] = "present"
    """`absent` takes the target out of the scene before the noise, to count false alarms."""
    noise: Annotated[tuple[Noise, ...], one_or_many(Noise)] = ()
    """One kind of noise, or a list applied in order."""
    levels: Levels | None = None
    """By default the sample's, or 8."""
    method: Method = Song()
    """A name, or keys with `name`."""
    search: Search = Search()
    """Detection settings."""
    bench: JointTransformCorrelator = JointTransformCorrelator()
    """The optics; ideal where left out."""
    seed: Index = 0
    """Of all random draws."""
    trial: Annotated[Index, Field(le=2**32 - 1)] = 0
    """Which of the seed's independent trials this is."""
    compute: Compute = Compute()
    """Precision, back end and threads."""
    sweep: Sweep | None = None
    """A parameter study."""

    @model_validator(mode="after")
    def _has_one_or_many(self) -> Self:
        for key in ("scene", "reference"):
            if getattr(self, f"{key}s") and getattr(self, key) != Config.model_fields[key].default:
                raise ValueError(f"give either '{key}' or '{key}s'")
        return self

    @field_validator("format")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(
                f"this jtc-sim reads format {FORMAT}. Upgrade it to read format {version}"
            )
        return version
