"""The image HDUs of a FITS file. astropy applies BZERO, BSCALE and BLANK, and decompresses."""

import gzip
from collections import Counter
from contextlib import ExitStack
from typing import Any, BinaryIO

import numpy as np

from jtc_sim.images.stored import Arrays, StoredArray
from jtc_sim.schema.errors import import_extra

GZIP_MAGIC = b"\x1f\x8b"


def _image(hdu: Any) -> StoredArray:
    spare = 0  # radio images carry leading axes of length 1, for frequency and polarisation
    while len(hdu.shape) - spare > 2 and hdu.shape[spare] == 1:
        spare += 1
    return StoredArray(
        hdu.shape[spare:], lambda index: np.asarray(hdu.section[(0,) * spare + index])
    )


def fits_arrays(stream: BinaryIO, file: str, closing: ExitStack) -> Arrays:
    """Each goes by its number, and also by its EXTNAME if no other has the same."""
    is_gzip = stream.read(len(GZIP_MAGIC)) == GZIP_MAGIC
    stream.seek(0)
    source = gzip.GzipFile(fileobj=stream) if is_gzip else stream
    if source.read(6) != b"SIMPLE":
        raise ValueError("it is packed with gzip")
    source.seek(0)
    fits = import_extra("astropy.io.fits", "formats", f"{file}: FITS")
    hdus = closing.enter_context(fits.open(source, memmap=False))
    uses = Counter(hdu.name for hdu in hdus)
    arrays: Arrays = {}
    for number, hdu in enumerate(hdus):
        if hdu.is_image and hdu.shape:
            name = hdu.name if hdu.name and uses[hdu.name] == 1 else str(number)
            arrays[name] = arrays[str(number)] = _image(hdu)
    return arrays
