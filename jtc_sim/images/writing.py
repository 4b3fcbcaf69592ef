"""Image files out."""

import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tifffile
from PIL import Image

from jtc_sim.schema.arrays import Array


def write_image(path: Path, values: Array) -> None:
    """Write in the format of the suffix: bool, uint8 or uint16 grey, RGB, or float to TIFF."""
    if path.suffix.lower() == ".npy":
        with path.open("wb") as stream:
            np.save(stream, values)
    else:
        Image.fromarray(values).save(path, compress_level=3)


def write_pages(path: Path, pages: Iterator[Array], count: int) -> None:
    """A TIFF of `count` pages, with one in memory at a time."""
    first = next(pages)
    with tifffile.TiffWriter(path, bigtiff=count * first.nbytes > 2**31) as writer:
        for page in itertools.chain([first], pages):
            writer.write(page, photometric="minisblack", metadata=None)
