"""Image files at their full depth, as grey values."""

import contextlib
import io
import logging
import re
import warnings
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from jtc_sim.images.formats import Pages, pages_of
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array, Picture, Shape
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.files import opened

SUFFIXES = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pbm", ".npy")
_LUMINANCE = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601


def _require_image(shape: tuple[int, ...], name: str) -> None:
    if not (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)) or min(shape) < 1:
        raise InputError(
            f"{name}: an array of shape {shape} is not an image. "
            "Give (rows, columns), or (rows, columns, 3 or 4) for colour."
        )
    limits.require_image_size(name, shape)


def _as_picture(array: Array, name: str) -> Picture:
    """Grey, grey + alpha, RGB or RGBA values. Transparent and non-finite pixels are invalid."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name}: an array of {array.dtype} is not an image. Give real numbers.")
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
    remarks = logging.getLogger("tifffile")  # what matters among them is raised as an error
    remarks.addFilter(silence := lambda _: False)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Pillow's remarks on metadata and size
            yield
    except (InputError, MemoryError):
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
    finally:
        remarks.removeFilter(silence)


class ImageFile:
    """The pages of one image file, in memory or on disk. Only what is asked for is read."""

    def __init__(self, source: bytes | Path, name: str | None = None) -> None:
        self.name, self._source = name or str(source), source

    @contextlib.contextmanager
    def _pages(self) -> Iterator[Pages]:
        source = self._source
        with opened(source) if isinstance(source, Path) else io.BytesIO(source) as stream:
            with _decoding(self.name):
                pages = pages_of(stream, self.name)
            yield pages

    def __len__(self) -> int:
        with self._pages() as pages:
            return len(pages)

    def __iter__(self) -> Iterator[Picture]:
        with self._pages() as pages:
            for page in range(len(pages)):
                yield self._picture(pages, page)

    def _shape(self, pages: Pages, page: int | None) -> Shape:
        if (page is None and len(pages) != 1) or not 0 <= (page or 0) < len(pages):
            raise InputError(
                f"{self.name}: has {len(pages)} page(s). Choose one from 0 to {len(pages) - 1}: "
                "in a config as {file: ..., page: 0}, or with --set scene.page=0."
            )
        with _decoding(self.name):
            shape = pages.shape(page or 0)
        _require_image(shape, self.name)
        return shape[0], shape[1]

    def _picture(self, pages: Pages, page: int | None) -> Picture:
        self._shape(pages, page)
        with _decoding(self.name):
            values = pages.values(page or 0)
        return _as_picture(values, self.name)

    def shape(self, page: int | None = None) -> Shape:
        """From the header alone. A page past the size limit is refused."""
        with self._pages() as pages:
            return self._shape(pages, page)

    def page(self, page: int | None = None) -> Picture:
        """One page, counted from 0. It may be left out only if there is no other."""
        with self._pages() as pages:
            return self._picture(pages, page)


def read_image(path: str | Path, page: int | None = None) -> Array:
    """Grey values at the file's own depth; as floats with NaN if any pixel is transparent."""
    return np.require(ImageFile(Path(path)).page(page).with_nan(), requirements="W")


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
        self._files = [(file, len(ImageFile(file))) for file in paths]
        self.names = [
            (file.stem if stems[file.stem.casefold()] == 1 else file.name)
            + (f"-page{page:04d}" if pages > 1 else "")
            for file, pages in self._files
            for page in range(pages)
        ]

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[tuple[str, Picture]]:
        pictures = (picture for file, _ in self._files for picture in ImageFile(file))
        return zip(self.names, pictures, strict=True)
