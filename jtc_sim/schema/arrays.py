"""The array types that pass between packages."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]
Shape = tuple[int, int]
Position = tuple[float, float]
"""(row, col), which need not be whole."""


def shape_of(array: Any) -> Shape:
    rows, cols = array.shape
    return int(rows), int(cols)


def size_text(shape: tuple[int, ...]) -> str:
    return " × ".join(str(length) for length in shape)


def quantile(values: Array, share: float) -> float:
    """As `numpy.quantile` gives it for finite values. One partition is ten times as fast."""
    index, part = divmod(share * (values.size - 1), 1)
    upper = np.partition(values, int(index), axis=None)[int(index) :]
    below = float(upper[0])
    return below + part * (float(upper[1:].min()) - below) if part else below


def nan_filled(values: ArrayLike) -> Array:
    """A plain array with NaN where `values` is masked. One that needs no NaN is not copied."""
    if isinstance(values, list | tuple) and any(
        issubclass(kind, list | tuple | np.ma.MaskedArray) for kind in set(map(type, values))
    ):
        return np.asarray([nan_filled(item) for item in values])
    if isinstance(values, np.ma.MaskedArray) and np.ma.is_masked(values):
        return np.where(values.mask, np.nan, values.data)
    return np.asarray(values)


@dataclass(frozen=True, eq=False)
class Picture:
    """Grey values at their own depth. Pixels where `valid` is False take no part."""

    values: Array
    valid: Array | None = None

    @property
    def shape(self) -> Shape:
        return shape_of(self.values)

    @property
    def mask(self) -> Array:
        return np.ones(self.shape, bool) if self.valid is None else self.valid

    def samples(self) -> Array:
        """The values of the valid pixels."""
        return self.values.ravel() if self.valid is None else self.values[self.valid]

    def restricted(self, keep: Array) -> "Picture":
        valid = self.mask & keep
        return Picture(self.values, None if valid.all() else valid)

    def region(self, row: int, col: int, shape: Shape) -> "Picture":
        box = np.s_[row : row + shape[0], col : col + shape[1]]
        return Picture(self.values[box], None if self.valid is None else self.valid[box])

    def darkened(self, image: Array) -> Array:
        """`image`, of this picture's shape, with zero at the invalid pixels."""
        return image if self.valid is None else image * self.valid

    def with_nan(self) -> Array:
        """The values, as floats with NaN at the invalid pixels if there are any."""
        return self.values if self.valid is None else np.where(self.valid, self.values, np.nan)


@dataclass(frozen=True)
class Channel:
    """Pairs of one channel add coherently, and each channel has a second pass of its own."""

    name: str = "sum"
    sign: int = 1
    divisor_offset: float | None = None
    """If given, this channel plus this constant divides the sum of the others."""
    tile: int = 0
    """A bench that shows the scene in tiles has each channel once for each."""


@dataclass(frozen=True)
class SlicePair:
    """Two amplitude images, |value| ≤ 1, whose correlation counts `weight` > 0 times."""

    scene: Array
    reference: Array
    weight: float = 1.0
    channel: Channel = Channel()
    label: str = ""


@dataclass(frozen=True)
class Slices:
    """Slice pairs that are made afresh on each iteration, so only a few exist at a time."""

    make: Callable[[], Iterable[SlicePair]]

    def __iter__(self) -> Iterator[SlicePair]:
        return iter(self.make())


@dataclass(frozen=True)
class Plane:
    """Values with the position of each row and column, in metres."""

    values: Array
    y: Array
    x: Array

    def reduced(self, factor: int, reduce: np.ufunc = np.add) -> "Plane":
        """Means, or maxima, of square blocks, each at its block's centre."""
        if factor == 1:
            return self
        values, axes = self.values, []
        for index, axis in enumerate((self.y, self.x)):
            starts = np.arange(0, len(axis), factor)
            values = reduce.reduceat(values, starts, axis=index)
            if reduce is np.add:
                values /= np.expand_dims(np.diff(starts, append=len(axis)), 1 - index)
            axes.append(axis[starts] + (factor - 1) / 2 * np.ptp(axis[:2]))
        return Plane(values.astype(np.float32), *axes)


def pooled(values: Array, longest: int, reduce: np.ufunc = np.add) -> Array:
    """Shrink to about `longest` samples a side by block means, or by block maxima."""
    for _ in range(2):  # rows, then columns; whole rows combine several times faster than reduceat
        if len(values) > longest:
            starts = np.linspace(0, len(values), longest + 1).astype(int)
            sizes = np.diff(starts)
            blocks = values[starts[:-1]].astype(np.result_type(values, np.float32), copy=False)
            for offset in range(1, sizes.max()):
                rows = np.flatnonzero(sizes > offset)
                blocks[rows] = reduce(blocks[rows], values[starts[rows] + offset])
            values = blocks / sizes[:, None].astype(np.float32) if reduce is np.add else blocks
        values = values.T
    return np.ascontiguousarray(values)
