""".npy and .npz. Arrays of Python objects are never loaded, since that would unpickle them."""

import functools
import io
import zipfile
from math import prod
from typing import IO, Any, BinaryIO

import numpy as np

from jtc_sim.images.stored import Arrays, Index, StoredArray
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array


def _header(stream: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype[Any]]:
    npy = np.lib.format
    is_first = npy.read_magic(stream) == (1, 0)
    return (npy.read_array_header_1_0 if is_first else npy.read_array_header_2_0)(stream)


def npy_array(stream: BinaryIO) -> StoredArray:
    shape, is_fortran, dtype = _header(stream)
    start = stream.tell()

    def read(index: Index) -> Array:
        if dtype.hasobject:
            raise ValueError("it holds Python objects")
        if isinstance(stream, io.BytesIO):
            flat = np.frombuffer(stream.getvalue(), dtype, prod(shape), start)
        else:
            flat = np.memmap(stream, dtype, "r", start, prod(shape))
        return np.asarray(flat.reshape(shape, order="F" if is_fortran else "C")[index])

    return StoredArray(shape, read)


def _member(archive: zipfile.ZipFile, member: str, file: str) -> StoredArray:
    with archive.open(member) as stream:
        shape, _, dtype = _header(stream)

    @functools.cache
    def whole() -> Array:
        limits.require_unpacked_size(f"{file}: {member}", prod(shape) * dtype.itemsize)
        with archive.open(member) as stream:
            return np.lib.format.read_array(stream, allow_pickle=False)

    return StoredArray(shape, lambda index: whole()[index], dtype.kind in "biuf")


def npz_arrays(stream: BinaryIO, file: str) -> Arrays:
    archive = zipfile.ZipFile(stream)
    members = [member for member in archive.namelist() if member.endswith(".npy")]
    if not members:
        raise ValueError("it is a zip archive with no arrays")
    return {member.removesuffix(".npy"): _member(archive, member, file) for member in members}
