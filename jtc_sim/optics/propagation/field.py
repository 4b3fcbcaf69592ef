"""Fields: a sampled one, and a panel's, which is sampled only when asked."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from itertools import pairwise
from math import prod

import numpy as np

from jtc_sim.optics.propagation.backend import DOUBLE, Tensor
from jtc_sim.optics.propagation.beam import Beam, Screen
from jtc_sim.optics.propagation.grid import Grid, centred, middle
from jtc_sim.schema.arrays import Array

_STRIP = 32  # columns that are left out of a transform together if they are dark
# Columns, in single and in double precision. Wider runs, and powers of two, fall out of the cache.
_WIDEST_RUN = {False: 304, True: 200}


class Field:
    """A complex amplitude in √W/m, so that |values|² is irradiance in W/m².

    With a `fill_factor` each sample is a flat pixel covering that share of its cell; without,
    it is a point that stands for the whole cell. To change a field, make a new one.
    """

    def __init__(
        self, values: Array, grid: Grid, wavelength: float, fill_factor: float | None = None
    ) -> None:
        self.values, self.grid = values, grid
        self.wavelength, self.fill_factor = wavelength, fill_factor

    @cached_property
    def values(self) -> Array:
        values = self._sample()
        values.flags.writeable = False  # the next element would not see a change
        return values

    def _sample(self) -> Array:
        raise NotImplementedError

    @property
    def irradiance(self) -> Array:
        return np.asarray(np.abs(self.values) ** 2)

    @property
    def power(self) -> float:
        area = prod(self.grid.pitch) * (self.fill_factor or 1.0)
        return float(self.irradiance.sum(dtype=float)) * area

    def as_panel(self) -> "PanelField":
        beam = Beam(self.grid, self.wavelength, self.fill_factor, self.grid.shape, DOUBLE)
        return PanelField(beam, np.array(self.values))


class PanelField(Field):
    """A beam, and a pattern in its box, which `transmit` turns into the pixels' transmission."""

    def __init__(
        self, beam: Beam, pattern: Array, transmit: Callable[[Tensor], Tensor] = lambda t: t
    ) -> None:
        self.beam, self.pattern, self.transmit, self.grid = beam, pattern, transmit, beam.panel
        self.wavelength, self.fill_factor = beam.wavelength, beam.fill_factor

    def through(self, screen: Screen) -> "PanelField":
        beam = replace(self.beam, screens=(*self.beam.screens, screen))
        return PanelField(beam, self.pattern, self.transmit)

    @property
    def is_real(self) -> bool:
        backend = self.beam.backend
        sample = self.transmit(backend.array(self.pattern[:1, :1]))
        return not backend.is_complex(sample) and (not self.beam.screens or self.beam.is_real())

    def lit_columns(self) -> list[slice]:
        """Runs of columns, outside which there is no light."""
        width = self.beam.lit_shape[1]
        backend = self.beam.backend
        if self.beam.dark or self.beam.blurs or backend.is_gpu or backend.keeps(self.pattern):
            return [slice(0, width)]
        widest = _WIDEST_RUN[backend.double]
        strips = np.logical_or.reduceat(self.pattern.any(axis=0), np.arange(0, width, _STRIP))
        edges = [
            _STRIP * n for n, (a, b) in enumerate(pairwise([0, *strips.tolist(), 0])) if a != b
        ]
        return [
            slice(start, min(start + widest, end, width))
            for first, end in zip(edges[::2], edges[1::2], strict=True)
            for start in range(first, min(end, width), widest)
        ] or [slice(0, 1)]

    def relative(self, columns: slice = slice(None)) -> Tensor:
        """On the lit part of the panel, or one of its runs, over the amplitude on the axis."""
        beam = self.beam
        field = self.transmit(beam.backend.array(self.pattern[:, columns]))
        if beam.box != (shape := beam.lit_shape):
            box, field = field, beam.backend.empty(shape, beam.backend.is_complex(field))
            field[...] = beam.dark
            field[middle(shape, beam.box)] = box
        screened = beam.screened() if beam.screens else None
        return field if screened is None else field * screened[:, columns]

    def without_leak(self) -> "PanelField":
        """What the pattern adds to the dark panel's field. It is lit only in the pattern's box."""
        dark, transmit = self.beam.dark, self.transmit
        return PanelField(replace(self.beam, dark=0.0), self.pattern, lambda t: transmit(t) - dark)

    def _sample(self) -> Array:
        lit = self.beam.backend.host(self.relative()) * self.beam.irradiance**0.5
        return centred(lit, self.grid.shape)

    def as_panel(self) -> "PanelField":
        return self
