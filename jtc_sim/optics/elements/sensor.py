"""What a camera's pixels do: the EMVA 1288 chain from photons to digital numbers."""

from collections.abc import Mapping
from math import floor, hypot, inf
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from pydantic import ValidationInfo

from jtc_sim.optics.elements.catalogue import Device
from jtc_sim.optics.elements.efficiency import EfficiencyCurve
from jtc_sim.optics.elements.element import ADDITIVE, SETTING, Imperfection
from jtc_sim.optics.elements.fixed_patterns import Specimen
from jtc_sim.optics.elements.read_out import Charging, Image, Recall
from jtc_sim.optics.elements.source import photon_energy
from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.optics.propagation.grid import Grid
from jtc_sim.schema.arrays import Array, Shape
from jtc_sim.schema.cache import prepared
from jtc_sim.schema.model import or_word
from jtc_sim.schema.quantities import (
    Bits,
    Duration,
    Fraction,
    Number,
    Share,
    Whole,
)

UNLIMITED_EXPOSURE = 1e-3  # s; what `auto` gives a camera that cannot saturate
_BRACKET_SATURATED = 3e-4  # longer exposures take more time, and gain nothing
_Electrons = Annotated[Number, pydantic.Field(ge=0, le=1e12)]
_Spread = Annotated[Fraction, pydantic.Field(le=0.5)]
_NOISE = Imperfection()


class Sensor(Device):
    exposure: Annotated[
        Duration | Literal["auto", "bracket"], or_word(Duration, "auto", "bracket"), SETTING
    ] = "auto"
    """The time for one slice. `auto` is one time for all slices. `bracket` adds shorter ones until
    no pixel saturates, for a [true count](counting.md)."""
    repeats: Annotated[Whole, pydantic.Field(ge=1, le=100), SETTING] = 4
    """How many read-outs are averaged at each of a bracket's three shortest times."""
    shortest_exposure: Annotated[Duration | None, SETTING] = None
    """That the camera can take."""
    longest_exposure: Annotated[Duration | None, SETTING] = None
    """Likewise."""
    saturated_fraction: Annotated[Fraction, pydantic.Field(le=0.9), SETTING] = 0.01
    """The share of pixels that `auto` saturates. An output camera's `auto` saturates none. For
    the longest time of a `bracket` the default is 0.03%."""
    quantum_efficiency: Annotated[Share | None, SETTING] = None
    """η, electrons per photon. With a curve it is the curve's peak. Written beside a `device`, it
    replaces that device's curve."""
    efficiency_curve: Annotated[EfficiencyCurve | None, SETTING] = None
    """A [table](tables.md) of [wavelength, η] rows. Beyond its ends the camera sees nothing."""
    full_well: Annotated[
        Annotated[_Electrons, pydantic.Field(ge=1)] | None,
        Imperfection(name="saturation", implied_by=("bits",)),
    ] = None
    """In electrons."""
    read_noise: Annotated[_Electrons, Imperfection(implied_by=("row_noise",))] = 0.0
    """In electrons rms."""
    row_noise: Annotated[_Electrons, Imperfection(needs=("read_noise",))] = 0.0
    """The part of the read noise that a whole row shares, drawn afresh for each frame."""
    dark_current: Annotated[_Electrons, _NOISE] = 0.0
    """In electrons per second."""
    prnu: Annotated[_Spread, ADDITIVE] = 0.0
    """The fixed relative spread of the pixels' sensitivity."""
    row_prnu: Annotated[_Spread, ADDITIVE] = 0.0
    """Likewise, of a sensitivity that a whole row shares."""
    column_prnu: Annotated[_Spread, ADDITIVE] = 0.0
    """And of one that a whole column shares."""
    prnu_correlation: Annotated[tuple[Fraction, Fraction], SETTING] = (0.0, 0.0)
    """Between neighbouring [rows, columns] in those two: 0 for stripes, near 1 for shading."""
    nonlinearity: Annotated[
        Fraction, pydantic.Field(le=0.1), Imperfection(needs=("full_well",))
    ] = 0.0
    """EMVA 1288's linearity error, (LE_max − LE_min)/2, of a response that bends as a parabola
    from dark to saturation. With no saturation it bends up to the frame's brightest pixel."""
    dsnu: Annotated[_Electrons, _NOISE] = 0.0
    """The fixed spread of the pixels' offset, in electrons rms."""
    row_dsnu: Annotated[_Electrons, _NOISE] = 0.0
    """Likewise, of an offset that a whole row shares."""
    column_dsnu: Annotated[_Electrons, _NOISE] = 0.0
    """And of one that a whole column shares."""
    shot_noise: Annotated[bool | None, Imperfection(ideal=False)] = None
    """By default on if efficiency, full well, read noise or dark current is given."""
    bits: Annotated[Bits | None, Imperfection(needs=("full_well",))] = None
    """The depth of the converter."""
    gain: Annotated[Annotated[_Electrons, pydantic.Field(ge=1e-6)] | None, SETTING] = None
    """Electrons per digital number. By default the full well just fills the converter."""
    black_level: Annotated[Number, pydantic.Field(ge=0, le=65535), SETTING] = 0.0
    """The mean digital number of a dark pixel. It need not be whole."""

    @classmethod
    def expand(cls, written: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if str(written.get("exposure")).strip().lower() == "bracket":
            written = {"saturated_fraction": _BRACKET_SATURATED} | written
        efficiencies = dict.fromkeys(("quantum_efficiency", "efficiency_curve"))
        # What is written of the efficiency replaces all of a device's.
        curve = written.get("efficiency_curve")
        only_reads = isinstance(curve, Mapping) and not curve.keys() & {"file", "rows"}
        has_own = written.get("quantum_efficiency") is not None or curve is not None
        is_own = "device" in written and has_own and not only_reads
        return super().expand(efficiencies | written if is_own else written, info)

    @pydantic.model_validator(mode="after")
    def _has_range(self) -> Self:
        if self.bits is not None and self.black_level >= 2**self.bits - 1:
            raise ValueError(f"black_level must be below {2**self.bits - 1} at {self.bits} bits")
        if self.row_noise > self.read_noise:
            raise ValueError("row_noise is a part of read_noise, so it cannot be larger")
        if (self.shortest_exposure or 0) > (self.longest_exposure or inf):
            raise ValueError("shortest_exposure must not be longer than longest_exposure")
        return self

    @property
    def usable_wavelengths(self) -> tuple[float, float] | None:
        if self.efficiency_curve is None:
            return self.wavelengths
        lengths, shares = np.array(self.efficiency_curve).T
        seen = np.flatnonzero(shares)
        low, high = lengths[max(seen[0] - 1, 0)], lengths[min(seen[-1] + 1, len(lengths) - 1)]
        bounds = sorted(self.wavelengths or (0.0, inf))
        return max(float(low), bounds[0]), min(float(high), bounds[1])

    @prepared
    def efficiency(self, wavelength: float) -> float:
        """η, which is 0 outside the camera's wavelengths."""
        if not super().works_at(wavelength):
            return 0.0
        if self.efficiency_curve is None:
            return self.quantum_efficiency or 1.0
        lengths, shares = np.array(self.efficiency_curve).T
        peak = self.quantum_efficiency or shares.max()
        return float(np.interp(wavelength, lengths, shares) * peak / shares.max())

    def works_at(self, wavelength: float) -> bool:
        return self.efficiency(wavelength) > 0

    @property
    def has_shot_noise(self) -> bool:
        is_efficient = self.quantum_efficiency or self.efficiency_curve
        counts = is_efficient or self.full_well or self.read_noise or self.dark_current
        return bool(counts) if self.shot_noise is None else self.shot_noise

    @property
    def electrons_per_dn(self) -> float:
        if self.gain is None and self.bits is not None and self.full_well is not None:
            return float(self.full_well / (2**self.bits - 1 - self.black_level))
        return self.gain or 1.0

    @property
    def capacity(self) -> float | None:
        """The electrons at which the well or the converter saturates, if either can."""
        converter = self.bits and (2**self.bits - 1 - self.black_level) * self.electrons_per_dn
        return min((limit for limit in (self.full_well, converter) if limit), default=None)

    @property
    def implied(self) -> dict[str, Any]:
        return {
            "shot_noise": self.has_shot_noise,
            "gain": self.electrons_per_dn,
            "full_well": self.capacity,
        }

    def electron_rate(self, grid: Grid, wavelength: float) -> float:
        """Electrons per second in one pixel, for each W/m²."""
        return grid.cell_area / photon_energy(wavelength) * self.efficiency(wavelength)

    def time_to_saturate(self, irradiance: float, image: Image) -> float:
        """The exposure in which a pixel of that image fills, with its dark current."""
        rate = irradiance * self.electron_rate(image.grid, image.wavelength)
        if self.capacity is None or rate <= 0:
            return UNLIMITED_EXPOSURE
        return self.capacity / (rate + image.dwell * self.dark_current)

    @property
    def _specimen(self) -> Specimen:
        return Specimen(*(getattr(self, key) for key in Specimen._fields))

    def fixed_patterns(self, shape: Shape, backend: Backend) -> list[Tensor | None]:
        """Each pixel's relative sensitivity, and its offset in electrons."""
        return self._specimen.patterns(shape, backend)

    def row_shape(self, shape: Shape) -> Shape:
        """Of an upright frame's worth of values that each of the sensor's rows shares."""
        return shape[0], 1

    def read_out(
        self,
        image: Image,
        seconds: float,
        rng: np.random.Generator,
        where: Tensor | None = None,
        attenuation: float = 1.0,
        recall: Recall | None = None,
    ) -> Tensor:
        """The digital numbers of all pixels, or of those at the flat indices `where`."""
        backend, shape = image.backend, image.grid.shape
        rate = self.electron_rate(image.grid, image.wavelength) * seconds / attenuation
        charging = Charging(
            rate=rate,
            dark=self.dark_current * seconds * image.dwell,
            has_shot_noise=self.has_shot_noise,
            well=self.full_well,
            bend=self.nonlinearity and _bend(self.nonlinearity),
            bend_top=self.nonlinearity and (self.capacity or image.brightest * rate),
            own_noise=(self.read_noise**2 - self.row_noise**2) ** 0.5,
            row_noise=self.row_noise,
            row_shape=self.row_shape(shape),
            most_spread=7 * (self.prnu + self.row_prnu + self.column_prnu),
            specimen=self._specimen,
            patterns=self.fixed_patterns(shape, backend),
        )
        if where is not None:
            self._convert(some := charging.some(image, where, rng), some, backend)
            return some
        electrons = charging.whole(image, rng, recall)
        is_held = recall is not None and recall.holds(electrons)
        if not (is_held or self.bits or self.gain or self.black_level):
            return electrons
        frame = backend.empty(shape) if is_held else electrons
        for rows in image.blocks:
            self._convert(electrons[rows, :], frame[rows, :], backend)
        return frame

    def _convert(self, electrons: Tensor, numbers: Tensor, backend: Backend) -> None:
        backend.scale_into(numbers, electrons, 1 / self.electrons_per_dn)
        if self.black_level:
            numbers += self.black_level
        if self.bits is not None:
            backend.digitise(numbers, 2.0**self.bits - 1)

    def scaling_fault(self, frame: Array) -> str | None:
        """What is wrong with a frame that a driver has scaled to 0 … 1."""
        if self.bits and frame.dtype.kind == "f" and 0 < (most := frame.max()) <= 1:
            is_full = most == 1 and bool((frame % 1).any())
            if is_full or self.black_level > 2:
                return (
                    f"the values lie between 0 and 1, but the camera has {self.bits} bits. Give "
                    "its raw digital numbers."
                )
        return None

    def variance(self, signal: Array) -> Array:
        """DN², of pixels that read `signal` above black, with the fixed patterns as noise."""
        dark = (
            hypot(self.read_noise, self.dsnu, self.row_dsnu, self.column_dsnu)
            / self.electrons_per_dn
        )
        shot = signal * self.has_shot_noise / self.electrons_per_dn
        spread = signal * hypot(self.prnu, self.row_prnu, self.column_prnu)
        return np.asarray(dark**2 + bool(self.bits) / 12 + shot + spread**2)

    @property
    def saturation_level(self) -> float | None:
        """The digital number from which a pixel counts as saturated."""
        if self.capacity is None:
            return None
        # A full well reads a little under full scale as often as the noise is negative.
        spread = hypot(self.read_noise, self.dsnu, self.row_dsnu, self.column_dsnu)
        level = (self.capacity - 3 * spread) / self.electrons_per_dn * (1 - 1e-6) + self.black_level
        return floor(level + 0.5) if self.bits else level


def linearity_error(light: Array, signal: Array) -> float:
    """(LE_max − LE_min)/2. EMVA 1288 (3.1) fits a line with weights 1/signal², and takes the
    deviations relative to it."""
    return float(np.ptp(signal / np.polyval(np.polyfit(light, signal, 1, w=1 / signal), light))) / 2


@prepared
def _bend(wanted: float) -> float:
    """The k of y = x + k·x·(1 − x) that has this linearity error from 5% to 95% of saturation."""
    from scipy.optimize import brentq

    def error(k: float) -> float:
        ends = np.array([0.05, 0.95])
        low, high = 2 * ends / (1 + k + np.sqrt((1 + k) ** 2 - 4 * k * ends))
        x = np.linspace(low, high, 2000)
        return linearity_error(x, x + k * x * (1 - x))

    return float(brentq(lambda k: error(k) - error(0) - wanted, 0, 1))
