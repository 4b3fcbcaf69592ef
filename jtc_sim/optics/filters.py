"""What is done to the summed spectrum J before the second SLM shows it.

Nonlinear filters keep J's mean size, so that scores stay near the digital ones' range.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import pydantic
from pydantic import BeforeValidator, WithJsonSchema, field_serializer, field_validator

from jtc_sim.optics.elements.accumulator import Role
from jtc_sim.optics.propagation.backend import DOUBLE, Backend, Tensor
from jtc_sim.optics.propagation.grid import Grid
from jtc_sim.robust import robust_limits
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import AnyCase, Model, by_word, one_of
from jtc_sim.schema.quantities import Diameter, Fraction, Positive, Whole


@dataclass(frozen=True)
class Spectrum:
    """One channel's sum, on the camera's grid, and the reference's own if it was recorded."""

    joint: Tensor
    grid: Grid
    reference: Tensor | None = None
    backend: Backend = DOUBLE

    def on_host(self) -> "Spectrum":
        reference = None if self.reference is None else self.backend.host(self.reference)
        return Spectrum(
            self.backend.host(self.joint), self.grid, reference, Backend(self.backend.double)
        )


@dataclass(frozen=True)
class Term:
    """A pattern that each slice pair needs: how it shows each image, and how it counts."""

    scene: bool
    reference: Literal[1, 0, -1]
    coefficient: float
    name: str = ""
    role: Role = "joint"

    @property
    def is_dark(self) -> bool:
        return not (self.scene or self.reference)


JOINT = Term(True, 1, 1.0)


class _Filter(Model):
    bipolar: ClassVar[bool] = False
    binary: ClassVar[bool] = False
    """Whether its result can suit a 1-bit panel."""
    limits_range: ClassVar[bool] = False
    joint_terms: ClassVar[tuple[Term, ...]] = ()
    """Exposures in place of the joint one, whose sum has no zero order."""
    extra_terms: ClassVar[tuple[Term, ...]] = ()
    """Exposures besides."""

    @property
    def needs_numpy(self) -> bool:
        """Whether the spectrum must leave a GPU for it."""
        return False

    def apply(self, spectrum: Spectrum) -> Tensor:
        return spectrum.joint

    def as_written(self) -> dict[str, Any]:
        return self.model_dump(mode="json")


class Subtract(_Filter):
    """J − |R|² − |S|² + |B|², from extra exposures of each image alone and of the dark panel."""

    bipolar = True
    joint_terms = (
        JOINT,
        Term(True, 0, -1.0, "scene alone"),
        Term(False, 1, -1.0, "reference alone"),
        Term(False, 0, 1.0, "dark panel"),
    )
    kind: Literal["subtract"] = "subtract"


class PhaseShift(_Filter):
    """(J₀ − J_π)/2, from a second exposure with the reference shifted by π."""

    bipolar = True
    joint_terms = Term(True, 1, 0.5), Term(True, -1, -0.5, "reference shifted by π")
    kind: Literal["phase-shift"] = "phase-shift"


class CentreBlock(_Filter):
    """J = 0 inside a disc at the camera's centre."""

    kind: Literal["centre-block"] = "centre-block"
    diameter: Diameter
    """In the camera's plane."""

    def apply(self, spectrum: Spectrum) -> Tensor:
        y, x = Grid(spectrum.grid.shape, spectrum.grid.pitch).positions()
        return spectrum.joint * spectrum.backend.array(y**2 + x**2 > (self.diameter / 2) ** 2)


class PowerLaw(_Filter):
    """The k-th law, sgn(J)·|J|^k."""

    limits_range = True
    kind: Literal["power-law"] = "power-law"
    k: Fraction = 0.5
    """1 is linear, 0 keeps only the sign."""

    def apply(self, spectrum: Spectrum) -> Tensor:
        size = abs(spectrum.joint)
        return _sized_like(spectrum.backend.xp.sign(spectrum.joint) * size**self.k, size)


class Binarise(_Filter):
    """+1 where J is above its threshold, else −1."""

    bipolar = binary = limits_range = True
    kind: Literal["binarise"] = "binarise"
    threshold: Annotated[Literal["median", "local-mean"], AnyCase] = "median"
    """The whole spectrum's median, or the mean of a square round each pixel."""
    window: Annotated[Whole, pydantic.Field(ge=2, le=1000)] = 9
    """The side of that square in camera pixels; make it span a few fringes."""

    @property
    def needs_numpy(self) -> bool:
        return self.threshold != "median"

    def apply(self, spectrum: Spectrum) -> Tensor:
        from scipy import ndimage

        joint = spectrum.joint
        if self.threshold == "median":
            excess = joint - spectrum.backend.quantile(joint, 0.5)
        else:
            excess = joint - ndimage.uniform_filter(joint.astype(float), self.window)
        return _sized_like(2 * spectrum.backend.array(excess > 0) - 1, abs(excess))


class FringeAdjust(_Filter):
    """J/(A + |R|²), with |R|² from extra exposures of the reference alone."""

    extra_terms = (Term(False, 1, 1.0, "reference alone", "reference"),)
    kind: Literal["fringe-adjust"] = "fringe-adjust"
    floor: Positive = 1.0
    """A, as a multiple of the median of |R|²."""

    def apply(self, spectrum: Spectrum) -> Tensor:
        if spectrum.reference is None:  # a running sum, before the reference's first exposure
            return spectrum.joint
        power = spectrum.backend.xp.clip(spectrum.reference, 0.0, None)
        typical = spectrum.backend.quantile(power, 0.5) or float(power.mean()) or 1.0
        return spectrum.joint * ((self.floor + 1) / (self.floor + power / typical))


class Clip(_Filter):
    """|J| held to one of its own quantiles."""

    limits_range = True
    kind: Literal["clip"] = "clip"
    quantile: Annotated[Fraction, pydantic.Field(gt=0)] = 0.99
    """The share of pixels left as they are."""

    def apply(self, spectrum: Spectrum) -> Tensor:
        limit = spectrum.backend.quantile(abs(spectrum.joint), self.quantile)
        return (
            spectrum.backend.xp.clip(spectrum.joint, -limit, limit) if limit > 0 else spectrum.joint
        )


class RobustClip(_Filter):
    """J held within its median ± α·σ̂ (Palm, §3.1)."""

    limits_range = True
    kind: Literal["robust-clip"] = "robust-clip"
    alpha: Positive = 5.0
    """α."""

    @property
    def needs_numpy(self) -> bool:
        return True

    def apply(self, spectrum: Spectrum) -> Tensor:
        return np.clip(spectrum.joint, *robust_limits(spectrum.joint, alpha=self.alpha))


class Custom(_Filter):
    """Any function from the spectrum array to a real array of its shape. Python only."""

    bipolar = binary = True  # for all that is known
    kind: Literal["python"] = "python"
    function: Annotated[Callable[[Array], Array], WithJsonSchema({"not": {}})]
    """Put the function itself in `spectrum`; a config file cannot name one."""

    @property
    def needs_numpy(self) -> bool:
        return True

    @field_validator("function", mode="before")
    @classmethod
    def _is_code(cls, function: object) -> object:
        if not callable(function):
            raise ValueError(
                "a config file never runs code. Pass the function from Python, in "
                "bench={'spectrum': [function]}, or remove this filter"
            )
        return function

    @field_serializer("function", when_used="json")
    def _name(self, function: object) -> str:
        return str(getattr(function, "__name__", "function"))

    def apply(self, spectrum: Spectrum) -> Tensor:
        result = np.asarray(self.function(spectrum.joint.copy()))
        if (
            result.shape != spectrum.joint.shape
            or np.iscomplexobj(result)
            or not np.isfinite(result).all()
        ):
            raise InputError(
                f"{self._name(self.function)} must return finite real values in "
                f"an array of shape {spectrum.joint.shape}.",
                key="bench.spectrum",
            )
        return result.astype(float)


def _sized_like(values: Tensor, sizes: Tensor) -> Tensor:
    return values * (float(sizes.mean()) / (float(abs(values).mean()) or 1.0))


def _wrap_function(value: Any) -> Any:
    return Custom(function=value) if callable(value) else value


_Any = (
    Subtract
    | PhaseShift
    | CentreBlock
    | PowerLaw
    | Binarise
    | FringeAdjust
    | Clip
    | RobustClip
    | Custom
)
FILTERS = by_word("kind", _Any)
Filter = Annotated[_Any, one_of("kind", _Any), BeforeValidator(_wrap_function)]
