"""The laser and its beam."""

import re
from math import prod
from typing import Annotated, Literal

import numpy as np
import pydantic

from jtc_sim.optics.elements.element import ADDITIVE, SETTING, Element, Imperfection, Tolerance
from jtc_sim.optics.propagation.backend import DOUBLE, Backend
from jtc_sim.optics.propagation.grid import Grid
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.model import or_word
from jtc_sim.schema.quantities import (
    Diameter,
    Displacement,
    Linewidth,
    Number,
    Power,
    Wavelength,
    split_number,
    twice,
)

_LINEWIDTHS = Tolerance("m", 2e-12, 2e-8, applies=lambda mounted: mounted.has_dmd)
_OFF_CENTRE = Imperfection(additive=True, needs=("waist",))
_Waist = Annotated[
    tuple[Diameter, Diameter],
    pydantic.BeforeValidator(twice, json_schema_input_type=Diameter | tuple[Diameter, Diameter]),
    pydantic.PlainSerializer(lambda pair: pair[0] if pair[0] == pair[1] else pair),
]
PLANCK_TIMES_C = 6.62607015e-34 * 299_792_458  # J·m


def photon_energy(wavelength: float) -> float:
    return PLANCK_TIMES_C / wavelength


def _attenuation(value: object) -> float:
    if isinstance(value, str) and (density := re.fullmatch(r"(?i)\s*(?:OD|ND)\s*(.+)", value)):
        value = f"{10 * split_number(density[1])[0]} dB"
    number, unit = split_number(value)
    factor = 10 ** min(number / 10, 99) if unit == "dB" else number
    if unit not in ("", "dB") or factor < 1:
        raise ValueError("is the factor that divides the power, 1 or more: 1000, 30 dB or OD 3")
    return factor


_Factor = Annotated[Number, pydantic.Field(le=1e20), pydantic.BeforeValidator(_attenuation)]


class Source(Element):
    """A collimated beam.

    Uniform, it spreads its power P over the whole panel. Gaussian, its irradiance is
    2P/(π·w_y·w_x)·exp(−2y²/w_y² − 2x²/w_x²) about its centre. An iris on the axis then cuts it.

    Examples
    --------
    >>> Source(power="5 mW", attenuation="OD 1").delivered_power
    0.0005
    """

    wavelength: Annotated[Wavelength, SETTING] = 633e-9
    """In vacuum."""
    linewidth: Annotated[Linewidth, Imperfection(additive=True, tolerance=_LINEWIDTHS)] = 0.0
    """Δλ, the full width at half maximum of a Gaussian line. It acts at a DMD."""
    power: Annotated[Power, SETTING] = 1e-3
    """Before attenuation."""
    attenuation: Annotated[
        _Factor | Literal["auto"] | None, or_word(_Factor | None, "auto"), SETTING
    ] = None
    """The factor that divides the power: 1000, `30 dB` or `OD 3`. `auto` is the neutral-density
    filter that the exposure needs; it is the default unless an exposure time is given."""
    waist: Annotated[_Waist | None, Imperfection(additive=True, implied_by=("centre",))] = None
    """w, the 1/e² irradiance radius of a Gaussian beam, one value or [y, x], as it falls on the
    panel. Left out, the beam is uniform."""
    centre: Annotated[tuple[Displacement, Displacement], _OFF_CENTRE] = (0.0, 0.0)
    """[y, x] of a Gaussian beam's centre, from the panel's."""
    iris: Annotated[Diameter | None, ADDITIVE] = None
    """The diameter of a stop in the SLM's plane."""

    @property
    def given_attenuation(self) -> float:
        return 1.0 if self.attenuation is None or self.attenuation == "auto" else self.attenuation

    @property
    def delivered_power(self) -> float:
        return self.power / self.given_attenuation

    def peak_irradiance(self, panel: Grid) -> float:
        """At the beam's centre, in W/m²."""
        if self.waist is not None:
            return 2 * self.delivered_power / (np.pi * self.waist[0] * self.waist[1])
        return self.delivered_power / (prod(panel.shape) * prod(panel.pitch))

    @property
    def is_separable(self) -> bool:
        return self.iris is None

    def screen(
        self, y: Array, x: Array, panel: Grid, wavelength: float, backend: Backend = DOUBLE
    ) -> Array | float:
        """The amplitude, relative to that at the beam's centre."""
        profile: Array | float = 1.0
        if self.waist is not None:
            down, across = ((at - self.centre[i]) / self.waist[i] for i, at in enumerate((y, x)))
            profile = np.exp(-(down**2)) * np.exp(-(across**2))
        return profile if self.iris is None else profile * (y**2 + x**2 <= (self.iris / 2) ** 2)
