"""What stays the same from one pattern to the next, on either side of a lens."""

from dataclasses import dataclass, replace
from math import prod
from typing import Any, Protocol

import numpy as np

from jtc_sim.optics.propagation.backend import DOUBLE, Backend, Tensor
from jtc_sim.optics.propagation.grid import IDENTITY, Grid, Matrix, Pair, as_pair, mapped, middle
from jtc_sim.schema.arrays import Array, Shape
from jtc_sim.schema.cache import prepared


class Screen(Protocol):
    """An element that multiplies the field in the panel's plane."""

    @property
    def is_separable(self) -> bool:
        """Whether it is a function of y times one of x."""

    def screen(
        self, y: Array, x: Array, panel: Grid, wavelength: float, backend: Backend
    ) -> Array | float:
        """On the host. It need be no more precise than the back end."""


@dataclass(frozen=True)
class Beam:
    """The field is √`irradiance` × each screen × a transmission t, on pixels of `fill_factor`.

    A pattern sets t in the centred box of shape `box`. Elsewhere t is `dark`.
    """

    panel: Grid
    wavelength: float
    fill_factor: float | None
    box: Shape
    backend: Backend
    dark: complex = 0.0
    irradiance: float = 1.0
    screens: tuple[Screen, ...] = ()
    blurs: bool = False
    """Whether a pixel's value reaches its neighbours."""
    blaze: Pair = (0.0, 0.0)
    """Where one pixel's light is brightest, in orders from the axis."""
    foreshortening: Matrix = IDENTITY
    dispersion: Pair = (0.0, 0.0)
    """σ, in orders, of the line along which the wavelengths are spread."""

    @property
    def lit_shape(self) -> Shape:
        """Of the part of the panel that gives light: all of it if dark pixels leak."""
        return self.panel.shape if self.dark else self.box

    @property
    def lit(self) -> Grid:
        return replace(self.panel, shape=self.lit_shape)

    @property
    def box_corner(self) -> Shape:
        """In the lit part of the panel."""
        rows, cols = middle(self.lit_shape, self.box)
        return int(rows.start), int(cols.start)

    @property
    def pixel_area(self) -> float:
        return prod(self.panel.pitch) * (self.fill_factor or 1.0)

    def envelope(self, down: Array, across: Array) -> Array | float:
        """One pixel's own pattern, sinc(√F·(ν − blaze)) on each axis, for a fill factor F."""
        if self.fill_factor is None:
            return 1.0
        width, (top, left) = self.fill_factor**0.5, self.blaze
        return np.asarray(np.sinc(width * (down - top)) * np.sinc(width * (across - left)))

    def visibility(self, down: Array, across: Array) -> Array | float:
        """Of the fringes of two pixels that far apart."""
        if not any(self.dispersion):
            return 1.0
        cycles = self.dispersion[0] * down + self.dispersion[1] * across
        return np.asarray(np.exp(-2 * (np.pi * cycles) ** 2))

    def _screens_at(self, y: Array, x: Array, backend: Backend = DOUBLE) -> Any:
        screens = (each.screen(y, x, self.panel, self.wavelength, backend) for each in self.screens)
        return prod(screens, start=next(screens, 1.0))  # 1 × the first would copy it

    @prepared
    def is_real(self) -> bool:
        return not np.iscomplexobj(self._screens_at(np.zeros((1, 1)), np.zeros((1, 1))))

    @prepared
    def screened(self) -> Tensor | None:
        """The screens' product on `lit`, if it is not 1."""
        total = self._screens_at(*self.lit.positions(), self.backend)
        return None if np.isscalar(total) else self.backend.array(total)

    def profiles(self) -> tuple[Array, Array] | None:
        """A column and a row whose product is the screens' on `lit`, if there are any."""
        if not all(each.is_separable for each in self.screens):
            return None
        y, x = self.lit.positions()
        down = np.ravel(self._screens_at(y, np.zeros((1, 1))) * np.ones_like(y))
        brightest = int(np.abs(down).argmax())
        across = np.ravel(self._screens_at(y[brightest : brightest + 1], x) * np.ones_like(x))
        return (down / down[brightest], across) if abs(down[brightest]) > 1e-30 else None


@dataclass(frozen=True)
class Focus:
    """A beam in a lens's focal plane, where U(u) = √gain·envelope·Σₙ field[n]·exp(−2πi·n·ν)/i."""

    beam: Beam
    focal_length: float

    @property
    def order(self) -> Pair:
        """The spacing of the panel's diffraction orders, λf/p."""
        return as_pair(np.divide(self.beam.wavelength * self.focal_length, self.beam.panel.pitch))

    @property
    def cycles(self) -> Array:
        """The matrix that takes u, in metres, to ν, in cycles per pixel of the panel."""
        return np.asarray(self.beam.foreshortening / np.array(self.order)[:, None])

    @property
    def gain(self) -> float:
        """W/m² for each unit of |Σ|²."""
        beam = self.beam
        (yy, yx), (xy, xx) = beam.foreshortening  # a narrower beam spreads its light wider
        return (
            (yy * xx - yx * xy)
            * beam.irradiance
            * (beam.pixel_area / (beam.wavelength * self.focal_length)) ** 2
        )

    def envelope(self, y: Array, x: Array) -> Array | float:
        return self.beam.envelope(*mapped(self.cycles, y, x))

    def frequencies(self, grid: Grid) -> tuple[Array, Array]:
        """ν at a grid's index j is matrix·j + offset."""
        return self.cycles @ grid.steps, self.cycles @ grid.centre
