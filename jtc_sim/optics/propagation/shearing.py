"""A real Fourier sum on any lattice, as two one-dimensional interpolations.

With ν = matrix·j + offset, a column of outputs lies on a line ν_x = β·ν_y + u. The first pass finds
the sum on those lines at evenly spaced ν_y. The second slides each line into place and samples it.
"""

from collections.abc import Iterable, Iterator
from math import ceil, floor

import numpy as np
from scipy.fft import next_fast_len

from jtc_sim.optics.propagation.axis_sums import spectrum_rows, turns
from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.optics.propagation.fourier import FourierSum, Indices
from jtc_sim.optics.propagation.interpolation import OVERSAMPLING, Banded, Kernel, Line, rise
from jtc_sim.schema.arrays import Array, Shape

_MOST_ORDERS = 1.5, 4.0  # down and across
_CACHED = 1 << 17  # samples


class ShearedSum:
    """Σₖ R[k]·exp(−2πi·k·ν) for an R with R(−k) = R*(k), which reaches `lags` each way."""

    def __init__(
        self, lags: Shape, outputs: Indices, matrix: Array, offset: Array, backend: Backend
    ) -> None:
        (yy, yx), (xy, xx) = matrix.tolist()
        slope, (rows, cols), self._backend = xy / yy, lags, backend
        highest = ceil(rows - 1 + abs(slope) * (cols - 1)), cols - 1
        self._periods = height, width = [
            next_fast_len(ceil(OVERSAMPLING * (2 * each + 1)), real=True) for each in highest
        ]
        places = (
            yy * outputs.along(0) + offset[0],
            (xx - slope * yx) * outputs.along(1) + offset[1] - slope * offset[0],
        )
        down, across = (
            Line(at, 0.0, top, backend).kernel(period, (-top, top))
            for at, top, period in zip(places, highest, self._periods, strict=True)
        )
        slides = yx * outputs.along(1) * height  # in samples
        # Faded in and out, a line stays band-limited, and an FFT can slide it.
        fade = rise(height, highest[0], backend) if yx else np.empty(0)
        first = int(down.taps.min()) + floor(min(slides.min(), 0)) - len(fade)
        last = int(down.taps.max()) + ceil(max(slides.max(), 0)) + len(fade)
        count = next_fast_len(last - first + 1, real=True) if yx else last - first + 1
        frequencies = first + np.arange(count)
        window = np.r_[fade, np.ones(count - 2 * len(fade)), fade[::-1]] * width
        self._rows = frequencies % height
        shear = turns(np.outer(frequencies * (-slope / height), np.arange(cols)), backend)
        self._shear = backend.array(shear * window.astype(backend.host_type)[:, None])
        self._slide = None
        if yx:
            steps = np.arange(count // 2 + 1) / count
            self._slide = backend.array(turns(np.outer(-slides, steps), backend))
        self._across = Banded(across, 0, backend)
        self._down = Banded(Kernel(down.taps - first, down.weights, count), 0, backend)

    def _down_columns(self, strip: Tensor) -> Tensor:
        backend, rows, height = self._backend, (strip.shape[0] + 1) // 2, self._periods[0]
        wrapped = backend.zeros((height, strip.shape[1]), backend.is_complex(strip))
        wrapped[:rows, :] = strip[rows - 1 :, :]
        wrapped[height - rows + 1 :, :] = strip[: rows - 1, :]
        return backend.xp.conj(spectrum_rows(wrapped, height, self._rows, backend))

    def __call__(self, strips: Iterable[Tensor]) -> Iterator[tuple[slice, Tensor]]:
        """Blocks of rows. The strips make up R's columns k ≥ 0, from the most negative row."""
        backend, count, width = self._backend, len(self._rows), self._periods[1]
        halfway = backend.xp.concat(list(map(self._down_columns, strips)), axis=1)
        lines = backend.empty((count, width))
        for block in backend.blocks(count, width, _CACHED):
            sheared = halfway[block, :] * self._shear[block, :]
            lines[block, :] = backend.fft("irfft", sheared, width, 1, overwrite=True)
        columns = self._across.across(lines)
        if self._slide is None:
            return self._down.down(columns.T)
        for block in backend.blocks(columns.shape[0], count, _CACHED):
            slid = backend.fft("rfft", columns[block, :], count, 1) * self._slide[block, :]
            columns[block, :] = backend.fft("irfft", slid, count, 1, overwrite=True)
        return self._down.down(columns.T)


class _ChirpedSum:
    """The same sum by a chirp-z, whose cost does not grow with the orders that it spans."""

    def __init__(
        self, lags: Shape, outputs: Indices, matrix: Array, offset: Array, backend: Backend
    ) -> None:
        half, self._backend = Indices((1 - lags[0], 0), (2 * lags[0] - 1, lags[1])), backend
        self._sum = FourierSum(half, outputs, matrix, offset, backend)
        self._twice = backend.array(1.0 + (half.along(1) > 0))

    def __call__(self, strips: Iterable[Tensor]) -> Iterator[tuple[slice, Tensor]]:
        half = self._backend.xp.concat(list(strips), axis=1)
        sums = self._backend.xp.real(self._sum(half * self._twice))
        yield slice(0, sums.shape[0]), sums


def real_sum(
    lags: Shape, outputs: Indices, matrix: Array, offset: Array, backend: Backend
) -> ShearedSum | _ChirpedSum:
    """Whichever is faster."""
    is_many = (np.abs(matrix) @ outputs.shape > _MOST_ORDERS).any()
    return (_ChirpedSum if is_many else ShearedSum)(lags, outputs, matrix, offset, backend)
