"""A file's pages: their sizes from the headers alone, and their values at full depth."""

from contextlib import ExitStack
from typing import BinaryIO, Protocol

import numpy as np

from jtc_sim.images.axes import ArrayPages
from jtc_sim.images.choice import Axes, Choice, how_to_set
from jtc_sim.images.fits import GZIP_MAGIC, fits_arrays
from jtc_sim.images.hdf5 import hdf5_arrays
from jtc_sim.images.numpy_files import npy_array, npz_arrays
from jtc_sim.images.pillow import PillowPages
from jtc_sim.images.stored import chosen
from jtc_sim.images.video import VideoPages, is_video
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError

FORMATS = (
    "PNG, TIFF, JPEG, BMP, PGM, GIF, WebP, .npy, .npz, .mat (v6 or later), HDF5, FITS, "
    "or video in MP4, MOV, AVI, MKV or WebM"
)
_HDF5_MAGIC = b"\x89HDF\r\n\x1a\n"
_HDF5_PLACES = (0, 512, 1024, 2048, 4096)  # a block of the user's own may come first
_PREVIEW = "preview"


class Pages(Protocol):
    def __len__(self) -> int: ...

    def shape(self, page: int) -> tuple[int, ...]: ...

    def values(self, page: int) -> Array:
        """Grey, grey + alpha, RGB or RGBA. It may be a masked array."""


def _named_pages(
    stream: BinaryIO, start: bytes, file: str, choice: Choice, closing: ExitStack
) -> Pages | None:
    """For the formats whose arrays have names."""
    axes = choice.axes
    if is_matlab := start.startswith(b"MATLAB"):
        from jtc_sim.images.matlab import mat73_arrays, mat_arrays  # imports scipy.io

        is_hdf5 = start.startswith(_HDF5_MAGIC, 512)
        arrays = (
            mat73_arrays(stream, file, closing)
            if is_hdf5
            else mat_arrays(stream, file, choice.name)
        )
    elif start.startswith(b"PK"):
        arrays = npz_arrays(stream, file)
    elif start.startswith((b"SIMPLE", GZIP_MAGIC)):
        arrays, axes = fits_arrays(stream, file, closing), axes or "pages-first"  # the standard's
    elif any(start.startswith(_HDF5_MAGIC, place) for place in _HDF5_PLACES):
        arrays = hdf5_arrays(stream, file, closing)
    else:
        return None
    usual: Axes = "pages-last" if is_matlab else "pages-first"
    return ArrayPages(chosen(arrays, choice.name, file), axes, usual, file)


def _unnamed_pages(
    stream: BinaryIO, start: bytes, file: str, choice: Choice, closing: ExitStack
) -> Pages:
    if start.startswith((b"II", b"MM")):
        from jtc_sim.images.tiff import TiffPages  # only a TIFF pays for the import

        return TiffPages(stream, file)
    if start.startswith(np.lib.format.MAGIC_PREFIX):
        return ArrayPages(npy_array(stream), choice.axes, "pages-first", file)
    return VideoPages(stream, file, closing) if is_video(start) else PillowPages(stream, file)


def pages_of(stream: BinaryIO, file: str, choice: Choice, closing: ExitStack) -> Pages:
    """By the file's first bytes, whatever its name. What must be closed is left to `closing`."""
    start = stream.read(_HDF5_PLACES[-1] + len(_HDF5_MAGIC))
    stream.seek(0)
    if (pages := _named_pages(stream, start, file, choice, closing)) is not None:
        return pages
    pages = _unnamed_pages(stream, start, file, choice, closing)
    is_radiometric = isinstance(pages, PillowPages) and pages.is_radiometric
    if is_radiometric and choice.name != _PREVIEW:
        raise InputError(
            f"{file}: is a FLIR radiometric JPEG, whose picture is only a false-colour preview. "
            "Extract the temperatures with `pip install flyr` and, in Python, "
            f'numpy.save("frame.npy", flyr.unpack("{file}").kelvin). '
            f"Or ask for the preview: {how_to_set('name', _PREVIEW)}."
        )
    if choice.name is not None and not is_radiometric:
        raise InputError(f"{file}: has no named arrays. Leave out the name {choice.name!r:.80}.")
    return pages
