"""Image files out."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from PIL import Image

from jtc_sim.schema.arrays import Array


def write_image(path: Path, values: Array) -> None:
    """Write in the format of the suffix: bool, uint8 or uint16 grey, RGB, or float to TIFF."""
    if path.suffix.lower() == ".npy":
        with path.open("wb") as stream:
            np.save(stream, values)
    else:
        Image.fromarray(values).save(path, compress_level=3)


def write_pages(path: Path, pages: Iterable[Array]) -> None:
    first, *others = (Image.fromarray(page) for page in pages)
    first.save(path, "TIFF", save_all=True, append_images=others, compression="tiff_lzw")
