"""Image files at their full depth, as grey values."""

import contextlib
import io
import logging
import re
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, UnidentifiedImageError

from jtc_sim.images.axes import ArrayPages
from jtc_sim.images.choice import Axes, Choice
from jtc_sim.images.formats import FORMATS, Pages, pages_of
from jtc_sim.images.video import VideoPages
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array, Picture, Shape
from jtc_sim.schema.errors import InputError
from jtc_sim.storage.files import opened, readable

_STILLS = (".png", ".tif", ".tiff", ".jpg", ".jpeg", ".bmp", ".pgm", ".ppm", ".pbm", ".npy")
_FITS = (".fits", ".fit", ".fts", ".fz", ".fits.gz")
_ARRAYS = (".mat", ".npz", ".h5", ".hdf5", ".hdf", ".nxs")
_FILMS = (".gif", ".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm")
# Notes and previews often lie beside frames, so a folder's frames are the first kind that it holds.
_KINDS = (_STILLS, _FITS, (".webp",), _ARRAYS, _FILMS)
SUFFIXES = tuple(suffix for kind in _KINDS for suffix in kind)
_LUMINANCE = np.array([0.299, 0.587, 0.114])  # ITU-R BT.601


def _require_image(shape: tuple[int, ...], name: str) -> None:
    if not (len(shape) == 2 or (len(shape) == 3 and shape[2] <= 4)) or min(shape) < 1:
        raise InputError(
            f"{name}: an array of shape {shape} is not an image. "
            "Give (rows, columns), or (rows, columns, 3 or 4) for colour."
        )
    limits.require_image_size(name, shape)


def _as_picture(array: Array, name: str) -> Picture:
    """Grey, grey + alpha, RGB or RGBA values. Masked, clear and non-finite pixels are invalid."""
    if array.dtype.kind not in "biuf":
        raise InputError(f"{name}: an array of {array.dtype} is not an image. Give real numbers.")
    hidden = np.atleast_3d(np.ma.getmask(array)).any(axis=2) if np.ma.is_masked(array) else None
    array = np.asarray(array)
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
    if hidden is not None:
        picture = picture.restricted(np.asarray(~hidden))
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
            f"{name}: damaged, or of a format that is not read{detail}. Save it again as {FORMATS}."
        ) from None
    finally:
        remarks.removeFilter(silence)


class ImageFile:
    """The pages of one image file, in memory or on disk. Only what is asked for is read."""

    def __init__(
        self, source: bytes | Path, name: str | None = None, choice: Choice | None = None
    ) -> None:
        self.name, self._source = readable(name or str(source)), source
        self._choice = choice or Choice()

    @contextlib.contextmanager
    def _pages(self) -> Iterator[Pages]:
        source = self._source
        with contextlib.ExitStack() as closing:
            stream = closing.enter_context(
                opened(source) if isinstance(source, Path) else io.BytesIO(source)
            )
            with _decoding(self.name):
                pages = pages_of(stream, self.name, self._choice, closing)
                if len(pages) == 0:
                    raise ValueError("it has no frames")
            yield pages

    def __len__(self) -> int:
        with self._pages() as pages:
            return len(pages)

    def __iter__(self) -> Iterator[Picture]:
        with self._pages() as pages:
            for page in range(len(pages)):
                yield self._picture(pages, page)

    def each(self, wanted: Iterable[int]) -> Iterator[tuple[Picture | InputError, float | None]]:
        """Some pages in order, or why one cannot be read; and for a video, each one's seconds."""
        with self._pages() as pages:
            for page in wanted:
                try:
                    picture = self._picture(pages, page)
                except InputError as error:
                    yield error, None
                else:
                    yield picture, pages.seconds(page) if isinstance(pages, VideoPages) else None

    def _shape(self, pages: Pages, page: int | None) -> Shape:
        if (page is None and len(pages) != 1) or not 0 <= (page or 0) < len(pages):
            is_colour = isinstance(pages, ArrayPages) and pages.is_one_colour_picture
            raise InputError(
                f"{self.name}: has {len(pages)} page(s). Choose one from 0 to {len(pages) - 1}: "
                "in a config as {file: ..., page: 0}, or with --set scene.page=0."
                + " If its last axis is frames, add axes: pages-last."
                * is_colour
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


def read_image(
    path: str | Path, page: int | None = None, *, name: str | None = None, axes: Axes | None = None
) -> Array:
    """Grey values at the file's own depth; as floats with NaN if any pixel is masked.

    `name` chooses among a file's arrays. `axes` says what a 3-D array holds: `pages-first`,
    `pages-last` or `colour`.
    """
    file = ImageFile(Path(path), choice=Choice(None if name is None else str(name), axes))
    return np.require(file.page(page).with_nan(), requirements="W")


def natural_key(name: str) -> list[Any]:
    """Sorts frame2 before frame10."""
    parts = re.split(r"([0-9]+)", name.lower())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def natural_order(folder: Path) -> list[Path]:
    """The images in a folder."""
    paths = [path for path in folder.iterdir() if not path.name.startswith(".")]
    paths.sort(key=lambda path: natural_key(path.name))
    kinds = ([path for path in paths if path.name.lower().endswith(kind)] for kind in _KINDS)
    return next(filter(None, kinds), [])


class Stack:
    """The frames of a folder, in natural order, or of one file. Each has a distinct name."""

    def __init__(self, path: Path, choice: Choice | None = None) -> None:
        paths = natural_order(path) if path.is_dir() else [path]
        if not paths:
            raise InputError(f"{path}: holds no images ({' '.join(SUFFIXES)}).")
        stems = Counter(file.stem.casefold() for file in paths)
        self._files = [ImageFile(file, choice=choice) for file in paths]
        self.names = [
            readable(file.stem if stems[file.stem.casefold()] == 1 else file.name)
            + (f"-page{page:04d}" if pages > 1 else "")
            for file, pages in zip(paths, map(len, self._files), strict=True)
            for page in range(pages)
        ]

    @property
    def shape(self) -> Shape:
        """Of the first frame."""
        return self._files[0].shape(0)

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[tuple[str, Picture]]:
        pictures = (picture for file in self._files for picture in file)
        return zip(self.names, pictures, strict=True)
