"""MATLAB's variables, shaped and named as MATLAB shows them: img, s.img, s(2).img or c{2}."""

import functools
import io
import re
import struct
import warnings
import zlib
from collections.abc import Iterator
from contextlib import ExitStack
from math import prod
from typing import Any, BinaryIO

import numpy as np
from scipy.io import loadmat, whosmat

from jtc_sim.images.hdf5 import dataset_array, open_hdf5
from jtc_sim.images.stored import Arrays, StoredArray
from jtc_sim.schema import limits

_NUMERIC = re.compile(r"double|single|logical|u?int[0-9]+")
_HEADER_BYTES, _COMPRESSED, _OPAQUE = 128, 15, 17  # of the level 5 format, which v6 and v7 share
_HEAD_BYTES = 4096  # ample for a variable's class, shape and name
Named = Iterator[tuple[str, StoredArray | str]]


def _variables(stream: BinaryIO) -> Iterator[tuple[str, tuple[int, ...], str, int]]:
    """Name, shape, class and unpacked bytes.

    whosmat gives no sizes and fails on a string, table or datetime, so it gets one head at a time.
    """
    file_header = stream.read(_HEADER_BYTES)
    order = {b"IM": "<", b"MI": ">"}.get(file_header[_HEADER_BYTES - 2 :])
    if order is None:
        raise ValueError("its header is not whole")
    while head := stream.read(_HEAD_BYTES):
        kind, stored = struct.unpack_from(f"{order}II", head)
        stream.seek(8 + stored - len(head), io.SEEK_CUR)
        if kind == _COMPRESSED:
            head = zlib.decompressobj().decompress(head[8:], _HEAD_BYTES)
        _, size, _, _, flags = struct.unpack_from(f"{order}5I", head)
        if flags & 0xFF != _OPAQUE:
            yield *whosmat(io.BytesIO(file_header + head[: 8 + size]))[0], size


def _loaded(stream: BinaryIO, name: str) -> Any:
    """`mat_dtype` restores doubles that were packed as bytes, but would drop imaginary parts."""
    try:
        with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
            return loadmat(stream, variable_names=[name], mat_dtype=True)[name]
    except np.exceptions.ComplexWarning:
        return loadmat(stream, variable_names=[name])[name]


def _element(name: str, number: int, count: int) -> str:
    return f"{name}({number})" if count > 1 else name


def _inside(value: Any, name: str) -> Named:
    if type(value) is not np.ndarray:  # sparse matrices, objects and function handles
        return
    if value.dtype.names:
        for number, record in enumerate(value.ravel("F"), 1):
            for field in value.dtype.names:
                yield from _inside(record[field], f"{_element(name, number, value.size)}.{field}")
    elif value.dtype.hasobject:
        for number, cell in enumerate(value.ravel("F"), 1):
            yield from _inside(cell, f"{name}{{{number}}}")
    else:
        yield name, StoredArray(value.shape, value.__getitem__, value.dtype.kind in "biuf")


def mat_arrays(stream: BinaryIO, file: str, wanted: str | None) -> Arrays:
    """Listing a struct or cell loads it, so those that cannot hold `wanted` are passed over."""
    variables = list(_variables(stream))
    root = re.split(r"[.({]", wanted or "")[0]
    is_named = any(name == root for name, *_ in variables)

    def numeric(name: str, shape: tuple[int, ...], size: int) -> StoredArray:
        @functools.cache
        def whole() -> Any:
            limits.require_unpacked_size(f"{file}: {name}", size)
            value = _loaded(stream, name)
            return value if isinstance(value, np.ndarray) else value.toarray()

        return StoredArray(shape, lambda index: whole()[index])

    arrays: Arrays = {}
    loaded = 0
    for name, shape, kind, size in variables:
        if name.startswith("__"):  # the workspace of function handles and objects
            continue
        if _NUMERIC.fullmatch(kind) or kind == "sparse":
            arrays[name] = numeric(name, shape, size)
        elif kind in ("struct", "cell") and (name == root or not is_named):
            loaded += max(size, 8 * prod(shape))
            limits.require_unpacked_size(f"{file}: {name}", loaded)
            arrays.update(_inside(_loaded(stream, name), name))
    return arrays


def _transposed(array: StoredArray) -> StoredArray:
    """MATLAB is column-major, so HDF5 shows its axes in reverse."""
    return StoredArray(array.shape[::-1], lambda index: array.read(index[::-1]).T, array.is_real)


def mat73_arrays(stream: BinaryIO, file: str, closing: ExitStack) -> Arrays:
    root = open_hdf5(stream, file, closing)
    import h5py

    entered = set()

    def members(group: Any) -> Iterator[tuple[str, Any]]:
        for key in group:
            if key[0] != "#" and isinstance(group.get(key, getlink=True), h5py.HardLink):
                yield key, group[key]

    def inside(item: Any, name: str) -> Named:
        if item in entered:
            return
        entered.add(item)
        kind = np.bytes_(item.attrs.get("MATLAB_class", b"")).decode()
        if isinstance(item, h5py.Group):
            for field, member in members(item) if kind == "struct" else ():
                yield from inside(member, f"{name}.{field}")
        elif isinstance(array := dataset_array(item, file), str):
            yield name, array
        elif h5py.check_ref_dtype(item.dtype):  # a cell array, or one field of an array of structs
            limits.require_unpacked_size(f"{file}: {name}", 100 * item.size)
            owner, _, field = name.rpartition(".")
            for number, reference in enumerate(np.ravel(item), 1):
                part = f"{_element(owner, number, item.size)}.{field}"
                yield from inside(root[reference], f"{name}{{{number}}}" if kind else part)
        elif _NUMERIC.fullmatch(kind):
            yield name, _transposed(array)

    return {name: array for key, item in members(root) for name, array in inside(item, key)}
