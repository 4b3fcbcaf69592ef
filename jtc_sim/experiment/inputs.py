"""The config's scene and reference, read, cropped and masked."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jtc_sim import robust
from jtc_sim.correlation.levels import Levels
from jtc_sim.correlation.scales import compare_scales
from jtc_sim.experiment.config import Config
from jtc_sim.experiment.sources import (
    Crop,
    Framing,
    ImageSource,
    ReferenceSource,
    SceneSource,
    Segment,
)
from jtc_sim.images.choice import Choice
from jtc_sim.images.reading import ImageFile
from jtc_sim.images.resampling import binned, without
from jtc_sim.images.samples import SAMPLES, Sample
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array, Picture, Position, Shape, size_text
from jtc_sim.schema.errors import InputError
from jtc_sim.storage.files import Files

_SMALLEST_BLANK = 10  # pixels; a smaller reference may well be of one value
_SMALLEST_REGION = 4  # pixels; segmentation that finds fewer has found a hot pixel

ImageShapes = dict[tuple[str | None, int | None, Choice], Shape]
"""By file, page and array."""


@dataclass(frozen=True)
class Inputs:
    """`position` is the target's true placement, if known; `objects` what clutter must spare.

    All are in the pixels of the scene as it is searched.
    """

    scene: Picture
    reference: Picture
    reference_frame: Picture
    position: Position | None = None
    objects: Array | None = None
    levels: Levels | None = None
    is_absent: bool = False

    @cached_property
    def scale_warnings(self) -> list[str]:
        return compare_scales(self.scene, self.reference)


@contextlib.contextmanager
def _under(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(str(error).replace("--set scene.", f"--set {key}."), key=key) from None


def choice_of(source: ImageSource) -> Choice:
    return Choice(source.name, source.axes)


def _stated_shape(files: Files, key: str, source: ImageSource) -> Shape:
    file = str(source.file)
    with _under(key):
        return ImageFile(files.source(file), file, choice_of(source)).shape(source.page)


def _read(files: Files, key: str, source: ImageSource) -> Picture:
    file = str(source.file)
    if file not in files.held:  # its header can refuse a file before the rest is read
        _stated_shape(files, key, source)
    with _under(key):
        data = files.read(file, limits.IMAGE_BYTES)
        return ImageFile(data, file, choice_of(source)).page(source.page)


def _require_inside(crop: Crop, shape: Shape, key: str = "reference.crop") -> None:
    if crop.row + crop.height > shape[0] or crop.col + crop.width > shape[1]:
        raise InputError(
            f"rows {crop.row} to {crop.row + crop.height - 1} and columns "
            f"{crop.col} to {crop.col + crop.width - 1} reach outside the "
            f"{size_text(shape)} image. Move or shrink the crop.",
            key=key,
        )


def hold_images(config: Config, files: Files, known: ImageShapes) -> None:
    """Check the config against its images' headers, and hold the files without decoding them."""
    scene, reference = config.scene, config.reference
    sources = {"scene": scene, "reference": reference, "reference.mask": reference.mask_source}
    for key, source in sources.items():
        image = source.file, source.page, choice_of(source)
        if source.file is not None and image not in known:
            known[image] = _stated_shape(files, key, source)
            with _under(key):
                files.read(source.file, limits.IMAGE_BYTES)
    if scene.crop is not None and scene.file is not None:
        _require_inside(scene.crop, known[scene.file, scene.page, choice_of(scene)], "scene.crop")
    frame = reference if reference.file or reference.sample else scene
    if reference.crop is not None and frame.file is not None:
        _require_inside(reference.crop, known[frame.file, frame.page, choice_of(frame)])


def stated_shapes(config: Config, files: Files) -> tuple[Shape, Shape] | None:
    """Of scene and reference, if the config and the files' headers are enough to tell."""
    scene, source = config.scene, config.reference
    if scene.file is None:
        return None
    whole = _stated_shape(files, "scene", scene)
    if source.crop is not None:
        size = source.crop.height, source.crop.width
    elif source.file is not None and source.segment is None:
        size = _stated_shape(files, "reference", source)
    else:
        return None
    part = (scene.crop.height, scene.crop.width) if scene.crop else whole
    if np.greater(part, whole).any():
        return None
    shapes = _binned_shape(part, scene.bin), _binned_shape(size, source.bin or scene.bin)
    return shapes if np.all(shapes) else None


def _binned_shape(shape: Shape, size: int) -> Shape:
    return shape[0] // size, shape[1] // size


def _binned(picture: Picture, size: int, key: str) -> Picture:
    if size > min(picture.shape):
        raise InputError(
            f"blocks of {size} leave nothing of {size_text(picture.shape)} pixels. Lower it.",
            key=key,
        )
    return binned(picture, size)


def _cropped(picture: Picture, crop: Crop | None, key: str) -> Picture:
    if crop is None:
        return picture
    _require_inside(crop, picture.shape, key)
    return picture.region(crop.row, crop.col, (crop.height, crop.width))


def as_searched(whole: Picture, source: Framing) -> Picture:
    return _binned(_cropped(whole, source.crop, "scene.crop"), source.bin, "scene.bin")


def _segmented(frame: Picture, settings: Segment, crop: Crop | None) -> tuple[Picture, Crop]:
    found = robust.segment(frame.with_nan(), **dict(settings))
    regions = found.regions(_SMALLEST_REGION)
    if not regions:
        raise InputError(
            f"nothing of {_SMALLEST_REGION} or more pixels stands out from the "
            "background, saturated pixels apart. Lower k, set outliers to both for a cold target, "
            "or give a mask file.",
            key="reference.segment",
        )
    if crop is not None:
        return frame.restricted(found.mask), crop
    largest = regions[0]
    box = Crop(row=largest.row, col=largest.col, height=largest.height, width=largest.width)
    return frame.restricted(found.labels() == largest.label), box


def _cut(frame: Picture, source: ReferenceSource, files: Files) -> tuple[Picture, Shape]:
    """The masked reference, and its corner in its frame."""
    crop, mask = source.crop, None
    if source.segment is not None:
        frame, crop = _segmented(frame, source.segment, crop)
    if source.mask is not None:
        picture = _read(files, "reference.mask", source.mask_source)
        mask = picture.darkened(picture.values != 0)
        if picture.shape == frame.shape:
            frame, mask = frame.restricted(mask), None
    corner = (crop.row, crop.col) if crop else (0, 0)
    frame = _cropped(frame, crop, "reference.crop")
    if mask is not None:
        if mask.shape != frame.shape:
            raise InputError(
                f"{source.mask_source.file} is {size_text(mask.shape)} pixels, "
                f"but the reference is {size_text(frame.shape)}. Give a mask of that size.",
                key="reference.mask",
            )
        frame = frame.restricted(mask)
    if source.background is not None:
        frame = frame.restricted(frame.values != source.background)
    return frame, corner


def require_comparable(scene: Picture, reference: Picture, name: str) -> None:
    if np.greater(reference.shape, scene.shape).any():
        raise InputError(
            f"{name} is {size_text(reference.shape)} pixels, larger than the "
            f"{size_text(scene.shape)} scene. Crop it, or check that the two are not swapped.",
            key="reference",
        )
    if not scene.mask.any():
        raise InputError(
            "is blank: every pixel is transparent or NaN. Choose another image.", key="scene"
        )


def require_detail(reference: Picture, name: str) -> None:
    pixels = reference.samples()
    if pixels.size == 0:
        raise InputError(
            f"{name} is blank: every pixel is masked. Check its background, mask or transparency.",
            key="reference",
        )
    is_flat = pixels.size >= _SMALLEST_BLANK and pixels.min() == pixels.max()
    if is_flat and reference.mask.all():
        raise InputError(
            f"{name} is blank: every pixel is {pixels[0]:g}. Choose a reference with detail.",
            key="reference",
        )


def load_reference(source: ReferenceSource, files: Files, size: int) -> tuple[Picture, Picture]:
    """One from a file, and its whole frame, in blocks of `size` unless it has its own."""
    frame, size = _read(files, "reference", source), source.bin or size
    return _binned(_cut(frame, source, files)[0], size, "scene.bin"), binned(frame, size)


def _on_scene_blocks(
    reference: Picture, position: Shape, scene: SceneSource
) -> tuple[Picture, Shape]:
    """Without the first rows and columns, if then its blocks are the scene's."""
    down, across = (np.subtract(scene.corner, position) % scene.bin).tolist()
    return reference.region(down, across, reference.shape), (
        position[0] + down,
        position[1] + across,
    )


def _own_reference(
    config: Config, files: Files, whole: Picture, sample: Sample | None
) -> tuple[Picture, Picture | None, Shape | None]:
    """One that is in no file; its frame, if that is not the scene; and its place in the scene."""
    source, scene = config.reference, config.scene
    if source.sample is not None:
        earlier = sample if source.sample == scene.sample else SAMPLES[source.sample]()
        assert earlier is not None and earlier.reference_frame is not None
        reference, corner = _cut(frame := Picture(earlier.reference_frame), source, files)
        moved = corner[0] + earlier.motion[0], corner[1] + earlier.motion[1]
        return reference, frame, moved if earlier is sample else None
    if source.crop is not None:
        reference, corner = _cut(whole, source, files)
        return reference, None, corner
    if source.segment is not None:
        reference, corner = _cut(_cropped(whole, scene.crop, "scene.crop"), source, files)
        return reference, None, (corner[0] + scene.corner[0], corner[1] + scene.corner[1])
    if sample is None:
        raise InputError(
            "is missing. Give an image (--reference FILE), or a crop of the scene: "
            "reference: {crop: {row: 0, col: 0, height: 32, width: 32}}.",
            key="reference",
        )
    own_frame = None if sample.reference_frame is None else Picture(sample.reference_frame)
    return _cut(sample.reference, source, files)[0], own_frame, sample.position


def _footprint(scene: Picture, reference: Picture, position: Position) -> Array:
    """The scene's pixels under the reference's."""
    rows, cols = (np.nonzero(reference.mask) + np.rint(position)[:, None]).astype(int)
    inside = (rows >= 0) & (rows < scene.shape[0]) & (cols >= 0) & (cols < scene.shape[1])
    covered = np.zeros(scene.shape, bool)
    covered[rows[inside], cols[inside]] = True
    return covered


def _without_target(inputs: Inputs) -> Inputs:
    if inputs.position is None:
        raise InputError(
            "absent must know where the target is. Give true_position, or a reference that is "
            "cropped from the scene.",
            key="target",
        )
    target = _footprint(inputs.scene, inputs.reference, inputs.position)
    if target.all():
        raise InputError("absent would leave nothing of the scene. Use a larger one.", key="target")
    spared = None if inputs.objects is None else inputs.objects & ~target
    scene = without(inputs.scene, target)
    return replace(inputs, scene=scene, position=None, objects=spared, is_absent=True)


def load_inputs(config: Config, files: Files) -> Inputs:
    source, framing = config.reference, config.scene
    sample = SAMPLES[framing.sample]() if framing.sample else None
    whole = Picture(sample.scene) if sample is not None else _read(files, "scene", framing)
    scene, place = as_searched(whole, framing), None
    if source.file is not None:
        reference, frame = load_reference(source, files, framing.bin)
    else:
        reference, own_frame, place = _own_reference(config, files, whole, sample)
        if place is not None:
            reference, place = _on_scene_blocks(reference, place, framing)
        reference = _binned(reference, source.bin or framing.bin, "scene.bin")
        frame = scene if own_frame is None else binned(own_frame, source.bin or framing.bin)
    require_comparable(scene, reference, source.file or "it")
    require_detail(reference, source.file or "it")
    given = config.true_position or place
    position = given and framing.from_file(given)
    objects = None if position is None else _footprint(scene, reference, position)
    is_cropped_out = framing.crop is not None and objects is not None and not objects.any()
    if sample is not None and sample.objects is not None:
        objects = as_searched(Picture(sample.objects.astype(np.float32)), framing).values > 0
    levels = None if sample is None else Levels.model_validate(sample.levels)
    if is_cropped_out:
        return Inputs(scene, reference, frame, None, objects, levels, is_absent=True)
    inputs = Inputs(scene, reference, frame, position, objects, levels)
    return _without_target(inputs) if config.target == "absent" else inputs
