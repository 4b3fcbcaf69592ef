"""Where a config's images come from."""

from collections.abc import Collection
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, ValidationInfo, WrapValidator, model_validator

from jtc_sim.images.choice import Axes
from jtc_sim.images.sample_sets import SAMPLE_SETS
from jtc_sim.images.samples import SAMPLES
from jtc_sim.robust.segmentation import Side
from jtc_sim.schema.arrays import Position, Shape
from jtc_sim.schema.model import AnyCase, Model, Text, nearest
from jtc_sim.schema.quantities import Index, Number, PixelCount, Positive, Whole, whole_if_so

_Label = Annotated[str, Field(coerce_numbers_to_str=True, min_length=1)]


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


def _require_one_source(file: str | None, sample: str | None, known: Collection[str]) -> None:
    if (file is None) == (sample is None):
        raise ValueError("give either a file or a sample")
    if sample is not None and sample not in known:
        raise ValueError(f"'{sample:.60}' is not a sample. {nearest(sample, known)}")


class SceneSource(Framing):
    """Where the scene comes from. A bare path stands for `file`."""

    sample: Annotated[str, AnyCase] | None = None
    """`two-objects`, `letters`, `two-dots`, `photograph` or `thermal`."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        _require_one_source(self.file, self.sample, SAMPLES)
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


class SceneSet(Framing):
    """Scenes for `recognise`. A bare path stands for `file`, which may also be a folder or a
    pattern such as `frames/*.png`. Each page of a file is a scene, unless `page` chooses one."""

    sample: Annotated[str, AnyCase] | None = None
    """`digits`, `digit-page`, `patches` or `pan`. Each brings its references and its truth."""
    label: _Label | None = None
    """What the tables and the truth call it, in place of the file's name."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        _require_one_source(self.file, self.sample, SAMPLE_SETS)
        return self


class ReferenceSet(ReferenceSource):
    """References for `recognise`: a file, folder or pattern, as for the scenes. With a crop and no
    file, it is cut from the first scene."""

    label: _Label | None = None
    """What the tables and the truth call it, in place of the file's name."""


class TruthSource(Model):
    """Where the targets really are. A bare path stands for `file`."""

    shorthand = "file"

    file: Text
    """A table with the headings `scene`, `reference`, `row`, `col` and, for a stack, `page`. A
    pair that it does not list is absent."""
    within: Positive | None = None
    """How many pixels from its place a match may be. By default a quarter of the reference's
    shorter side, or 2 if that is more."""
    extra_rows: Annotated[Literal["refuse", "ignore"], AnyCase] = "refuse"
    """What to do with a row whose scene or reference is not in the study."""
