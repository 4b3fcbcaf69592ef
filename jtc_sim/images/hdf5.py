"""HDF5 datasets. Whatever the file keeps in other files is named, but never opened."""

import functools
from contextlib import ExitStack
from math import prod
from typing import Any, BinaryIO

import numpy as np

from jtc_sim.images.stored import Arrays, Index, StoredArray
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError, import_extra

_ELSEWHERE = "is kept in another file, which is not opened. Give that file, or copy the data in."
_NO_DATA_ATTRIBUTES = ("_FillValue", "missing_value")  # netCDF's and CF's names


def open_hdf5(stream: BinaryIO, file: str, closing: ExitStack) -> Any:
    h5py = import_extra("h5py", "formats", f"{file}: HDF5, which MATLAB's v7.3 also uses,")
    return closing.enter_context(h5py.File(stream, "r"))


def dataset_array(dataset: Any, file: str) -> StoredArray | str:
    import h5py

    if dataset.is_virtual or dataset.external:  # even asking a virtual one's shape opens its parts
        return _ELSEWHERE

    def read(index: Index) -> Array:
        chunk = prod(dataset.chunks or ()) * dataset.dtype.itemsize
        limits.require_unpacked_size(f"{file}: a chunk of {dataset.name}", chunk)
        try:
            values = np.asarray(dataset[index])
        except OSError:
            storage = dataset.id.get_create_plist()
            filters = (storage.get_filter(number)[0] for number in range(storage.get_nfilters()))
            if all(map(h5py.h5z.filter_avail, filters)):
                raise
            raise InputError(
                f"{file}: {dataset.name} is compressed by an HDF5 plug-in that is not installed. "
                "Save it with gzip, as `h5repack -f GZIP=4` does."
            ) from None
        no_data = [np.ravel(dataset.attrs.get(key, [])) for key in _NO_DATA_ATTRIBUTES]
        marks = [mark for marks in no_data if marks.dtype.kind in "iuf" for mark in marks.tolist()]
        hidden = np.logical_or.reduce([values == mark for mark in marks])
        return np.ma.array(values, mask=hidden)

    return StoredArray(dataset.shape or (), read, dataset.dtype.kind in "biuf")


def hdf5_arrays(stream: BinaryIO, file: str, closing: ExitStack) -> Arrays:
    root = open_hdf5(stream, file, closing)
    import h5py

    links: dict[str, Any] = {}
    root.visititems_links(links.__setitem__)
    once = functools.cache(dataset_array)  # two links to one dataset are one image
    arrays: Arrays = {}
    for name, link in links.items():
        if isinstance(link, h5py.ExternalLink):
            arrays[name] = _ELSEWHERE
        elif isinstance(link, h5py.HardLink) and isinstance(root[name], h5py.Dataset):
            arrays[name] = once(root[name], file)
    # h5py would follow a soft link through an external one, so these go by name alone.
    targets = {
        name: link.path.removeprefix("/")
        for name, link in links.items()
        if isinstance(link, h5py.SoftLink)
    }
    return arrays | {name: arrays[target] for name, target in targets.items() if target in arrays}
