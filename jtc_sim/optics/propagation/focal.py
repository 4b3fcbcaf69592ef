"""The field behind a lens."""

import numpy as np

from jtc_sim.optics.propagation.beam import Focus
from jtc_sim.optics.propagation.field import Field, PanelField
from jtc_sim.optics.propagation.fourier import FourierSum, Indices
from jtc_sim.optics.propagation.grid import Grid, as_pair
from jtc_sim.optics.propagation.pixel_integrals import Pixels, irradiance
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.cache import prepared


@prepared
def _sum_onto(focus: Focus, grid: Grid) -> FourierSum:
    beam = focus.beam
    return FourierSum(
        Indices.of(beam.lit), Indices.of(grid), *focus.frequencies(grid), beam.backend
    )


class FocalField(Field):
    """The field behind a lens. It keeps the `pupil`, so a camera can integrate it on any pixels.

    Its values lie on `onto`, or else span one order with as many samples as the panel has.
    """

    def __init__(self, pupil: PanelField, focal_length: float, onto: Grid | None = None) -> None:
        self.pupil, self.focus, self.onto = pupil, Focus(pupil.beam, focal_length), onto
        shape = pupil.grid.shape
        self.grid = onto or Grid(shape, as_pair(np.divide(self.focus.order, shape)))
        self.wavelength, self.fill_factor = pupil.wavelength, None

    def _sum(self) -> Array:
        return self.focus.beam.backend.host(_sum_onto(self.focus, self.grid)(self.pupil.relative()))

    def _sample(self) -> Array:
        focus, (y, x), (top, left) = self.focus, self.grid.positions(), self.pupil.grid.centre
        tilt = np.exp(-2j * np.pi * (y * top + x * left) / (self.wavelength * focus.focal_length))
        return np.asarray(self._sum() * focus.envelope(y, x) * tilt * focus.gain**0.5 / 1j)

    @property
    def irradiance(self) -> Array:
        if any((beam := self.focus.beam).dispersion):  # `values` is then one wavelength's
            points = Pixels(self.grid, 0.0)
            return beam.backend.host(irradiance(self.focus, points, [(self.pupil, 1.0)])[0])
        size = np.abs(self._sum())
        size *= self.focus.envelope(*self.grid.positions()) * self.focus.gain**0.5
        return np.asarray(size * size)
