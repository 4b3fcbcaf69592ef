"""What an SLM's pixels do: from amplitudes to drive levels, and from those to transmission."""

import math
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self, cast

import numpy as np
import pydantic
from pydantic import ValidationInfo

from jtc_sim.optics.elements.catalogue import Device
from jtc_sim.optics.elements.element import ADDITIVE, SETTING, Imperfection
from jtc_sim.optics.elements.phase_response import PhaseLookUp
from jtc_sim.optics.elements.response import PhaseCurve, Response, interpolate, rising_part
from jtc_sim.optics.propagation.backend import DOUBLE, Backend, Tensor
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.cache import prepared
from jtc_sim.schema.model import AnyCase
from jtc_sim.schema.quantities import Bits, NonNegative, Number, Pitch, PixelShape

_RAMP = np.linspace(0, 1, 257)[None, :]
_DEPTH_ROUNDING = 0.005  # waves
_LIMITS_RANGE = Imperfection(additive=True, limits_range=True)
_Gamma = Annotated[Number, pydantic.Field(ge=0.1, le=10)]
Kind = Literal["binary", "grey", "signed", "complex"]
"""What a pattern holds; each kind asks more of a panel than the one before."""


def is_two_valued(pattern: Tensor) -> bool:
    parts = pattern[len(pattern) // 2], pattern  # one row is often enough to tell
    return all(((part == 0) | (part == 1)).all() for part in parts)


def kind_of(pattern: Tensor) -> Kind:
    if pattern.dtype == bool:
        return "binary"
    if "complex" in str(pattern.dtype):
        return "complex"
    if pattern.min() < 0:
        return "signed"
    return "binary" if is_two_valued(pattern) else "grey"


class Modulator(Device):
    pitch: Annotated[Pitch | None, SETTING] = None
    """One value or [y, x]. By default 8 µm; for the second SLM, the camera's."""
    shape: Annotated[PixelShape | None, SETTING] = None
    """[rows, columns]. By default just large enough."""
    contrast: Annotated[Annotated[Number, pydantic.Field(gt=1.001)] | None, _LIMITS_RANGE] = None
    """The intensity ratio of a bright pixel to a dark one."""
    bits: Annotated[Bits | None, _LIMITS_RANGE] = None
    """The depth of the drive signal."""
    gamma: Annotated[_Gamma | None, _LIMITS_RANGE] = None
    """amplitude = drive^gamma. A panel whose intensity follows the drive has 0.5."""
    response: Annotated[Response | None, _LIMITS_RANGE] = None
    """A [table](tables.md) of [drive, amplitude] rows, or of amplitudes at even steps.
    `{file:, holds: power}` and `holds: phase` read other measurements."""
    linearise: Annotated[bool, SETTING] = False
    """Drive the panel through the inverse of its response, as a calibrated look-up table does."""
    modulation: Annotated[Literal["complex", "amplitude", "binary", "phase"], AnyCase, SETTING] = (
        "complex"
    )
    """What a pixel can do. `complex` shows any value."""
    crossed_polarisers: Annotated[bool, SETTING] = False
    """Makes a phase panel an amplitude modulator: an ideal one from −1 to 1, unless its phase
    is coupled."""
    coupled_phase: Annotated[bool, ADDITIVE] = False
    """Between crossed polarisers, keep the phase of sin(φ/2)·exp(iφ/2), as a real panel does. It
    then shows no negative values."""
    phase_depth: Annotated[Number, pydantic.Field(ge=0.001, le=4), SETTING] = 0.5
    """Waves of phase at full drive, for a phase panel with no polarisers. A measured phase
    curve brings its own."""
    phase_range: Annotated[Annotated[Number, pydantic.Field(ge=0.5, le=4)] | None, SETTING] = None
    """Waves that all of a phase panel's levels span, as its maker calibrated it. The drive then
    stands for phase, and not for the pattern's value. A `response` or `gamma` takes its place."""
    crosstalk: Annotated[NonNegative, pydantic.Field(le=10), ADDITIVE] = 0.0
    """σ, in pixels, of the Gaussian by which neighbouring pixels mix."""

    @classmethod
    def expand(cls, written: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        own, written = written, super().expand(written, info)
        is_polarised = str(written.get("modulation")).lower() == "phase" and written.get(
            "crossed_polarisers"
        )
        if not is_polarised and "coupled_phase" not in own:  # a device's goes with its polarisers
            written = {key: value for key, value in written.items() if key != "coupled_phase"}
        # Checked as written, because a power curve is held as amplitudes once it is read.
        response = written.get("response")
        holds = response.get("holds") if isinstance(response, Mapping) else None
        words = [str(word).strip().lower() for word in (holds, written.get("modulation"))]
        if words == ["power", "phase"] and not written.get("crossed_polarisers"):
            raise ValueError(
                "a phase panel with no polarisers changes no power. Set crossed_polarisers: true, "
                "or give a response with holds: phase"
            )
        return written

    @pydantic.model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.gamma is not None and self.response is not None:
            raise ValueError("give gamma or response, not both")
        if self.coupled_phase and not (self.modulation == "phase" and self.crossed_polarisers):
            raise ValueError("coupled_phase needs modulation: phase and crossed_polarisers: true")
        if isinstance(self.response, PhaseCurve):
            self._adopt_phase_curve(self.response)
        elif self.linearise and self.response:
            rising_part(*np.array(self.response).T)
        return self

    def _adopt_phase_curve(self, curve: PhaseCurve) -> None:
        if self.modulation != "phase":
            raise ValueError(
                "a response that holds phase needs modulation: phase, with crossed_polarisers: "
                "true if the panel is to show amplitudes"
            )
        depth = PhaseLookUp.of(curve).depth if self.linearise else curve.depth
        if self.crossed_polarisers:
            return
        excess = self.phase_depth - depth
        if "phase_depth" not in self.model_fields_set:
            object.__setattr__(self, "phase_depth", depth)  # the model is frozen
        elif excess > _DEPTH_ROUNDING or (excess < -_DEPTH_ROUNDING and not self.linearise):
            raise ValueError(
                f"the response spans {depth:.3g} waves, not phase_depth's {self.phase_depth:g}. "
                "Leave out phase_depth, or set linearise: true to use a part of that span"
            )

    @property
    def drive_bits(self) -> int | None:
        return 1 if self.modulation == "binary" else self.bits

    @property
    def is_pure_phase(self) -> bool:
        return self.modulation == "phase" and not self.crossed_polarisers

    @property
    def waves_at_full_drive(self) -> float | None:
        """If the drive stands for phase."""
        is_real = self.is_pure_phase or self.coupled_phase
        if not (self.phase_range and is_real) or self.response or self.gamma:
            return None
        return self.phase_range * (1 - 0.5**self.bits if self.bits else 1)

    @property
    def has_full_scale(self) -> bool:
        """Whether faint values suffer beside bright ones."""
        limited = any(how.limits_range for how in self.imperfections.values())
        return limited or self.modulation == "binary" or self.is_pure_phase

    @property
    def is_ideal(self) -> bool:
        return super().is_ideal and not self.has_full_scale

    @property
    def crosstalk_reach(self) -> int:
        return int(np.ceil(4 * self.crosstalk))

    def can_show(self, kind: Kind) -> bool:
        if kind == "binary":
            return True
        if kind == "grey":
            return self.drive_bits != 1
        polarised = self.modulation == "phase" and self.crossed_polarisers
        # With its phase coupled, a panel gives the same field for +1 and −1.
        bipolar = polarised and not self.coupled_phase
        return self.modulation == "complex" or (kind == "signed" and bipolar)

    def drive(self, pattern: Tensor, backend: Backend = DOUBLE) -> Tensor:
        """The size of each pixel's drive signal, 0 … 1 in the panel's steps."""
        drive = backend.xp.abs(pattern)
        if (full := self.waves_at_full_drive) is not None:
            xp, drive = backend.xp, backend.xp.clip(drive, 0.0, 1.0)
            waves = self.phase_depth * drive if self.is_pure_phase else xp.asin(drive) / np.pi
            wraps = self.is_pure_phase and self.phase_depth > full
            drive = xp.clip((waves % 1 if wraps else waves) / full, 0.0, 1.0)
        elif self.linearise and self.gamma is not None:
            drive = drive ** (1 / self.gamma)
        elif self.linearise and isinstance(self.response, PhaseCurve):
            look_up = PhaseLookUp.of(self.response)
            if self.crossed_polarisers:
                drive = look_up.drive_for_amplitude(drive, backend)
            else:
                drive = look_up.drive_for_phase(self.phase_depth * drive, backend)
        elif self.linearise and self.response is not None:
            knots, heights = rising_part(*np.array(self.response).T)
            drive = interpolate(drive, (heights - heights[0]) / np.ptp(heights), knots, backend)
        if self.drive_bits is not None:
            steps = 2**self.drive_bits - 1
            drive = backend.xp.round(drive * steps) / steps
        return drive

    def _responded(self, pattern: Tensor, backend: Backend) -> Tensor:
        if not (self.drive_bits or self.gamma or self.response):
            return pattern
        xp, size = backend.xp, self.drive(pattern, backend)
        if self.gamma is not None:
            size = size**self.gamma
        elif self.response is not None:
            knots, heights = np.array(self.response).T
            size = interpolate(size, knots, heights, backend)
        if not backend.is_complex(pattern):
            return xp.where(pattern < 0, -size, size) if self.can_show("signed") else size
        phase = xp.atan2(xp.imag(pattern), xp.real(pattern))
        if self.drive_bits is not None:
            step = 2 * np.pi / 2**self.drive_bits
            phase = xp.round(phase / step) * step
        return size * xp.exp(1j * phase)

    def _mixed(self, values: Tensor, backend: Backend) -> Tensor:
        xp, reach = backend.xp, self.crosstalk_reach
        kernel = np.exp(-0.5 * (np.arange(-reach, reach + 1) / self.crosstalk) ** 2)
        weights = (kernel / kernel.sum()).tolist()
        for _ in range(2):  # rows, then columns
            padded = xp.concat([values[:1, :]] * reach + [values] + [values[-1:, :]] * reach)
            mixed = xp.zeros_like(values)
            for start, weight in enumerate(weights):
                mixed += weight * padded[start : start + values.shape[0], :]
            values = mixed.T
        return values

    def _measured_waves(self, curve: PhaseCurve, pattern: Tensor, backend: Backend) -> Tensor:
        xp, (drives, measured) = backend.xp, np.array(curve.rows).T
        waves = interpolate(self.drive(pattern, backend), drives, measured, backend)
        if self.can_show("signed"):
            if self.linearise:  # so that a positive value gives a positive field
                waves = PhaseLookUp.of(curve).from_null(waves)
            waves = xp.where(pattern < 0, -waves, waves)
        return waves

    def _retarded(self, waves: Tensor, backend: Backend) -> Tensor:
        """The transmission, leak apart, of pixels with that phase."""
        xp = backend.xp
        if self.crosstalk > 1e-3:
            waves = self._mixed(waves, backend)
        if self.is_pure_phase:
            return xp.exp(2j * np.pi * waves)
        amplitude = xp.sin(np.pi * waves)
        return (
            amplitude * (xp.cos(np.pi * waves) + 1j * amplitude)
            if self.coupled_phase
            else amplitude
        )

    def _modulated(self, pattern: Tensor, backend: Backend) -> Tensor:
        """The transmission, leak apart."""
        if isinstance(self.response, PhaseCurve):
            return self._retarded(self._measured_waves(self.response, pattern, backend), backend)
        if (full := self.waves_at_full_drive) is not None:
            return self._retarded(full * self.drive(pattern, backend), backend)
        xp, shown = backend.xp, self._responded(pattern, backend)
        polarised = self.modulation == "phase" and self.crossed_polarisers
        if self.crosstalk > 1e-3 and polarised:  # what spreads is the retardance
            shown = xp.sin(self._mixed(xp.asin(xp.clip(shown, -1.0, 1.0)), backend))
        elif self.crosstalk > 1e-3:
            shown = self._mixed(shown, backend)
        if self.is_pure_phase:
            return xp.exp(2j * np.pi * self.phase_depth * shown)
        if self.coupled_phase:
            shown = shown * xp.exp(1j * xp.asin(xp.clip(shown, -1.0, 1.0)))
        return shown

    def transmission(self, pattern: Tensor, backend: Backend = DOUBLE) -> Tensor:
        """The complex amplitude transmission of each pixel, flatness apart."""
        steps = 2 ** (self.drive_bits or 0) - 1
        is_tabled = steps and not (self.crosstalk or self.can_show("signed"))
        if is_tabled and math.prod(pattern.shape) > 4 * steps and not backend.is_complex(pattern):
            levels = backend.xp.round(self.drive(pattern, backend) * steps)
            return backend.looked_up(self._levels(backend), levels)
        return self._transmitted(pattern, backend)

    @prepared
    def _levels(self, backend: Backend) -> Tensor:
        """The transmission at each level of the drive."""
        drives = np.linspace(0, 1, 2 ** (self.drive_bits or 0))[None]
        return backend.array(self.driven()._transmitted(drives, DOUBLE)[0])

    def _transmitted(self, pattern: Tensor, backend: Backend) -> Tensor:
        shown = self._modulated(pattern, backend)
        if self.contrast is None or self.is_pure_phase:
            return shown
        leak = self.contrast**-0.5
        return leak + (1 - leak) * shown

    @prepared
    def _ramp(self) -> Array:
        """The transmission from no drive to full drive."""
        return np.asarray(self.changed(crosstalk=0.0).transmission(_RAMP)[0])

    @property
    def dark(self) -> complex:
        """The transmission of a dark pixel."""
        return cast(complex, self._ramp()[0].item())

    @property
    @prepared
    def modulation_depth(self) -> float:
        """The most by which any drive changes the transmission."""
        return float(np.abs(self._ramp() - self.dark).max())

    def driven(self) -> Self:
        """The same panel, with drive signals for its patterns."""
        if (full := self.waves_at_full_drive) is None:
            return self.changed(linearise=False)
        curve = PhaseCurve.model_construct(
            rows=((0.0, 0.0), (1.0, full)), holds="phase", unit="waves"
        )
        return self.changed(linearise=False, response=curve)
