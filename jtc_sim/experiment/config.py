"""The config file's model."""

import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import (
    BeforeValidator,
    Field,
    ValidationInfo,
    WrapValidator,
    field_validator,
    model_validator,
)

from jtc_sim.correlation.detections import Search
from jtc_sim.correlation.levels import Levels
from jtc_sim.correlation.methods import Method, Song
from jtc_sim.images.choice import Axes
from jtc_sim.images.noise import Noise
from jtc_sim.images.samples import SAMPLES
from jtc_sim.optics import Compute, JointTransformCorrelator
from jtc_sim.robust.segmentation import Side
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Position, Shape
from jtc_sim.schema.model import AnyCase, Model, Text, nearest, one_or_many
from jtc_sim.schema.quantities import (
    Coordinate,
    Index,
    Number,
    PixelCount,
    Positive,
    Whole,
    whole_if_so,
)

FORMAT = 1


class ImageSource(Model):
    """One image in a file. A bare path stands for `file`."""

    shorthand = "file"

    file: Text | None = None
    """An image, relative to the config file."""
    page: Index | None = None
    """The page of a multi-page file, or the frame of a video, from 0."""
    name: Annotated[str, Field(coerce_numbers_to_str=True)] | None = None
    """The array, in a .mat, .npz, HDF5 or FITS file that holds several."""
    axes: Annotated[Axes, AnyCase] | None = None
    """What a 3-D array holds, where its shape leaves doubt."""

    @model_validator(mode="after")
    def _chooses_within_a_file(self) -> Self:
        if self.file is None and (self.name is not None or self.axes is not None):
            raise ValueError("'name' and 'axes' choose within a file. Add 'file'")
        return self


class Crop(Model):
    """A box in pixels; `row` and `col` are its top-left corner, from 0."""

    row: Index
    col: Index
    height: PixelCount
    width: PixelCount


_Bin = Annotated[Whole, Field(ge=1, le=1000)]


class Framing(ImageSource):
    crop: Crop | None = None
    """The part that is searched. The config's other positions still count the file's pixels."""
    bin: _Bin = 1
    """The side of the blocks of pixels that are averaged into one, after the crop."""

    @property
    def corner(self) -> Shape:
        return (self.crop.row, self.crop.col) if self.crop else (0, 0)

    def from_file(self, position: Position) -> Position:
        """A placement in the file's pixels, in those of the scene as it is searched."""
        row, col = (
            whole_if_so((at - start) / self.bin)
            for at, start in zip(position, self.corner, strict=True)
        )
        return row, col

    def in_file(self, position: Position) -> Position:
        return self.corner[0] + self.bin * position[0], self.corner[1] + self.bin * position[1]


class SceneSource(Framing):
    """Where the scene comes from. A bare path stands for `file`."""

    sample: Annotated[str, AnyCase] | None = None
    """`two-objects`, `letters`, `two-dots`, `photograph` or `thermal`."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.file is None) == (self.sample is None):
            raise ValueError("give either a file or a sample")
        if self.sample is not None and self.sample not in SAMPLES:
            raise ValueError(
                f"'{self.sample:.60}' is not a sample. {nearest(self.sample, SAMPLES)}"
            )
        return self


class Segment(Model):
    """Takes the reference's mask from segmenting its whole frame. With no crop, the reference is
    the largest region's box."""

    k: Positive = 6.0
    """How many standard deviations from the background an anomaly is."""
    groups: Annotated[Whole, Field(ge=1, le=64)] = 3
    """Gaussians in the background's model."""
    outliers: Annotated[Side, AnyCase] = "high"
    """The side on which outliers are left out of the fit; a cold target needs `both`."""
    flatten: bool = True
    """Take out vignetting and other smooth shading first."""


def _switch(value: Any) -> Any:
    return {} if value is True else None if value is False else value


def _path_or_keys(value: Any, _: Any, info: ValidationInfo) -> str | ImageSource:
    """A bare path stays text, which is how stored sweeps have it in their fingerprints."""
    source = ImageSource.model_validate(value, context=info.context)
    if source.file is None:
        raise ValueError("'file' is missing. Add it")
    return source.file if source == ImageSource(file=source.file) else source


class ReferenceSource(ImageSource):
    """What is looked for. A bare path stands for `file`. A sample scene brings its own."""

    sample: Annotated[Literal["thermal"], AnyCase] | None = None
    """In place of a file, the earlier frame that belongs to the `thermal` sample."""
    crop: Crop | None = None
    """Of the file if there is one, else of the scene before noise."""
    bin: _Bin | None = None
    """By default the scene's, so that both keep one scale."""
    background: Number | None = None
    """Pixels of this value take no part."""
    mask: Annotated[Text | ImageSource, WrapValidator(_path_or_keys)] | None = None
    """An image, of the reference's size or its frame's, that is 0 where pixels take no part."""
    segment: Annotated[
        Segment | None, BeforeValidator(_switch, json_schema_input_type=Segment | bool | None)
    ] = None
    """`true`, or keys: mask the reference by robust segmentation."""

    @property
    def mask_source(self) -> ImageSource:
        return self.mask if isinstance(self.mask, ImageSource) else ImageSource(file=self.mask)

    @classmethod
    def expand(cls, written: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if written.get("file") is not None and written.get("sample") is not None:
            raise ValueError("give either a file or a sample")
        return written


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

    @field_validator("format")
    @classmethod
    def _is_known(cls, version: int) -> int:
        if version != FORMAT:
            raise ValueError(
                f"this jtc-sim reads format {FORMAT}. Upgrade it to read format {version}"
            )
        return version
