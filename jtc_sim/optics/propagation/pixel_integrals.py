"""From the field in a lens's pupil to the mean irradiance on each camera pixel.

Each slice needs only |FFT|² on a work grid. The step from there to the camera is linear, so slices
that share a read-out share it.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from itertools import groupby
from math import inf

import numpy as np

from jtc_sim.optics.propagation.backend import Tensor
from jtc_sim.optics.propagation.beam import Focus
from jtc_sim.optics.propagation.fourier import Indices
from jtc_sim.optics.propagation.grid import Grid, Pair
from jtc_sim.optics.propagation.power import Light, PowerGrid, Sums
from jtc_sim.optics.propagation.routes import Task, fastest_route, has_slopes
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.cache import prepared
from jtc_sim.schema.threads import one_blas_thread


@dataclass(frozen=True)
class Pixels:
    """A camera's pixels. `aperture` is the width that integrates, in pitches."""

    grid: Grid
    aperture: float
    block: float | None = None
    """The diameter of an opaque disc on the axis."""

    def unblocked(self) -> Array | float:
        if self.block is None:
            return 1.0
        y, x = self.grid.positions()
        return np.asarray(y**2 + x**2 > (self.block / 2) ** 2)


def is_plain_dft(focus: Focus, grid: Grid, aperture: float) -> bool:
    matrix, offset = focus.frequencies(grid)
    return not (aperture or offset.any() or any(focus.beam.dispersion)) and bool(
        np.abs(matrix * grid.shape - np.eye(2)).max() < 1e-12
    )


def _response(focus: Focus, pixels: Pixels, nudge: Pair = (0.0, 0.0)) -> Array:
    """W/m² for each unit of |Σ|², `nudge` pixels from each pixel's centre."""
    y, x = (axis.astype(focus.beam.backend.host_type) for axis in pixels.grid.positions(nudge))
    envelope = focus.envelope(y, x)
    return np.asarray(envelope**2 * (focus.gain * pixels.unblocked()))


def _responses(focus: Focus, pixels: Pixels) -> list[Array]:
    """What multiplies the fringes' mean over a pixel; and any slopes, for their first moments."""
    centre = _response(focus, pixels)
    if not has_slopes(focus, pixels.grid, pixels.aperture):
        return [centre]
    node = pixels.aperture / np.sqrt(12)  # of two-point Gauss quadrature
    mean, slopes = centre, []
    for down, across in ((node, 0.0), (0.0, node)):
        ahead, behind = (_response(focus, pixels, (by * down, by * across)) for by in (1, -1))
        mean = mean + (ahead + behind) / 2 - centre
        slopes.append((ahead - behind) / (2 * node))
    return [mean, *slopes]


class PointSampler:
    """The ideal camera: one diffraction order at points, which is the FFT itself."""

    def __init__(self, focus: Focus, pixels: Pixels, is_real: bool) -> None:
        self._backend = focus.beam.backend
        self.power = PowerGrid(pixels.grid.shape, self._backend, is_real)
        self.total = self.power.total
        self._gain = self._backend.array(_response(focus, pixels))

    def on_camera(self, sums: Sums) -> Tensor:
        (rows, cols), xp, power = self.power.shape, self._backend.xp, sums.power
        top, left, centred = rows // 2, cols // 2, self._backend.empty((rows, cols))
        centred[top:, left:] = power[: rows - top, : cols - left]
        centred[top:, :left] = power[: rows - top, cols - left :]
        if self.power.is_real:  # P(−ν) = P(ν)
            mirrored = xp.flip(power[1 : top + 1, :], axis=(0, 1))
            centred[:top, : left + 1] = mirrored[:, cols - left - 1 :]
            centred[:top, left + 1 :] = mirrored[:, : cols - left - 1]
        else:
            centred[:top, :] = xp.roll(power[rows - top :, :], left, axis=1)
        centred *= self._gain
        return centred


class PixelSampler:
    """Any pitch, shift and rotation, with each pixel's integral in closed form.

    A real field's irradiance is the same at u and −u, so a centred camera needs half of its rows.
    """

    def __init__(self, focus: Focus, pixels: Pixels, is_real: bool) -> None:
        beam, grid = focus.beam, pixels.grid
        self._backend, self._shape, (rows, cols) = beam.backend, grid.shape, grid.shape
        self._responses = [
            beam.backend.xp.broadcast_to(beam.backend.array(each), grid.shape)
            for each in _responses(focus, pixels)
        ]
        self._is_halved = is_real and not any(grid.centre) and len(self._responses) == 1
        half = Indices((0, -(cols // 2)), (rows // 2 + 1, cols // 2 * 2 + 1))
        outputs = half if self._is_halved else Indices.of(grid)
        self._route = fastest_route(Task(focus, grid, pixels.aperture, outputs, is_real))
        self.total = self._route.total

    def on_camera(self, sums: Sums) -> Tensor:
        xp, (height, width), image = self._backend.xp, self._shape, self._backend.empty(self._shape)
        for rows, terms in self._route.terms(sums):  # rounding can take a null below zero
            if not self._is_halved:
                first, *others = (
                    t * r[rows, :] for t, r in zip(terms, self._responses, strict=True)
                )
                image[rows, :] = xp.clip(sum(others, first), 0.0, inf)
                continue
            half, middle = xp.clip(terms[0], 0.0, inf), height // 2
            below = slice(middle + rows.start, min(middle + rows.stop, height))
            above = slice(middle - rows.stop + 1, min(middle - rows.start + 1, middle))
            for side, means in ((below, half), (above, xp.flip(half, axis=(0, 1)))):
                means = means[: side.stop - side.start, :width]
                self._backend.scale_into(image[side, :], means, self._responses[0][side, :])
        return image


@prepared
def _sampler(focus: Focus, pixels: Pixels, is_real: bool) -> PointSampler | PixelSampler:
    """The fastest exact route."""
    fits = np.less_equal(focus.beam.lit_shape, pixels.grid.shape).all()
    is_fft = fits and is_plain_dft(focus, pixels.grid, pixels.aperture)
    return (PointSampler if is_fft else PixelSampler)(focus, pixels, is_real)


@one_blas_thread()
def irradiance(
    focus: Focus, pixels: Pixels, lights: Iterable[Light], threads: int = 1
) -> tuple[Tensor, float]:
    """Σ dwell·irradiance, as the mean on each camera pixel in W/m², and Σ dwell."""
    total, total_dwell = None, 0.0
    for is_real, alike in groupby(lights, lambda light: light[0].is_real):
        sampler = _sampler(focus, pixels, is_real)
        image = sampler.on_camera(sums := sampler.total(alike, threads))
        total, total_dwell = image if total is None else total + image, total_dwell + sums.dwell
    return total, total_dwell
