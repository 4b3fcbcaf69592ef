"""Image files at their full depth, as grey values."""

import contextlib
import io
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array, Picture
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.files import read_bytes

SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pbm", ".npy")
_FORMATS = ("PNG", "TIFF", "JPEG", "BMP", "PPM")
_LUMINANCE = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601
_NPY_MAGIC = b"\x93NUMPY"


def as_picture(array: Array, name: str) -> Picture:
    """Grey, grey + alpha, RGB or RGBA values. Transparent and non-finite pixels are invalid."""
    is_image = array.ndim == 2 or (array.ndim == 3 and array.shape[2] <= 4)
    if not is_image or array.size == 0 or array.dtype.kind not in "biuf":
        raise InputError(
            f"{name}: an array of shape {array.shape} and type {array.dtype} is not an image. "
            "Give real numbers as (rows, columns), or (rows, columns, 3 or 4) for colour."
        )
    limits.require_image_size(name, array.shape)
    dtype = {"b1": np.uint8, "f2": np.float32}.get(array.dtype.str[1:])
    array = array.astype(dtype or array.dtype.newbyteorder("="), copy=False)
    opaque = None
    if array.ndim == 3:
        if array.shape[2] in (2, 4):
            array, opaque = array[..., :-1], array[..., -1] > 0
        if (array == array[..., :1]).all():
            array = array[..., 0]
        else:
            grey = np.einsum("rcb,b->rc", array, _LUMINANCE)
            array = (grey if array.dtype.kind == "f" else np.rint(grey)).astype(array.dtype)
    picture = Picture(array)
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        picture = Picture(np.where(finite, array, 0), finite)
    return picture if opaque is None else picture.restricted(opaque)


@contextlib.contextmanager
def _decoding(name: str) -> Iterator[None]:
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's remarks on metadata and size
            yield
    except InputError:
        raise
    except Image.DecompressionBombError:
        raise InputError(
            f"{name}: past the limit of {limits.IMAGE_PIXELS // 10**6} megapixels. "
            "Crop the image or scale it down."
        ) from None
    except Exception as error:  # decoders raise many types for a damaged file
        detail = "" if isinstance(error, UnidentifiedImageError) else f" ({error})"
        raise InputError(
            f"{name}: damaged, or not a PNG, TIFF, JPEG, BMP, PGM or .npy image{detail}. "
            "Save it again in one of those formats."
        ) from None


def _open(data: bytes) -> Any:
    return Image.open(io.BytesIO(data), formats=_FORMATS)


def _pages(image: Any) -> list[int]:
    """Frames that are pictures in their own right: no phone previews or TIFF thumbnails."""
    if image.format != "TIFF":
        return [0]
    pages = []
    for frame in range(image.n_frames):
        image.seek(frame)
        if not image.tag_v2.get(254, 0) & 1:  # NewSubfileType: a reduced copy
            pages.append(frame)
    return pages or [0]


def _raw_mode(tile: Any) -> str:
    return str(tile.args if isinstance(tile.args, str) else tile.args[0])


def _low_bytes(data: bytes, frame: int) -> Array:
    """Pillow keeps only the high byte of 16-bit colour; the opposite byte order gives the low."""
    image = _open(data)
    image.seek(frame)
    mode = _raw_mode(image.tile[0])
    mode = mode[:-1] + ("L" if mode.endswith("B") else "B")
    image.tile = [
        tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
        for tile in image.tile
    ]
    return np.asarray(ImageOps.exif_transpose(image))


def _decode(image: Any, data: bytes, frame: int, name: str) -> Array:
    image.seek(frame)
    limits.require_image_size(name, image.size[::-1])
    tile = image.tile[0]
    raw_mode = _raw_mode(tile)
    stated_maximum = tile.args[-1] if tile.codec_name.startswith("ppm") else None
    tiff_bits = max(image.tag_v2.get(258, (1,))) if image.format == "TIFF" else 0
    deep = bool(re.search(r";16[BLN]$", raw_mode)) or tiff_bits > 8
    deep |= isinstance(stated_maximum, int) and stated_maximum > 255
    if deep and len(image.getbands()) > 1:
        if not re.fullmatch(r"RGB[AX]?;16[BLN]", raw_mode):
            raise InputError(
                f"{name}: this kind of 16-bit colour or alpha could be read at 8 bits only. "
                "Save it as 16-bit grey, or as a 16-bit RGB(A) PNG."
            )
        high = np.asarray(ImageOps.exif_transpose(image)).astype(np.uint16)
        return np.asarray(high << 8 | _low_bytes(data, frame))
    sample_format = image.tag_v2.get(339, (1,))[0] if image.format == "TIFF" else 1
    transparent = image.info.get("transparency")
    image = ImageOps.exif_transpose(image)
    if image.mode == "1" and transparent is None:
        image = image.convert("L")
    if image.mode not in ("L", "LA", "RGB", "RGBA", "F") and not image.mode.startswith("I"):
        image = image.convert("RGBA")
    elif transparent is not None:
        values = np.atleast_3d(np.asarray(image))
        return np.dstack([values, (values != transparent).any(axis=2)])
    values = np.asarray(image)
    if image.mode == "I" and tiff_bits == 32 and sample_format == 1:
        return values.view(np.uint32)  # Pillow's only 32-bit integer mode is signed
    if image.mode == "L" and sample_format == 2:
        return values.view(np.int8)
    if image.mode == "I" and tiff_bits <= 16:
        values = values.astype(np.int16 if sample_format == 2 else np.uint16)
    if isinstance(stated_maximum, int):  # Pillow stretches a PGM to its type's full range
        return np.asarray(
            np.rint(values * (stated_maximum / np.iinfo(values.dtype).max)), values.dtype
        )
    return values


def _npy_pages(data: bytes) -> Array:
    """A .npy file as a stack. The header is checked before its shape is allocated."""
    stream = io.BytesIO(data)
    first_version = np.lib.format.read_magic(stream) == (1, 0)
    read = (
        np.lib.format.read_array_header_1_0
        if first_version
        else np.lib.format.read_array_header_2_0
    )
    shape, fortran, dtype = read(stream)
    array = np.frombuffer(data, dtype, offset=stream.tell())
    array = array.reshape(shape, order="F" if fortran else "C")
    return array if array.ndim == 3 and array.shape[2] > 4 else array[None]


class ImageFile:
    """The pages of one image file, decoded one at a time."""

    def __init__(self, data: bytes, name: str) -> None:
        self.name, self._data = name, data
        with _decoding(name):
            self._stack = _npy_pages(data) if data.startswith(_NPY_MAGIC) else None
            self._frames = _pages(_open(data)) if self._stack is None else range(len(self._stack))

    @classmethod
    def at(cls, path: str | Path) -> "ImageFile":
        return cls(read_bytes(Path(path), limits.IMAGE_BYTES), str(path))

    def __len__(self) -> int:
        return len(self._frames)

    def __iter__(self) -> Iterator[Picture]:
        return (self.page(page) for page in range(len(self)))

    def page(self, page: int | None = None) -> Picture:
        """One page, counted from 0. It may be left out only if there is no other."""
        if (page is None and len(self) != 1) or (page or 0) >= len(self):
            raise InputError(
                f"{self.name}: has {len(self)} page(s). Choose one from 0 to {len(self) - 1}: "
                "in a config as {file: ..., page: 0}, or with --set scene.page=0."
            )
        with _decoding(self.name):
            if self._stack is not None:
                return as_picture(self._stack[page or 0], self.name)
            # A decoded page has no tiles left to inspect, so each read opens the file afresh.
            values = _decode(_open(self._data), self._data, self._frames[page or 0], self.name)
            return as_picture(values, self.name)


def read_image(path: str | Path, page: int | None = None) -> Array:
    """Grey values at the file's own depth; as floats with NaN if any pixel is transparent."""
    return ImageFile.at(path).page(page).with_nan()


def natural_order(folder: Path) -> list[Path]:
    """The images in a folder, with frame2 before frame10."""

    def key(path: Path) -> list[Any]:
        parts = re.split(r"([0-9]+)", path.name.lower())
        return [int(part) if index % 2 else part for index, part in enumerate(parts)]

    paths = [path for path in folder.iterdir() if path.suffix.lower() in SUFFIXES]
    return sorted((path for path in paths if not path.name.startswith(".")), key=key)


class Stack:
    """The frames of a folder, in natural order, or of one file. Each has a distinct name."""

    def __init__(self, path: Path) -> None:
        paths = natural_order(path) if path.is_dir() else [path]
        if not paths:
            raise InputError(f"{path}: holds no images ({' '.join(SUFFIXES)}).")
        stems = Counter(file.stem.casefold() for file in paths)
        self._files = [(file, len(ImageFile.at(file))) for file in paths]
        self.names = [
            (file.stem if stems[file.stem.casefold()] == 1 else file.name)
            + (f"-page{page:04d}" if pages > 1 else "")
            for file, pages in self._files
            for page in range(pages)
        ]

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[tuple[str, Picture]]:
        pictures = (picture for file, _ in self._files for picture in ImageFile.at(file))
        return zip(self.names, pictures, strict=True)
