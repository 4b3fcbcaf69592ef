"""The Fourier sum from one lattice to another, by the fastest exact route."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.fft import next_fast_len

from jtc_sim.optics.propagation.backend import DOUBLE, Backend, Tensor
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


def turns(cycles: Array, backend: Backend = DOUBLE) -> Array:
    """exp(−2πi·cycles). Whole turns go first, so that single precision loses nothing."""
    angles = ((np.rint(cycles) - cycles) * (2 * np.pi)).astype(backend.host_type, copy=False)
    result = np.empty(angles.shape, np.result_type(angles, np.complex64))
    result.real, result.imag = np.cos(angles), np.sin(angles)
    return result


def spectrum_rows(values: Tensor, length: int, rows: Array, backend: Backend) -> Tensor:
    """Some rows of the FFT down each column. Real values need only half of it."""
    xp = backend.xp
    if backend.is_complex(values):
        return backend.fft("fft", values, length, 0)[xp.asarray(rows, device=backend.device), :]
    picks = xp.asarray(np.minimum(rows, length - rows), device=backend.device)
    picked = backend.fft("rfft", values, length, 0)[picks, :]
    for first, end in np.flatnonzero(np.diff(rows > length // 2, prepend=0, append=0)).reshape(
        -1, 2
    ):
        picked[first:end, :] = xp.conj(picked[first:end, :])
    return picked


def _is_whole(value: float) -> bool:
    return abs(value - round(value)) < 1e-10


def _wrapped_lags(inputs: int, outputs: int) -> Array:
    """Output minus input index at each place of a circular convolution that holds them all."""
    lags = np.arange(next_fast_len(inputs + outputs - 1, real=True))
    return np.where(lags < outputs, lags, lags - len(lags))


class AxisSum:
    """Σₙ x[n]·exp(−2πi·n·(step·j + offset)) along one axis: an FFT if one fits, else a chirp-z."""

    def __init__(
        self, n: Array, j: Array, step: float, offset: float, axis: int, backend: Backend
    ) -> None:
        self._axis, self._backend, self._count = axis, backend, len(j)
        frequency = step * j + offset
        lags = _wrapped_lags(len(n), len(j))
        period = round(1 / step)
        self._picks = None
        if _is_whole(1 / step) and _is_whole(offset / step) and len(n) <= period <= 2 * len(lags):
            picks = np.rint(frequency * period).astype(np.int64) % period
            self._length, self._in_first_half = period, picks.max() <= period // 2
            self._picks = backend.xp.asarray(picks, device=backend.device)
            self._after = backend.array(turns(n[0] * picks % period / period))
        else:  # Bluestein: a·b = (a² + b² − (b − a)²)/2
            a, b = n - n[0], j - j[0]
            self._length = len(lags)
            self._before = backend.array(turns(a * frequency[0] + step * a**2 / 2))
            self._kernel = backend.array(np.fft.fft(turns(-step * lags**2 / 2)))
            self._after = backend.array(turns(step * b**2 / 2 + n[0] * frequency))

    def _along_rows(self, rows: Tensor) -> Tensor:
        backend = self._backend
        if self._picks is not None:
            kind = "rfft" if self._in_first_half and not backend.is_complex(rows) else "fft"
            return backend.xp.take(backend.fft(kind, rows, self._length, 1), self._picks, axis=1)
        work = backend.zeros((rows.shape[0], self._length), is_complex=True)
        work[:, : rows.shape[1]] = rows
        work[:, : rows.shape[1]] *= self._before
        work = backend.fft("fft", work, self._length, 1, overwrite=True)
        work *= self._kernel
        return backend.fft("ifft", work, self._length, 1, overwrite=True)[:, : self._count]

    def __call__(self, values: Tensor) -> Tensor:
        lines = values if self._axis else values.T
        result = self._backend.empty((lines.shape[0], self._count), is_complex=True)
        for block in self._backend.blocks(lines.shape[0], self._length):
            result[block, :] = self._along_rows(lines[block, :]) * self._after
        return result if self._axis else result.T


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
            _wrapped_lags(inputs.shape[axis], outputs.shape[axis])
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
        error = 1e-13 if backend.double else 1e-8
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
