"""PNG, JPEG, BMP, PGM, GIF and WebP, with the frames of an animation as pages."""

from typing import Any, BinaryIO

import numpy as np
from PIL import ExifTags, Image

from jtc_sim.images.orientation import upright, upright_shape
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError

_ANIMATED = ("PNG", "GIF", "WEBP")  # a JPEG's further frames are a phone's previews


class PillowPages:
    def __init__(self, stream: BinaryIO, name: str) -> None:
        self._stream, self._name = stream, name
        self._header = image = self._open()  # never decoded
        limits.require_image_size(name, image.size[::-1])
        # An animated PNG may begin with a picture for viewers that cannot play it.
        self._first = int(bool(image.info.get("default_image")))
        self._count = image.n_frames - self._first if image.format in _ANIMATED else 1
        self._image = self._open()

    def _open(self) -> Any:
        return Image.open(self._stream, formats=("PNG", "JPEG", "BMP", "PPM", "GIF", "WEBP"))

    @property
    def is_radiometric(self) -> bool:
        """Whether this is the false-colour preview of a FLIR camera's measurement."""
        segments = getattr(self._image, "applist", ())
        return any(kind == "APP1" and data.startswith(b"FLIR\0") for kind, data in segments)

    def __len__(self) -> int:
        return self._count

    def _frame(self, page: int) -> Any:
        if page + self._first < self._image.tell():
            self._image = self._open()
        while self._image.tell() < page + self._first:
            self._image.seek(self._image.tell() + 1)
            limits.require_image_size(self._name, self._image.size[::-1])  # a GIF can grow
        return self._image

    def shape(self, page: int) -> tuple[int, ...]:
        image = self._frame(page) if self._image.format == "GIF" else self._header
        exif = Image.Image.getexif(image)  # PNG's own getexif would decode the picture
        return upright_shape(image.size[::-1], exif.get(ExifTags.Base.Orientation))

    def values(self, page: int) -> Array:
        image = self._frame(page)
        return upright(self._stored(image), image.getexif().get(ExifTags.Base.Orientation))

    def _stored(self, image: Any) -> Array:
        if image.format in ("GIF", "WEBP"):
            return np.asarray(image.convert("RGBA"))
        tile = self._header.tile[0]
        has_bands = len(image.getbands()) > 1
        if image.format == "PNG" and has_bands and ";16" in tile.args:  # Pillow keeps 8 bits
            from imagecodecs import apng_decode, png_decode

            self._stream.seek(0)
            data = self._stream.read()
            return np.asarray(
                apng_decode(data, image.tell()) if image.is_animated else png_decode(data)
            )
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
