"""The Fourier sum from one lattice to another, by the fastest exact route."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from jtc_sim.optics.propagation.axis_sums import AxisSum, turns, wrapped_lags
from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.optics.propagation.grid import Grid, mapped
from jtc_sim.schema.arrays import Array, Shape

_CACHED = 1 << 16  # samples


@dataclass(frozen=True)
class Indices:
    """A rectangle of whole-number indices."""

    first: Shape
    shape: Shape

    @classmethod
    def of(cls, grid: Grid) -> "Indices":
        return cls(grid.first, grid.shape)

    @property
    def last(self) -> Shape:
        return self.first[0] + self.shape[0] - 1, self.first[1] + self.shape[1] - 1

    def along(self, axis: int) -> Array:
        return np.arange(self.shape[axis]) + self.first[axis]

    def mesh(self) -> tuple[Array, Array]:
        return self.along(0)[:, None], self.along(1)[None, :]


class _TurnedSum:
    """The same sum onto a rotated lattice: a 2-D chirp-z.

    Reversing the output's columns makes a rotation's matrix symmetric, which Bluestein's
    identity needs.
    """

    def __init__(
        self, inputs: Indices, outputs: Indices, matrix: Array, offset: Array, backend: Backend
    ) -> None:
        form = matrix * [1, -1]
        self._backend, self._shape = backend, outputs.shape

        def chirp(rows: Array, cols: Array, sign: int = 1, tilt: Array = 0 * offset) -> Tensor:
            down, across = (n * (form[i, i] * n / 2 + tilt[i]) for i, n in enumerate((rows, cols)))
            values = backend.empty((len(rows), cols.size), is_complex=True)
            for block in backend.blocks(len(rows), cols.size, _CACHED):
                cycles = form[0, 1] * rows[block] * cols + down[block] + across
                values[block, :] = backend.array(turns(sign * cycles, backend))
            return values

        self._before = chirp(*inputs.mesh(), tilt=offset)
        reversed_outputs = Indices((outputs.first[0], -outputs.last[1]), outputs.shape)
        down, across = (
            wrapped_lags(inputs.shape[axis], outputs.shape[axis])
            + (reversed_outputs.first[axis] - inputs.first[axis])
            for axis in (0, 1)
        )
        self._lengths = len(down), len(across)
        self._kernel = chirp(down[:, None], across[None, :], -1)
        for axis in (0, 1):
            self._kernel = backend.fft(
                "fft", self._kernel, self._lengths[axis], axis, overwrite=True
            )
        self._after = chirp(*reversed_outputs.mesh())

    def __call__(self, values: Tensor) -> Tensor:
        backend, (height, width), (rows, cols) = self._backend, self._lengths, self._shape
        halfway = backend.fft("fft", values * self._before, height, 0, overwrite=True)
        work = backend.empty((height, cols), is_complex=True)
        for block in backend.blocks(height, width, _CACHED):
            lines = backend.fft("fft", halfway[block, :], width, 1)
            lines *= self._kernel[block, :]
            work[block, :] = backend.fft("ifft", lines, width, 1, overwrite=True)[:, :cols]
        work = backend.fft("ifft", work, height, 0, overwrite=True)[:rows, :]
        work *= self._after
        return backend.xp.flip(work, axis=1)


class _SkewedSum:
    """The same sum onto any lattice: a non-uniform FFT, to the back end's precision, on the CPU."""

    def __init__(
        self, inputs: Indices, outputs: Indices, matrix: Array, offset: Array, backend: Backend
    ) -> None:
        down, across = np.broadcast_arrays(*mapped(matrix, *outputs.mesh()))
        cycles = down + offset[0], across + offset[1]
        self._angles = [2 * np.pi * (axis.ravel() % 1.0) for axis in cycles]
        row, col = np.add(inputs.first, np.floor_divide(inputs.shape, 2))  # its index 0
        self._after, self._backend = turns(row * cycles[0] + col * cycles[1]), backend

    def __call__(self, values: Tensor) -> Tensor:
        import finufft

        backend, modes = self._backend, np.ascontiguousarray(self._backend.host(values), complex)
        # The angles' own rounding grows with the size, and finufft refuses to promise less.
        error = 1e-15 * max(*modes.shape, 100) if backend.double else 1e-8
        down, across = self._angles
        sums = finufft.nufft2d2(down, across, modes, eps=error, isign=-1, nthreads=1)
        return backend.array(sums.reshape(self._after.shape) * self._after)


class FourierSum:
    """Y[j] = Σₙ x[n]·exp(−2πi·n·(matrix·j + offset)), in cycles per input sample.

    The sum is evaluated at exactly those frequencies, to the back end's precision.
    """

    def __init__(
        self, inputs: Indices, outputs: Indices, matrix: Array, offset: Array, backend: Backend
    ) -> None:
        self._stages: list[Callable[[Tensor], Tensor]]
        if matrix[0, 1] or matrix[1, 0]:
            is_turned = np.isclose(matrix[0, 1], -matrix[1, 0], rtol=1e-12, atol=0)
            route = _TurnedSum if is_turned else _SkewedSum
            self._stages = [route(inputs, outputs, matrix, offset, backend)]
        else:
            shrinking_first = sorted(
                (0, 1), key=lambda axis: outputs.shape[axis] / inputs.shape[axis]
            )
            self._stages = [
                AxisSum(
                    inputs.along(axis),
                    outputs.along(axis),
                    matrix[axis, axis],
                    offset[axis],
                    axis,
                    backend,
                )
                for axis in shrinking_first
            ]

    def __call__(self, values: Tensor) -> Tensor:
        for stage in self._stages:
            values = stage(values)
        return values
