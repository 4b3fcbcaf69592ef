"""A file's pages: their sizes from the headers alone, and their values at full depth."""

import io
import re
from math import prod
from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image, ImageOps

from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError

_FORMATS = ("PNG", "TIFF", "JPEG", "BMP", "PPM")
_QUARTER_TURNS = (5, 6, 7, 8)  # the EXIF orientations that swap rows and columns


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


class PillowPages:
    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name
        self._image = self._open()
        self._frames = _pages(self._image)

    def _open(self) -> Any:
        return Image.open(self._stream, formats=_FORMATS)

    def __len__(self) -> int:
        return len(self._frames)

    def shape(self, page: int) -> tuple[int, ...]:
        image = self._image
        image.seek(self._frames[page])
        # PNG's own getexif decodes the picture, and a TIFF's size is already upright.
        orientation = Image.Image.getexif(image).get(ExifTags.Base.Orientation)
        is_turned = image.format != "TIFF" and orientation in _QUARTER_TURNS
        return tuple(image.size if is_turned else image.size[::-1])

    def _low_bytes(self, page: int) -> Array:
        """Pillow keeps the high byte of 16-bit colour; the opposite byte order gives the low."""
        image = self._open()
        image.seek(self._frames[page])
        mode = _raw_mode(image.tile[0])
        mode = mode[:-1] + ("L" if mode.endswith("B") else "B")
        image.tile = [
            tile._replace(args=mode if isinstance(tile.args, str) else (mode, *tile.args[1:]))
            for tile in image.tile
        ]
        return np.asarray(ImageOps.exif_transpose(image))

    def values(self, page: int) -> Array:
        """Once for each page: a decoded one has no tiles left to inspect."""
        image = self._image
        image.seek(self._frames[page])
        tile = image.tile[0]
        raw_mode = _raw_mode(tile)
        stated_maximum = tile.args[-1] if tile.codec_name.startswith("ppm") else None
        tiff_bits = max(image.tag_v2.get(258, (1,))) if image.format == "TIFF" else 0
        deep = bool(re.search(r";16[BLN]$", raw_mode)) or tiff_bits > 8
        deep |= isinstance(stated_maximum, int) and stated_maximum > 255
        if deep and len(image.getbands()) > 1:
            if not re.fullmatch(r"RGB[AX]?;16[BLN]", raw_mode):
                raise InputError(
                    f"{self._name}: this kind of 16-bit colour or alpha could be read at 8 bits "
                    "only. Save it as 16-bit grey, or as a 16-bit RGB(A) PNG."
                )
            high = np.asarray(ImageOps.exif_transpose(image)).astype(np.uint16)
            return np.asarray(high << 8 | self._low_bytes(page))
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


def pages_of(stream: BinaryIO, name: str) -> PillowPages | NpyPages:
    is_npy = stream.read(len(np.lib.format.MAGIC_PREFIX)) == np.lib.format.MAGIC_PREFIX
    stream.seek(0)
    return NpyPages(stream) if is_npy else PillowPages(stream, name)
