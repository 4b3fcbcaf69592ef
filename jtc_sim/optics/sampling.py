"""From the field in a lens's pupil to the mean irradiance on each camera pixel.

It takes two steps. `power` is |FFT|² on a work grid, and is all that has to be done for each
slice. `irradiance` is linear in it, so slices that share a read-out share that step.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import partial
from itertools import groupby, islice
from typing import Any

import numpy as np
from scipy.fft import next_fast_len

from jtc_sim.optics.arm import Arm
from jtc_sim.optics.backend import Tensor
from jtc_sim.optics.detector import SquareLawDetector
from jtc_sim.optics.field import Grid, Pair, pixel_envelope
from jtc_sim.optics.transform import FourierSum, Indices
from jtc_sim.schema.arrays import Array, Shape
from jtc_sim.schema.threads import mapper

_COARSE_ORDER = 500  # in orders of fewer pixels, the envelope's slope across a pixel counts


Light = tuple[Callable[[], Tensor], float]
"""What makes a field, and for how many exposure times it shines."""
Columns = tuple[slice, ...]


def is_plain_dft(camera: SquareLawDetector) -> bool:
    return not (camera.has_own_grid or camera.aperture or camera.rotation or any(camera.shift))


def autocorrelation_grid(lit: Shape) -> Shape:
    return next_fast_len(2 * lit[0] - 1, real=True), next_fast_len(2 * lit[1] - 1, real=True)


class _Sampler(ABC):
    def __init__(self, arm: Arm, camera: SquareLawDetector, grid: Grid, work: Shape) -> None:
        self._arm, self._camera, self._grid, self._work = arm, camera, grid, work
        self._backend = arm.backend

    def _response(self, nudge: Pair = (0.0, 0.0)) -> Array:
        """W/m² for each unit of |Σ|², `nudge` pixels from each pixel's centre."""
        arm, response = self._arm, self._arm.gain * self._camera.unblocked(self._grid)
        if arm.slm.fill_factor is not None:
            y, x = self._grid.positions(nudge)
            response = (
                response
                * pixel_envelope(y / arm.order[0], x / arm.order[1], arm.slm.fill_factor) ** 2
            )
        return np.asarray(response)

    def _down_columns(self, light: Light, lit_columns: Columns) -> list[Tensor]:
        """The first half of the FFT. Columns that are all dark need none."""
        make_field, dwell = light
        field = make_field()
        kind = "fft" if self._backend.is_complex(field) else "rfft"
        parts = [
            self._backend.fft(kind, field[:, columns], self._work[0], 0) for columns in lit_columns
        ]
        return parts if dwell == 1 else [part * dwell**0.5 for part in parts]

    def _add_rows(
        self, total: Tensor, group: list[list[Tensor]], lit_columns: Columns, rows: slice
    ) -> None:
        """The second half, squared and added while it is still in cache."""
        backend, (_, width), length = self._backend, self._arm.grid.shape, self._work[1]
        block = backend.empty((rows.stop - rows.start, length), is_complex=True)
        for parts in group:
            block[...] = 0
            for columns, part in zip(lit_columns, parts, strict=True):
                block[:, :width][:, columns] = part[rows, :]
            size = backend.xp.abs(backend.fft("fft", block, length, 1, spend=True))
            size *= size
            total[rows, :] += size

    def power(
        self, lights: Iterable[Light], lit_columns: Columns = (slice(None),), threads: int = 1
    ) -> Tensor:
        """Σ dwell·|FFT|² on the work grid; for real fields, only the rows of frequency ≥ 0.

        Intensities add, never fields. Each row is summed in one order, whatever the threads.
        """
        totals: dict[int, Tensor] = {}
        waiting = iter(lights)
        with mapper(threads) as each:
            while batch := list(islice(waiting, max(threads, 4))):
                halves = each(partial(self._down_columns, lit_columns=lit_columns), batch)
                for kept, group in groupby(halves, lambda parts: int(parts[0].shape[0])):
                    if kept not in totals:
                        totals[kept] = self._backend.zeros((kept, self._work[1]))
                    add = partial(self._add_rows, totals[kept], list(group), lit_columns)
                    each(add, self._backend.blocks(kept, self._work[1]))
        first, *others = totals.values()
        return self._unfolded(first) + self._unfolded(others[0]) if others else first

    @abstractmethod
    def irradiance(self, power: Tensor) -> Tensor:
        """The mean on each camera pixel, in W/m²."""

    def image(self, pattern: Array) -> Tensor:
        """The irradiance that one pattern gives."""
        return self.irradiance(self.power([(partial(self._arm.field, pattern), 1.0)]))

    def _is_half(self, power: Tensor) -> bool:
        return bool(power.shape[0] < self._work[0])

    def _unfolded(self, power: Tensor) -> Tensor:
        """All rows, in the FFT's order, from P(−ν) = P(ν)."""
        if not self._is_half(power):
            return power
        xp = self._backend.xp
        mirrored = xp.flip(power[1 : (self._work[0] + 1) // 2, :], axis=(0, 1))
        return xp.concat([power, xp.roll(mirrored, 1, axis=1)])


class PointSampler(_Sampler):
    """The ideal camera: one diffraction order at points, which is the FFT itself."""

    def __init__(self, arm: Arm, camera: SquareLawDetector, grid: Grid) -> None:
        super().__init__(arm, camera, grid, grid.shape)
        self._gain = self._backend.array(self._response())

    def irradiance(self, power: Tensor) -> Tensor:
        (rows, cols), xp = self._work, self._backend.xp
        top, left, centred = rows // 2, cols // 2, self._backend.empty(self._work)
        centred[top:, left:] = power[: rows - top, : cols - left]
        centred[top:, :left] = power[: rows - top, cols - left :]
        if self._is_half(power):  # P(−ν) = P(ν)
            mirrored = xp.flip(power[1 : top + 1, :], axis=(0, 1))
            centred[:top, : left + 1] = mirrored[:, cols - left - 1 :]
            centred[:top, left + 1 :] = mirrored[:, : cols - left - 1]
        else:
            centred[:top, :] = xp.roll(power[rows - top :, :], left, axis=1)
        centred *= self._gain
        return centred


class PixelSampler(_Sampler):
    """Any pitch, shift and rotation, with each pixel's integral in closed form.

    |Σ…|² is the transform of the field's autocorrelation R(k), so averaging over a pixel
    multiplies R by a sinc. R(−k) = R*(k), so half the lags suffice.
    """

    def __init__(self, arm: Arm, camera: SquareLawDetector, grid: Grid) -> None:
        super().__init__(arm, camera, grid, autocorrelation_grid(arm.grid.shape))
        rows, cols = arm.grid.shape
        lags = Indices((1 - rows, 0), (2 * rows - 1, cols))
        matrix = grid.steps / np.array(arm.order)[:, None]
        offset = np.divide(grid.centre, arm.order)
        self._sum = FourierSum(lags, Indices(grid.first, grid.shape), matrix, offset, self._backend)
        down, across = lags.mesh()
        cycles = [down * matrix[0, 0], across * matrix[1, 1]]  # per camera pixel, on its axes
        if grid.rotation:
            cycles = [cycles[0] + across * matrix[1, 0], cycles[1] + down * matrix[0, 1]]
        width = camera.aperture
        means = [np.sinc(width * axis) for axis in cycles]
        doubled = np.where(across > 0, 2.0, 1.0) / self._work[1]
        terms: list[tuple[Any, Any]] = [(doubled * means[1] * means[0], self._response())]
        if width and arm.slm.fill_factor and np.abs(matrix).max() > 1 / _COARSE_ORDER:
            terms = self._with_slopes(terms[0], doubled, cycles, means)
        self._terms = [(self._backend.array(a), self._backend.array(b)) for a, b in terms]

    def _with_slopes(
        self, flat: tuple[Array, Array], doubled: Array, cycles: list[Array], means: list[Array]
    ) -> list[tuple[Array, Array]]:
        """Add the envelope's slope times the fringes' first moment over a pixel, for each axis."""
        from scipy.special import spherical_jn

        width = self._camera.aperture
        node = width / np.sqrt(12)  # of two-point Gauss quadrature
        weights, mean_response = flat
        terms = []
        for axis, nudge in enumerate(((node, 0.0), (0.0, node))):
            ahead, behind = self._response(nudge), self._response((-nudge[0], -nudge[1]))
            mean_response = mean_response + (ahead + behind) / 2 - flat[1]
            angle = np.pi * width * cycles[axis]
            moment = -0.5j * width * np.sign(angle) * spherical_jn(1, np.abs(angle))
            terms.append((doubled * moment * means[1 - axis], (ahead - behind) / (2 * node)))
        return [(weights, mean_response), *terms]

    def irradiance(self, power: Tensor) -> Tensor:
        backend, xp = self._backend, self._backend.xp
        (rows, cols), work = self._arm.grid.shape, self._work
        halfway = xp.conj(backend.fft("rfft", power, work[1], 1)[:, :cols])
        lagged = backend.fft(
            "irfft" if self._is_half(power) else "ifft", halfway, work[0], 0, spend=True
        )
        autocorrelation = xp.concat([lagged[work[0] - rows + 1 :, :], lagged[:rows, :]])
        first, *others = (
            xp.real(self._sum(autocorrelation * weights)) * response
            for weights, response in self._terms
        )
        return xp.clip(sum(others, first), 0.0, None)  # rounding can take a null below zero


def sampler_for(arm: Arm, camera: SquareLawDetector, grid: Grid) -> PointSampler | PixelSampler:
    fits = np.less_equal(arm.grid.shape, grid.shape).all()
    return (PointSampler if is_plain_dft(camera) and fits else PixelSampler)(arm, camera, grid)
