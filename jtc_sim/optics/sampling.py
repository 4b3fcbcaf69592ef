"""From the field in a lens's pupil to the mean irradiance on each camera pixel.

It takes two steps. `power` is |FFT|² on a work grid, and is all that has to be done for each
slice. `irradiance` is linear in it, so slices that share a read-out share that step.
"""

from typing import Any

import numpy as np
from scipy.fft import next_fast_len

from jtc_sim.optics.arm import Arm
from jtc_sim.optics.backend import Tensor
from jtc_sim.optics.detector import SquareLawDetector
from jtc_sim.optics.field import Grid, Pair, pixel_envelope
from jtc_sim.optics.transform import FourierSum, Indices
from jtc_sim.schema.arrays import Array, Shape

_BLOCK_SAMPLES = 1 << 16  # rows are transformed and squared in blocks that stay in cache
_COARSE_ORDER = 500  # in orders of fewer pixels, the envelope's slope across a pixel counts


def is_plain_dft(camera: SquareLawDetector) -> bool:
    return not (camera.has_own_grid or camera.aperture or camera.rotation or any(camera.shift))


def autocorrelation_grid(lit: Shape) -> Shape:
    return next_fast_len(2 * lit[0] - 1, real=True), next_fast_len(2 * lit[1] - 1, real=True)


class _Sampler:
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

    def power(self, field: Tensor, lit_columns: tuple[slice, ...] = (slice(None),)) -> Tensor:
        """|FFT|² on the work grid; for a real field, only the rows of frequency ≥ 0."""
        backend, (rows, cols) = self._backend, self._work
        kind, kept = ("fft", rows) if backend.is_complex(field) else ("rfft", rows // 2 + 1)
        parts = [
            (columns, backend.fft(kind, field[:, columns], rows, 0)) for columns in lit_columns
        ]
        power = backend.xp.empty((kept, cols), dtype=backend.dtype(), device=backend.device)
        step = kept if backend.device == "cuda" else max(_BLOCK_SAMPLES // cols // 8, 1) * 8
        for start in range(0, kept, step):
            block = backend.zeros((min(step, kept - start), cols), is_complex=True)
            for columns, part in parts:
                block[:, : field.shape[1]][:, columns] = part[start : start + step, :]
            size = backend.xp.abs(backend.fft("fft", block, cols, 1, spend=True))
            size *= size
            power[start : start + step, :] = size
        return power

    def _is_half(self, power: Tensor) -> bool:
        return bool(power.shape[0] < self._work[0])

    def unfolded(self, power: Tensor) -> Tensor:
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
        rows, cols = self._work
        centred = self._backend.xp.roll(self.unfolded(power), (rows // 2, cols // 2), axis=(0, 1))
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
