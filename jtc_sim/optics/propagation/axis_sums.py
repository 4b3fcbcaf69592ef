"""The Fourier sum along one axis, by the fastest exact route."""

from collections.abc import Callable
from math import ceil

import numpy as np
from scipy.fft import next_fast_len

from jtc_sim.optics.propagation.backend import DOUBLE, Backend, Tensor
from jtc_sim.optics.propagation.interpolation import OVERSAMPLING, Banded, Line
from jtc_sim.schema.arrays import Array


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


def wrapped_lags(inputs: int, outputs: int) -> Array:
    """Output minus input index at each place of a circular convolution that holds them all."""
    lags = np.arange(next_fast_len(inputs + outputs - 1, real=True))
    return np.where(lags < outputs, lags, lags - len(lags))


class _ByRows:
    """A sum that is made along the rows, a few at a time, through FFTs of `_length`."""

    _backend: Backend
    _length: int
    _after: Tensor

    def _sums(self, rows: Tensor) -> Tensor:
        raise NotImplementedError

    def __call__(self, values: Tensor) -> Tensor:
        result = self._backend.empty((values.shape[0], self._after.shape[0]), is_complex=True)
        for block in self._backend.blocks(values.shape[0], self._length):
            self._backend.scale_into(result[block, :], self._sums(values[block, :]), self._after)
        return result


class _PickedSum(_ByRows):
    """At frequencies that an FFT of `period` samples has."""

    def __init__(self, n: Array, frequency: Array, period: int, backend: Backend) -> None:
        picks = np.rint(frequency * period).astype(np.int64) % period
        self._backend, self._length = backend, period
        self._in_first_half = picks.max() <= period // 2
        runs = np.split(picks, np.flatnonzero(np.diff(picks) != 1) + 1)  # they can wrap round
        self._runs = [slice(int(run[0]), int(run[-1]) + 1) for run in runs]
        self._after = backend.array(turns(n[0] * picks % period / period))

    def _sums(self, rows: Tensor) -> Tensor:
        backend = self._backend
        kind = "rfft" if self._in_first_half and not backend.is_complex(rows) else "fft"
        spectrum = backend.fft(kind, rows, self._length, 1)
        parts = [spectrum[:, run] for run in self._runs]
        return parts[0] if len(parts) == 1 else backend.xp.concat(parts, axis=1)


class _ChirpSum(_ByRows):
    """Bluestein's: a·b = (a² + b² − (b − a)²)/2 makes the sum a convolution."""

    def __init__(self, n: Array, frequency: Array, step: float, backend: Backend) -> None:
        a, b, lags = n - n[0], np.arange(len(frequency)), wrapped_lags(len(n), len(frequency))
        self._backend, self._length, self._count = backend, len(lags), len(b)
        self._before = backend.array(turns(a * frequency[0] + step * a**2 / 2))
        self._kernel = backend.array(np.fft.fft(turns(-step * lags**2 / 2)))
        self._after = backend.array(turns(step * b**2 / 2 + n[0] * frequency))

    def _sums(self, rows: Tensor) -> Tensor:
        backend = self._backend
        work = backend.zeros((rows.shape[0], self._length), is_complex=True)
        work[:, : rows.shape[1]] = rows
        work[:, : rows.shape[1]] *= self._before
        work = backend.fft("fft", work, self._length, 1, overwrite=True)
        work *= self._kernel
        return backend.fft("ifft", work, self._length, 1, overwrite=True)[:, : self._count]


class _InterpolatedSum:
    """One slightly finer FFT, and the sampling theorem. It is as exact as single precision."""

    def __init__(self, n: Array, frequency: Array, backend: Backend) -> None:
        half, self._backend = len(n) // 2, backend
        self._length = next_fast_len(ceil(OVERSAMPLING * (2 * half + 1)), real=True)
        kernel = Line(frequency, 0.0, half, backend).kernel(self._length, (-half, half))
        self._needed, self._banded = kernel.needed, Banded(kernel, int(kernel.needed[0]), backend)
        self._centring = backend.array(turns(-half * self._needed / self._length)[:, None])
        self._after = backend.array(turns((n[0] + half) * frequency)[:, None])

    def __call__(self, values: Tensor) -> Tensor:
        backend, count = self._backend, values.shape[0]
        samples = backend.empty((len(self._needed), count), is_complex=True)
        for block in backend.blocks(count, self._length):
            picked = spectrum_rows(values[block, :].T, self._length, self._needed, backend)
            samples[:, block] = picked * self._centring
        result = backend.empty((self._after.shape[0], count), is_complex=True)
        for block, parts in self._banded.down(backend.as_pairs(samples)):
            backend.as_pairs(result)[block, :] = parts
        result *= self._after
        return result.T


class AxisSum:
    """Σₙ x[n]·exp(−2πi·n·(step·j + offset)) along one axis."""

    def __init__(
        self, n: Array, j: Array, step: float, offset: float, axis: int, backend: Backend
    ) -> None:
        self._along_rows: Callable[[Tensor], Tensor]
        self._axis, frequency, period = axis, step * j + offset, round(1 / step)
        longest = 2 * len(wrapped_lags(len(n), len(j)))
        if _is_whole(1 / step) and _is_whole(offset / step) and len(n) <= period <= longest:
            self._along_rows = _PickedSum(n, frequency, period, backend)
        elif backend.double or backend.is_gpu or abs(step) * len(j) > 1:
            self._along_rows = _ChirpSum(n, frequency, step, backend)
        else:
            self._along_rows = _InterpolatedSum(n, frequency, backend)

    def __call__(self, values: Tensor) -> Tensor:
        return self._along_rows(values) if self._axis else self._along_rows(values.T).T
