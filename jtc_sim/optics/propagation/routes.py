"""Exact routes from fields to their mean |Σ…|² over a camera's pixels.

|Σ…|² is the transform of the field's autocorrelation R(k), which reaches `lags` each way.
"""

import operator
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import ceil, prod
from typing import Protocol

import numpy as np
from scipy.fft import next_fast_len
from scipy.special import spherical_jn

from jtc_sim.optics.propagation.axis_sums import AxisSum
from jtc_sim.optics.propagation.backend import DOUBLE, Tensor
from jtc_sim.optics.propagation.beam import Focus
from jtc_sim.optics.propagation.field import PanelField
from jtc_sim.optics.propagation.fourier import Indices
from jtc_sim.optics.propagation.grid import Grid, mapped
from jtc_sim.optics.propagation.interpolation import OVERSAMPLING, Banded, Line
from jtc_sim.optics.propagation.power import Light, PowerGrid, Sums
from jtc_sim.optics.propagation.shearing import real_sum
from jtc_sim.schema.arrays import Array, Shape

_CACHED = 1 << 16  # samples
_MOST_FRINGES = 4  # from one pixel to the next
_SMALL_BOX = 0.6  # of a leaking panel
_COARSE_ORDER = 500  # in orders of fewer pixels, the envelope's slope across a pixel counts


@dataclass(frozen=True)
class Task:
    """`aperture` is the width that integrates, in pitches."""

    focus: Focus
    grid: Grid
    aperture: float
    outputs: Indices
    is_real: bool

    def line(self, axis: int, highest: int) -> Line:
        """For a camera that is square to the panel."""
        matrix, offset = self.focus.frequencies(self.grid)
        step = matrix[axis, axis]
        centres = step * self.outputs.along(axis) + offset[axis]
        return Line(centres, self.aperture * step, highest, self.focus.beam.backend)


Blocks = Iterator[tuple[slice, list[Tensor]]]
"""Rows of the outputs, with their means and then any first moments."""


class Route(Protocol):
    def total(self, lights: Iterable[Light], threads: int = 1) -> Sums: ...

    def terms(self, sums: Sums) -> Blocks: ...


def has_slopes(focus: Focus, grid: Grid, aperture: float) -> bool:
    is_coarse = np.abs(focus.frequencies(grid)[0]).max() > 1 / _COARSE_ORDER
    return bool(aperture and focus.beam.fill_factor and is_coarse)


def is_separable(focus: Focus, grid: Grid, aperture: float) -> bool:
    """Whether a pixel's mean is best taken along the panel's rows, and then along its columns."""
    matrix = focus.frequencies(grid)[0]
    is_wide = (matrix.diagonal() * focus.beam.lit_shape > _MOST_FRINGES).any()
    is_mixed = matrix[0, 1] or matrix[1, 0] or any(focus.beam.dispersion)
    return not (is_wide or is_mixed or has_slopes(focus, grid, aperture))


def autocorrelation_grid(lags: Shape, oversampling: float = 1.0) -> Shape:
    rows, cols = (next_fast_len(ceil(oversampling * (2 * n - 1)), real=True) for n in lags)
    return rows, cols


class _Interpolated:
    """For a camera that is square to the panel: a finer FFT, and a banded matrix on each axis."""

    def __init__(
        self, task: Task, lags: Shape, dark: PanelField | None = None, *, keeps_field: bool = False
    ) -> None:
        backend, work = task.focus.beam.backend, autocorrelation_grid(lags, OVERSAMPLING)
        down, across = (
            task.line(axis, highest).kernel(work[axis], (-highest, highest))
            for axis, highest in enumerate((lags[0] - 1, lags[1] - 1))
        )
        self.work, self.first_row = work, int(down.needed[0])
        self._down, self._across = Banded(down, self.first_row, backend), Banded(across, 0, backend)
        self.power = PowerGrid(
            work, backend, task.is_real, down.needed, dark, keeps_field=keeps_field
        )

    def total(self, lights: Iterable[Light], threads: int = 1) -> Sums:
        return self.power.total(lights, threads)

    def terms(self, sums: Sums) -> Blocks:
        return (
            (rows, [means]) for rows, means in self._down.down(self._across.across(sums.power).T)
        )


class _BesideEvenLeak:
    """|A + L|² = |A|² + 2·Re(A·L*) + |L|², for a leak L that is a column times a row.

    The pattern's own field A needs only a small grid, and L's fine fringes go into its matrices.
    """

    def __init__(self, task: Task, profiles: tuple[Array, Array]) -> None:
        beam, self._backend = task.focus.beam, task.focus.beam.backend
        self._own = _Interpolated(task, beam.box, keeps_field=True)
        kernels, self._leak = [], []
        for axis, profile in enumerate((profiles[0] * beam.dark, profiles[1])):
            line, places = (
                task.line(axis, len(profile)),
                np.arange(len(profile)) - beam.box_corner[axis],
            )
            (offsets, weights), pixels = line.nodes, np.arange(len(line.centres))
            step = task.focus.frequencies(task.grid)[0][axis, axis]
            at_centres = AxisSum(places, pixels, step, line.centres[0], 1, DOUBLE)
            leak = at_centres(profile * np.exp(-2j * np.pi * np.outer(offsets, places))).T
            self._leak.append(self._backend.array(np.abs(leak) ** 2 @ weights))
            band = 0, beam.box[axis] - 1
            kernels.append(line.kernel(self._own.work[axis], band, 2**0.5 * leak.conj()))
        self._down = Banded(kernels[0].for_real_part(), 2 * self._own.first_row, self._backend)
        self._across = Banded(kernels[1], 0, self._backend)

    def total(self, lights: Iterable[Light], threads: int = 1) -> Sums:
        return self._own.total(((field.without_leak(), dwell) for field, dwell in lights), threads)

    def terms(self, sums: Sums) -> Blocks:
        parts = self._backend.as_pairs(self._across.across(sums.field)).T
        down, row = self._leak[0][:, None] * sums.dwell, self._leak[1]
        for (rows, (means,)), (_, cross) in zip(
            self._own.terms(sums), self._down.down(parts), strict=True
        ):
            means += cross
            means += down[rows, :] * row
            yield rows, [means]


def _moment(cycles: Array, width: float) -> Array:
    """The mean of x·exp(−2πi·cycles·x) over a pixel of that width."""
    angle = np.pi * width * cycles
    return np.asarray(-0.5j * width * np.sign(angle) * spherical_jn(1, np.abs(angle)))


class _ThroughLags:
    """For any camera. A pixel's mean multiplies R by a sinc, and that over wavelengths by a
    visibility. R(−k) = R*(k), so half the lags suffice."""

    def __init__(self, task: Task, lags: Shape, dark: PanelField | None = None) -> None:
        beam, (rows, cols), width = task.focus.beam, lags, task.aperture
        self._backend, self._lags = beam.backend, lags
        self.power = PowerGrid(autocorrelation_grid(lags), beam.backend, task.is_real, None, dark)
        matrix, offset = task.focus.frequencies(task.grid)
        self._sum = real_sum(lags, task.outputs, matrix, offset, beam.backend)
        down, across = (
            axis.astype(beam.backend.host_type)
            for axis in Indices((1 - rows, 0), (2 * rows - 1, cols)).mesh()
        )
        with_slopes = has_slopes(task.focus, task.grid, width)

        def weights(strip: slice) -> list[Tensor]:
            cycles = mapped(matrix.T, down, across[:, strip])  # per camera pixel, on its axes
            means = [np.sinc(width * axis) for axis in cycles]
            scale = beam.visibility(down, across[:, strip]) / self.power.shape[1]
            terms = [scale * means[1] * means[0]]
            if with_slopes:
                terms += [scale * _moment(cycles[i], width) * means[1 - i] for i in (0, 1)]
            return list(map(beam.backend.array, terms))

        self._strips = beam.backend.blocks(cols, 2 * rows, _CACHED)
        self._weights = list(zip(*map(weights, self._strips), strict=True))

    def total(self, lights: Iterable[Light], threads: int = 1) -> Sums:
        return self.power.total(lights, threads)

    def terms(self, sums: Sums) -> Blocks:
        backend, xp = self._backend, self._backend.xp
        rows, work = self._lags[0], self.power.shape
        halfway = backend.fft("rfft", sums.power, work[1], 1)
        kind = "irfft" if self.power.is_real else "ifft"

        def autocorrelation(strip: slice) -> Tensor:
            lagged = backend.fft(kind, xp.conj(halfway[:, strip]), work[0], 0, overwrite=True)
            return xp.concat([lagged[work[0] - rows + 1 :, :], lagged[:rows, :]])

        return self._summed(map(autocorrelation, self._strips))

    def of_product(self, column: Array, row: Array) -> Blocks:
        """For a field that is a column times a row. Its R is one too, and needs no transform."""
        down, across = (np.correlate(line, line, "full") for line in (column, row))
        down = self._backend.array(down[:, None])
        across = self._backend.array(across[len(row) - 1 :] * self.power.shape[1])
        return self._summed(down * across[strip] for strip in self._strips)

    def _summed(self, strips: Iterable[Tensor]) -> Blocks:
        """R comes in strips of columns, each of which is used while it is still in cache."""
        strips = strips if len(self._weights) == 1 else list(strips)
        sums = (self._sum(map(operator.mul, strips, weights)) for weights in self._weights)
        for blocks in zip(*sums, strict=True):
            yield blocks[0][0], [term for _, term in blocks]


class _BesideAnyLeak:
    """A leaking panel's own light is the same in every frame, and is worked out once. What a
    pattern adds to R reaches only half as far, so it needs a much smaller grid."""

    def __init__(self, task: Task, route: type[_Interpolated | _ThroughLags]) -> None:
        beam, lit = task.focus.beam, np.array(task.focus.beam.lit_shape)
        dark = PanelField(beam, np.full(beam.box, beam.dark))
        whole = route(task, beam.lit_shape)
        if isinstance(whole, _ThroughLags) and (profiles := beam.profiles()):
            blocks = whole.of_product(profiles[0] * beam.dark, profiles[1])
        else:
            blocks = whole.terms(whole.total([(dark, 1.0)]))
        self._leak = [terms for _, terms in blocks]
        down, across = np.minimum((lit + beam.box) // 2 + 1, lit).tolist()
        self._route = route(task, (down, across), dark)
        self._aliased = self._route.total([(dark, 1.0)]).power

    def total(self, lights: Iterable[Light], threads: int = 1) -> Sums:
        sums = self._route.total(lights, threads)
        sums.power[...] -= self._aliased if sums.dwell == 1 else sums.dwell * self._aliased
        return sums

    def terms(self, sums: Sums) -> Blocks:
        for (rows, terms), leaks in zip(self._route.terms(sums), self._leak, strict=True):
            for term, leak in zip(terms, leaks, strict=True):
                term += leak if sums.dwell == 1 else sums.dwell * leak
            yield rows, terms


def fastest_route(task: Task) -> Route:
    beam, is_square = task.focus.beam, is_separable(task.focus, task.grid, task.aperture)
    route = _Interpolated if is_square else _ThroughLags
    if prod(beam.box) >= _SMALL_BOX * prod(beam.lit_shape):
        return route(task, beam.lit_shape)
    profiles = beam.profiles() if is_square else None
    return _BesideEvenLeak(task, profiles) if profiles else _BesideAnyLeak(task, route)
