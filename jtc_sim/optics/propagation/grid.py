"""Where a plane is sampled."""

from dataclasses import dataclass

import numpy as np

from jtc_sim.schema.arrays import Array, Shape

Pair = tuple[float, float]
Matrix = tuple[Pair, Pair]
IDENTITY: Matrix = (1.0, 0.0), (0.0, 1.0)


def as_pair(values: Array) -> Pair:
    return float(values[0]), float(values[1])


@dataclass(frozen=True)
class Grid:
    """Sample `shape // 2` lies at `centre`. Lengths are in metres, as (y, x).

    `rotation`, in radians, turns the grid's x axis towards +y about its centre. `distortion` is
    any further linear map of (y, x) about that centre.
    """

    shape: Shape
    pitch: Pair
    centre: Pair = (0.0, 0.0)
    rotation: float = 0.0
    distortion: Matrix = IDENTITY

    def __post_init__(self) -> None:
        # A grid is a key of the cache, so it cannot hold lists.
        vars(self).update(shape=(*self.shape,), pitch=(*self.pitch,), centre=(*self.centre,))

    @property
    def first(self) -> Shape:
        """The index of sample [0, 0], counted from the centre."""
        return -(self.shape[0] // 2), -(self.shape[1] // 2)

    @property
    def steps(self) -> Array:
        """The matrix that takes a step in (row, col) to a step in (y, x)."""
        cos, sin = np.cos(self.rotation), np.sin(self.rotation)
        return np.asarray(self.distortion @ np.array([[cos, sin], [-sin, cos]]) * self.pitch)

    @property
    def cell_area(self) -> float:
        (yy, yx), (xy, xx) = self.distortion
        return self.pitch[0] * self.pitch[1] * abs(yy * xx - yx * xy)

    def axes(self) -> tuple[Array, Array]:
        """Positions along the grid's own axes."""
        y, x = (
            (np.arange(length) - length // 2) * pitch + centre
            for length, pitch, centre in zip(self.shape, self.pitch, self.centre, strict=True)
        )
        return y, x

    def positions(self, nudge: Pair = (0.0, 0.0)) -> tuple[Array, Array]:
        """y and x of every sample, moved by `nudge` samples; they broadcast to `shape`."""
        rows = np.arange(self.shape[0])[:, None] + self.first[0] + nudge[0]
        cols = np.arange(self.shape[1])[None, :] + self.first[1] + nudge[1]
        y, x = mapped(self.steps, rows, cols)
        return y + self.centre[0], x + self.centre[1]

    def pixels_at(self, y: Array, x: Array) -> tuple[Array, Array]:
        """The rows and columns, from 0 and not rounded, of some positions."""
        rows, cols = mapped(np.linalg.inv(self.steps), y - self.centre[0], x - self.centre[1])
        return rows - self.first[0], cols - self.first[1]


def mapped(matrix: Array, y: Array, x: Array) -> tuple[Array, Array]:
    """matrix·(y, x). A column and a row stay so unless the matrix mixes them."""
    (yy, yx), (xy, xx) = np.asarray(matrix).tolist()  # which keeps y's and x's precision
    return (yy * y + yx * x, xy * y + xx * x) if yx or xy else (yy * y, xx * x)


def middle(whole: tuple[int, ...], part: tuple[int, ...]) -> tuple[slice, ...]:
    """The box of shape `part` that shares sample `shape // 2` with one of shape `whole`."""
    starts = np.floor_divide(whole, 2) - np.floor_divide(part, 2)
    return tuple(slice(start, start + length) for start, length in zip(starts, part, strict=True))


def cropped(image: Array, largest: Shape) -> Array:
    return image[middle(image.shape, tuple(np.minimum(image.shape, largest)))]


def centred(image: Array, shape: Shape) -> Array:
    """Padded with zeros, keeping sample `shape // 2` in the centre."""
    if image.shape == shape:
        return image
    result = np.zeros(shape, image.dtype)
    result[middle(shape, image.shape)] = image
    return result
