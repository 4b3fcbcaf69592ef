"""Image files out."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image, TiffImagePlugin

from jtc_sim.schema.arrays import Array, size_text
from jtc_sim.schema.errors import InputError

_TIFF_BYTES = 4_000_000_000


def write_image(path: Path, values: Array) -> None:
    """Write in the format of the suffix: bool, uint8 or uint16 grey, RGB, or float to TIFF."""
    if path.suffix.lower() == ".npy":
        with path.open("wb") as stream:
            np.save(stream, values)
    else:
        Image.fromarray(values).save(path, compress_level=3)


def write_pages(path: Path, pages: Iterable[Array], count: int) -> None:
    """A TIFF of `count` pages, with one in memory at a time."""
    with path.open("w+b") as stream:
        writer = TiffImagePlugin.AppendingTiffWriter(stream)
        for page in pages:
            if count * page.nbytes > _TIFF_BYTES:
                raise InputError(
                    f"{count:,} frames of {size_text(page.shape)} pixels are past the 4 GB that "
                    "one TIFF holds. Give a folder as the output."
                )
            Image.fromarray(page).save(writer, "TIFF")
            writer.newFrame()
