"""A file's pages: their sizes from the headers alone, and their values at full depth."""

import io
from math import prod
from typing import Any, BinaryIO, Protocol

import numpy as np
from PIL import ExifTags, Image

from jtc_sim.images.orientation import upright, upright_shape
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError


class Pages(Protocol):
    def __len__(self) -> int: ...

    def shape(self, page: int) -> tuple[int, ...]: ...

    def values(self, page: int) -> Array:
        """Grey, grey + alpha, RGB or RGBA."""


class PillowPage:
    """A PNG, JPEG, BMP or PGM. A further frame, such as a phone's preview, is no page."""

    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name
        self._open()  # refuses what is no image

    def _open(self) -> Any:
        return Image.open(self._stream, formats=("PNG", "JPEG", "BMP", "PPM"))

    def __len__(self) -> int:
        return 1

    def shape(self, page: int) -> tuple[int, ...]:
        image = self._open()
        exif = Image.Image.getexif(image)  # PNG's own getexif would decode the picture
        return upright_shape(image.size[::-1], exif.get(ExifTags.Base.Orientation))

    def values(self, page: int) -> Array:
        image = self._open()
        return upright(self._stored(image), image.getexif().get(ExifTags.Base.Orientation))

    def _stored(self, image: Any) -> Array:
        tile = image.tile[0]
        has_bands = len(image.getbands()) > 1
        if image.format == "PNG" and has_bands and ";16" in tile.args:  # Pillow keeps 8 bits
            from imagecodecs import png_decode

            self._stream.seek(0)
            return np.asarray(png_decode(self._stream.read()))
        maximum = tile.args[-1] if tile.codec_name.startswith("ppm") else None
        if has_bands and isinstance(maximum, int) and maximum > 255:
            raise InputError(
                f"{self._name}: a 16-bit colour PPM could be read at 8 bits only. "
                "Save it as a 16-bit PNG or TIFF."
            )
        transparent = image.info.get("transparency")
        if image.mode == "1" and transparent is None:
            image = image.convert("L")
        if image.mode not in ("L", "LA", "RGB", "RGBA", "F") and not image.mode.startswith("I"):
            image = image.convert("RGBA")
        elif transparent is not None:
            values = np.atleast_3d(np.asarray(image))
            return np.dstack([values, (values != transparent).any(axis=2)])
        values = np.asarray(image, np.uint16 if image.mode == "I" else None)
        if isinstance(maximum, int):  # Pillow stretches a PGM to its type's full range
            return np.asarray(
                np.rint(values * (maximum / np.iinfo(values.dtype).max)), values.dtype
            )
        return values


class NpyPages:
    """Three axes are a stack, unless the last is short enough to be colour."""

    def __init__(self, stream: BinaryIO) -> None:
        npy = np.lib.format
        is_first = npy.read_magic(stream) == (1, 0)
        read_header = npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0
        shape, self._is_fortran, self._dtype = read_header(stream)
        self._stream, self._start = stream, stream.tell()
        self._shape = shape if len(shape) == 3 and shape[2] > 4 else (1, *shape)

    def __len__(self) -> int:
        return self._shape[0]

    def shape(self, page: int) -> tuple[int, ...]:
        return self._shape[1:]

    def values(self, page: int) -> Array:
        if self._dtype.hasobject:
            raise ValueError("it holds Python objects")
        if isinstance(self._stream, io.BytesIO):
            flat = np.frombuffer(
                self._stream.getvalue(), self._dtype, prod(self._shape), self._start
            )
        else:
            flat = np.memmap(self._stream, self._dtype, "r", self._start, prod(self._shape))
        return np.array(flat.reshape(self._shape, order="F" if self._is_fortran else "C")[page])


def pages_of(stream: BinaryIO, name: str) -> Pages:
    """By the file's first bytes, whatever its name."""
    start = stream.read(8)
    stream.seek(0)
    if start.startswith((b"II", b"MM")):
        from jtc_sim.images.tiff import TiffPages  # only a TIFF pays for the import

        return TiffPages(stream, name)
    is_npy = start.startswith(np.lib.format.MAGIC_PREFIX)
    return NpyPages(stream) if is_npy else PillowPage(stream, name)
