"""The named arrays of a file, and which of them is the image."""

from collections.abc import Callable
from dataclasses import dataclass
from math import prod

from jtc_sim.images.choice import Question, listed
from jtc_sim.schema.arrays import Array, size_text
from jtc_sim.schema.errors import InputError

Index = tuple[int | slice, ...]
_TABLE_SIDE = 4  # an array this narrow, beside a picture, is a matrix or a list of points


@dataclass(frozen=True, eq=False)
class StoredArray:
    """Known from its header. `read` takes an entry for each axis, and decodes that part."""

    shape: tuple[int, ...]
    read: Callable[[Index], Array]
    is_real: bool = True

    def has_two_sides_over(self, length: int) -> bool:
        return self.is_real and sum(side > length for side in self.shape) >= 2


Arrays = dict[str, StoredArray | str]
"""By name; an array may have several. Text stands for one that is not read, and says why."""


def _described(arrays: Arrays) -> str:
    def details(array: StoredArray | str) -> str:
        if isinstance(array, str):
            return "unreadable"
        return (size_text(array.shape) or "one value") if array.is_real else "not real numbers"

    return listed([f"{name} ({details(array)})" for name, array in arrays.items()])


def _image_like(arrays: Arrays, narrowest: int) -> Arrays:
    found: Arrays = {}
    seen = set()
    for name, array in arrays.items():
        if isinstance(array, str) or (array.has_two_sides_over(narrowest) and array not in seen):
            found[name] = array
            seen.add(array)
    return found


def chosen(arrays: Arrays, name: str | None, file: str) -> StoredArray:
    if name is None:
        images = _image_like(arrays, _TABLE_SIDE) or _image_like(arrays, 1)
        if not images:
            others = f", only {_described(arrays)}" if arrays else ""
            raise InputError(
                f"{file}: holds no image{others}. "
                "Save a full array of real numbers, with rows and columns."
            )
        sizes = {key: 0 if isinstance(it, str) else prod(it.shape) for key, it in images.items()}
        name = max(sizes, key=sizes.__getitem__)
        if len(images) > 1:
            doubt = f"{file}: holds {len(images)} arrays: {_described(images)}."
            raise Question.about("name", name, doubt)
    array = arrays.get(name, arrays.get(name.removeprefix("/")))
    if array is None:
        raise InputError(
            f"{file}: has no array named {name!r:.80}. "
            f"Choose from: {_described(_image_like(arrays, 1) or arrays) or 'none'}."
        )
    if isinstance(array, str):
        raise InputError(f"{file}: {name} {array}")
    if not array.is_real:
        raise InputError(
            f"{file}: {name} does not hold real numbers. Save the magnitude of a complex array."
        )
    return array
