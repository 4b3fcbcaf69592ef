"""What degrades the scene before it is quantised."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from jtc_sim.images.resampling import moved, stored_like
from jtc_sim.images.textures import smooth_noise
from jtc_sim.schema.arrays import Array, Picture, Position, Shape
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import AnyCase, Model, as_list, one_of
from jtc_sim.schema.quantities import (
    Fraction,
    NonNegative,
    Number,
    Positive,
    Span,
    Turn,
    Whole,
    span_of,
    split_number,
)
from jtc_sim.storage.files import files_in
from jtc_sim.storage.tables import Rows, TableSource, WrittenTable, as_rows

_CONTINUUM = 1 << 16  # values that stand for a continuous distribution


@dataclass(frozen=True)
class Stage:
    """A scene part of the way through its noise. `objects` is what clutter must spare.

    `motion` takes a clean pixel's (row, col, 1) to where it is now.
    """

    scene: Picture
    objects: Array | None = None
    motion: Array = field(default_factory=lambda: np.eye(3))


def carried(motion: Array, position: Position, size: Shape) -> Position:
    """Where a reference of that size belongs after a motion: on its target's centre."""
    if np.array_equal(motion, np.eye(3)):
        return position
    half = np.subtract(size, 1) / 2
    row, col = ((motion @ [*np.add(position, half), 1])[:2] - half).tolist()
    return row, col


class _ValueNoise(Model):
    def apply(self, scene: Picture, objects: Array | None, rng: np.random.Generator) -> Array:
        raise NotImplementedError

    def degrade(self, stage: Stage, rng: np.random.Generator) -> Stage:
        values = self.apply(stage.scene, stage.objects, rng)
        return replace(stage, scene=Picture(values, stage.scene.valid))


def _read_histogram(value: Any, info: ValidationInfo) -> Rows:
    return as_rows(TableSource.written_as(value).pairs(files_in(info), "value", "weight").rows)


_Histogram = Annotated[Rows, BeforeValidator(_read_histogram, json_schema_input_type=WrittenTable)]


class Distribution(Model):
    """P(x) of the substituted values. Write a count, a shape's name or a [table](tables.md)."""

    shorthand = "histogram"

    shape: Annotated[Literal["uniform", "salt", "salt-and-pepper", "gaussian"], AnyCase] = "uniform"
    """`uniform` spans the scene's values; salt and pepper are its type's extremes."""
    count: Annotated[Whole, Field(ge=1, le=_CONTINUUM)] | None = None
    """Uniform on 0 … count − 1."""
    mean: Number | None = None
    """Of `gaussian`; by default the scene's."""
    sigma: Positive | None = None
    """Of `gaussian`; by default the scene's."""
    histogram: _Histogram | None = None
    """Weights of the values 0, 1, 2 …, or rows of [value, weight]."""

    @classmethod
    def expand(cls, written: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        bare = written.get("histogram")
        if isinstance(bare, str) and not any(mark in bare for mark in "./\\"):
            return {"count": bare} if bare.isdigit() else {"shape": bare}
        if isinstance(bare, int | float):
            return {"count": bare}
        if written.keys() & {"mean", "sigma"}:
            return {"shape": "gaussian", **written}
        return written

    @model_validator(mode="after")
    def _is_one_distribution(self) -> Self:
        given = [self.count is not None, self.histogram is not None, self.shape != "uniform"]
        if sum(given) > 1 or (self.shape != "gaussian" and (self.mean or self.sigma)):
            raise ValueError(
                "give one of count, histogram and shape; mean and sigma are gaussian's"
            )
        if self.histogram is not None:
            weights = self._histogram()[1]
            if weights.min() < 0 or weights.sum() <= 0:
                raise ValueError("a histogram's weights cannot be negative, or all zero")
        return self

    def _histogram(self) -> tuple[Array, Array]:
        table = np.array(self.histogram)
        if table.shape[1] == 2 and len(table) > 1:
            if len(np.unique(table[:, 0])) < len(table):
                raise ValueError("lists a value twice. Give each once, before its weight")
            return table[:, 0], table[:, 1]
        if min(table.shape) > 1:
            raise ValueError("a histogram is one row or column of weights, or [value, weight] rows")
        return np.arange(table.size), table.ravel()

    def table(self, scene: Picture) -> tuple[Array, Array]:
        """The values that can be drawn, and their probabilities."""
        pixels = scene.samples()
        weights: Array | None = None
        if self.histogram is not None:
            values, weights = self._histogram()
        elif self.count is not None:
            values = np.arange(self.count)
        elif self.shape == "gaussian":
            steps = np.linspace(-5, 5, 4097)
            mean = pixels.mean() if self.mean is None else self.mean
            values = stored_like(mean + (self.sigma or pixels.std()) * steps, pixels)
            weights = np.exp(-0.5 * steps**2)
        elif self.shape == "uniform":
            low, high = float(pixels.min()), float(pixels.max())
            steps_between = _CONTINUUM if pixels.dtype.kind == "f" else int(high - low) + 1
            values = stored_like(np.linspace(low, high, min(steps_between, _CONTINUUM)), pixels)
        else:
            sensor = pixels.dtype in (np.uint8, np.uint16)
            ends = [0, np.iinfo(pixels.dtype).max] if sensor else [pixels.min(), pixels.max()]
            values = np.array(ends[1:] if self.shape == "salt" else ends)
        weights = np.ones(len(values)) if weights is None else weights
        return values, weights / weights.sum()


def _table_as_histogram(value: Any) -> Any:
    is_table = isinstance(value, Mapping) and value.keys() & TableSource.model_fields.keys()
    return {"histogram": value} if is_table else value


class Substitutive(_ValueNoise):
    """g = (1 − b)·f + b·x, with P(b = 1) = p and x drawn from `values` (SONG paper, Eq. 8)."""

    kind: Literal["substitutive"] = "substitutive"
    probability: Fraction | None = None
    """p, the chance that a pixel is replaced."""
    snr: NonNegative | None = None
    """Instead of `probability`: p = 1/(1 + SNR) (Eq. 18)."""
    values: Annotated[
        Distribution,
        BeforeValidator(_table_as_histogram, json_schema_input_type=Distribution | TableSource),
    ] = Distribution()
    """What replaces a pixel."""

    @model_validator(mode="after")
    def _has_one_strength(self) -> Self:
        if (self.probability is None) == (self.snr is None):
            raise ValueError("give either 'snr' or 'probability' (set the other to null)")
        return self

    @property
    def chance(self) -> float:
        return 1 / (1 + self.snr) if self.snr is not None else self.probability or 0.0

    def apply(self, scene: Picture, objects: Array | None, rng: np.random.Generator) -> Array:
        values, chances = self.values.table(scene)
        if (stored := stored_like(values, scene.values)).tolist() == values.tolist():
            values = stored
        # Every pixel gets its draws, so that a higher p only adds to the pixels replaced.
        replaced = rng.random(scene.shape) < self.chance
        if np.ptp(chances) == 0:
            picks = rng.integers(len(values), size=scene.shape)
        else:
            picks = rng.choice(len(values), scene.shape, p=chances)
        return np.where(replaced, values[picks], scene.values)


class AdditiveGaussian(_ValueNoise):
    """g = f + N(0, σ²), rounded and clipped to the scene's type."""

    kind: Literal["gaussian"] = "gaussian"
    sigma: NonNegative
    """σ, in the scene's grey values."""

    def apply(self, scene: Picture, objects: Array | None, rng: np.random.Generator) -> Array:
        return stored_like(scene.values + rng.normal(0, self.sigma, scene.shape), scene.values)


class Clutter(_ValueNoise):
    """Non-overlapping noise: a random texture replaces the background and spares the objects."""

    kind: Literal["clutter"] = "clutter"
    mean: Number | None = None
    """In grey values; by default the objects' mean."""
    sigma: NonNegative | None = None
    """In grey values; by default the objects' standard deviation."""
    grain: Annotated[NonNegative, Field(le=1000)] = 2.0
    """σ of the texture's blur, in pixels; 0 is white."""

    def apply(self, scene: Picture, objects: Array | None, rng: np.random.Generator) -> Array:
        if objects is None:
            raise InputError(
                "clutter must know where the target is. Use a sample scene or a reference "
                "cropped from the scene, or give true_position.",
                key="noise",
            )
        like = scene.values[objects] if objects.any() else scene.samples()
        mean = like.mean() if self.mean is None else self.mean
        sigma = like.std() if self.sigma is None else self.sigma
        texture = mean + sigma * smooth_noise(scene.shape, self.grain, rng)
        return np.where(objects, scene.values, stored_like(texture, scene.values))


class GainChange(_ValueNoise):
    """g = gain·f + offset, rounded and clipped to the scene's type."""

    kind: Literal["gain"] = "gain"
    gain: Span = (1.0, 1.0)
    """A number, or [low, high] to draw it uniformly in each trial."""
    offset: Span = (0.0, 0.0)
    """In grey values; a number or [low, high]."""

    @model_validator(mode="after")
    def _gain_is_positive(self) -> Self:
        if min(self.gain) <= 0:
            raise ValueError("gain must be above 0. Decimal marks must be points")
        return self

    def apply(self, scene: Picture, objects: Array | None, rng: np.random.Generator) -> Array:
        gain, offset = (rng.uniform(min(span), max(span)) for span in (self.gain, self.offset))
        return stored_like(gain * scene.values.astype(float) + offset, scene.values)


_Scale = Annotated[Number, Field(ge=0.1, le=10)]
_Shift = Annotated[Number, Field(ge=-10_000, le=10_000)]
_Blur = Annotated[Number, Field(ge=0, le=100)]


class View(Model):
    """The scene turned and scaled about its centre, shifted, and blurred, by cubic splines.

    Each key is a value, or [low, high] to draw it uniformly in each trial. The true position moves
    with the target's centre. Pixels that come from outside the scene are masked.
    """

    kind: Literal["view"] = "view"
    rotation: Annotated[tuple[Turn, Turn], span_of(Turn)] = (0.0, 0.0)
    """Anticlockwise, as the scene is displayed."""
    scale: Annotated[tuple[_Scale, _Scale], span_of(_Scale)] = (1.0, 1.0)
    """Above 1 the target grows."""
    shift: Annotated[tuple[_Shift, _Shift], span_of(_Shift)] = (0.0, 0.0)
    """In pixels, down and to the right. Each of the two is drawn on its own."""
    blur: Annotated[tuple[_Blur, _Blur], span_of(_Blur)] = (0.0, 0.0)
    """σ of a Gaussian, in pixels."""

    @field_validator("rotation", mode="before")
    @classmethod
    def _has_unit(cls, value: Any) -> Any:
        for number, unit in map(split_number, as_list(value)):
            if not unit and number.is_integer() and number:
                raise ValueError(f"write '{number:g} deg', or '{number:g} rad' if that is meant")
        return value

    def degrade(self, stage: Stage, rng: np.random.Generator) -> Stage:
        spans = self.rotation, self.scale, self.shift, self.shift, self.blur
        angle, scale, down, across, blur = (rng.uniform(min(span), max(span)) for span in spans)
        centre, motion = np.subtract(stage.scene.shape, 1) / 2, np.eye(3)
        cos, sin = scale * np.cos(angle), scale * np.sin(angle)
        motion[:2, :2] = (cos, -sin), (sin, cos)
        motion[:2, 2] = np.add(centre, (down, across)) - motion[:2, :2] @ centre
        scene, objects = moved(stage.scene, motion, blur), stage.objects
        if not scene.mask.any():
            raise InputError("the shift leaves nothing of the scene. Reduce it.", key="noise")
        if objects is not None:
            objects = scene.darkened(moved(Picture(objects.astype(float)), motion, 0).values > 0.5)
        return Stage(scene, objects, motion @ stage.motion)


_Any = Substitutive | AdditiveGaussian | Clutter | GainChange | View
Noise = Annotated[_Any, one_of("kind", _Any)]
