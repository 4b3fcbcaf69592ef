"""An array as pages: which of its axes counts frames, and which holds colour."""

import numpy as np

from jtc_sim.images.choice import Axes, Question
from jtc_sim.images.stored import StoredArray
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array, size_text

_SMALLEST_FRAME = 16  # pixels a side; a shorter axis is not taken for a frame's rows or columns
_OPAQUE = (1, 255, 65535)


def _looks_reversed(pages: int, middle: int, end: int) -> bool:
    """Whether the frames would have a clearly likelier shape if `end` counted them."""
    if min(pages, middle) < _SMALLEST_FRAME:
        return False
    usual, other = (max(middle, side) / min(middle, side) for side in (end, pages))
    return other < usual and (end < min(pages, middle) or pages == middle or 2 * other < usual)


def _ends_in_alpha(array: StoredArray, file: str) -> bool:
    """Opacity is the same everywhere, or is full in most of the pixels that show at all."""
    limits.require_image_size(file, array.shape)
    plane = np.asarray(array.read((slice(None), slice(None), array.shape[2] - 1)))
    shown = plane[plane > 0]
    if plane.dtype == bool or shown.size == 0:
        return False
    full = np.mean(shown == shown.max())
    return bool(full == 1 or (full >= 0.5 and shown.max() in _OPAQUE))


def _evident_axes(array: StoredArray, usual: Axes, file: str) -> Axes:
    first, middle, last = array.shape
    if last == 3:
        return "colour"
    if last in (2, 4) and usual == "pages-first":
        if _ends_in_alpha(array, file):
            return "colour"
        other = "one picture whose last channel is opacity (colour)"
        likeliest = "pages-last"
    elif last > 1 and _looks_reversed(*array.shape[:: 1 if usual == "pages-first" else -1]):
        other = f"{first} frames of {middle} × {last} (pages-first)"
        likeliest = "pages-last" if usual == "pages-first" else "pages-first"
    else:
        return "colour" if last == 1 else usual
    raise Question.about(
        "axes",
        likeliest,
        f"{file}: an array of {size_text(array.shape)} may be {last} frames of "
        f"{first} × {middle} (pages-last), or {other}.",
    )


class ArrayPages:
    """`usual` is where the program that wrote the file puts a stack's pages."""

    def __init__(self, array: StoredArray, axes: Axes | None, usual: Axes, file: str) -> None:
        self._array, rank = array, len(array.shape)
        if rank == 3:
            axes = axes or _evident_axes(array, usual, file)
        elif rank == 4:  # a stack of colour frames
            axes = usual if axes in (None, "colour") else axes
        else:
            axes = "colour"
        self._axis = {"pages-first": 0, "pages-last": rank - 1}.get(str(axes))

    @property
    def is_one_colour_picture(self) -> bool:
        return self._axis is None and len(self._array.shape) == 3

    def __len__(self) -> int:
        return 1 if self._axis is None else self._array.shape[self._axis]

    def shape(self, page: int) -> tuple[int, ...]:
        return tuple(side for axis, side in enumerate(self._array.shape) if axis != self._axis)

    def values(self, page: int) -> Array:
        axes = range(len(self._array.shape))
        index = tuple(page if axis == self._axis else slice(None) for axis in axes)
        return self._array.read(index).copy(order="C")
