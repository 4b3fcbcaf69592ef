"""The Fourier lens."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal

import numpy as np
import pydantic

from jtc_sim.optics.elements.element import ADDITIVE, SETTING, Element, Imperfection, Tolerance
from jtc_sim.optics.elements.zernike import wavefront
from jtc_sim.optics.propagation.axis_sums import turns
from jtc_sim.optics.propagation.backend import DOUBLE, Backend
from jtc_sim.optics.propagation.field import Field
from jtc_sim.optics.propagation.focal import FocalField
from jtc_sim.optics.propagation.grid import Grid
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import or_word
from jtc_sim.schema.quantities import Diameter, Displacement, FocalLength, Number, Whole

_NollIndex = Annotated[Whole, pydantic.Field(ge=1, le=120)]
_Waves = Annotated[Number, pydantic.Field(ge=-100, le=100)]


def _as_terms(value: Any) -> Any:
    if isinstance(value, list | tuple) and not any(isinstance(v, list | tuple) for v in value):
        return tuple(enumerate(value, start=1))
    # A later key wins, so `--set bench.lens.aberrations.4=…` replaces a written `4:`.
    return (
        tuple({str(k): v for k, v in value.items()}.items())
        if isinstance(value, Mapping)
        else value
    )


class FourierLens(Element):
    """U(u) = 1/(iλf)·∫ P(x)·E(x)·exp(−2πi·u·x/(λf)) d²x, with the pupil P in the SLM's plane."""

    focal_length: Annotated[FocalLength, SETTING] = 0.12
    """f. The second lens has the first one's unless it is given."""
    aperture: Annotated[Diameter | None, ADDITIVE] = None
    """The diameter of the pupil."""
    defocus: Annotated[
        Displacement | Literal["auto"],
        or_word(Displacement, "auto"),
        Imperfection(additive=True, tolerance=Tolerance("m", 1e-5, 0.099)),
    ] = 0.0
    """δ, the camera's distance behind the focal plane: P gains exp(−iπ·δ·r²/(λf²)). In a bench,
    `auto` takes out the curvature of the SLM's `flatness`; it is the second pass's default."""
    aberrations: Annotated[
        tuple[tuple[_NollIndex, _Waves], ...],
        pydantic.BeforeValidator(
            _as_terms, json_schema_input_type=dict[int, Number] | list[Number]
        ),
        Imperfection(additive=True, needs=("aperture",)),
    ] = ()
    """{Noll index: waves rms} over the aperture, or else over the circle round the panel."""

    @property
    def implied(self) -> dict[str, Any]:
        return {"defocus": 0.0} if self.defocus == "auto" else {}

    @property
    def is_separable(self) -> bool:
        return self.aperture is None and not any(waves for _, waves in self.aberrations)

    def screen(
        self, y: Array, x: Array, panel: Grid, wavelength: float, backend: Backend = DOUBLE
    ) -> Array | float:
        """The pupil P."""
        pupil: Array | float = 1.0
        radius = (self.aperture or float(np.hypot(*np.multiply(panel.shape, panel.pitch)))) / 2
        if self.defocus and self.defocus != "auto":
            curvature = self.defocus / (2 * wavelength * self.focal_length**2)
            pupil = turns(curvature * y**2, backend) * turns(curvature * x**2, backend)
        if any(waves for _, waves in self.aberrations):
            pupil = pupil * turns(-wavefront(self.aberrations, y / radius, x / radius), backend)
        return pupil if self.aperture is None else pupil * (y**2 + x**2 <= radius**2)

    def transform(self, field: Field, onto: Grid | None = None) -> FocalField:
        """The field in the focal plane.

        Parameters
        ----------
        field
            In the front focal plane, on a grid that is not rotated.
        onto
            Where to sample the result. Left out, a camera integrates the light on its own
            pixels, and `values` spans one order with as many samples as `field` has.

        Examples
        --------
        >>> field = Field(np.ones((4, 4)), Grid((4, 4), (8e-6, 8e-6)), 633e-9)
        >>> round(FourierLens(focal_length="120 mm").transform(field).power / field.power, 9)
        1.0
        """
        if field.grid.rotation:
            raise InputError("the field in front of a lens must be on an unrotated grid.")
        panel = field.as_panel()
        return FocalField(panel if self.is_ideal else panel.through(self), self.focal_length, onto)
