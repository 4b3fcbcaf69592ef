"""The spatial light modulator."""

import operator
from dataclasses import replace
from functools import partial
from typing import Annotated, Any, Literal, Self

import numpy as np
import pydantic
from numpy.typing import ArrayLike

from jtc_sim.optics.elements.element import ADDITIVE, SETTING, Imperfection, Tolerance
from jtc_sim.optics.elements.flatness import Flatness, FlatnessMap, random_waves
from jtc_sim.optics.elements.mirrors import Blaze, Corner
from jtc_sim.optics.elements.modulator import Modulator, kind_of
from jtc_sim.optics.elements.source import Source
from jtc_sim.optics.propagation.axis_sums import turns
from jtc_sim.optics.propagation.backend import DOUBLE, Backend, Tensor
from jtc_sim.optics.propagation.beam import Beam
from jtc_sim.optics.propagation.field import PanelField
from jtc_sim.optics.propagation.grid import Grid, centred, middle
from jtc_sim.schema.arrays import Array, Shape, shape_of, size_text
from jtc_sim.schema.cache import prepared
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import AnyCase, or_word
from jtc_sim.schema.quantities import Incidence, Share, Tilt

_FLATNESSES = Tolerance("waves", 0.05, 5, in_pass=2, specimens=3)
DEFAULT_PITCH = (8e-6, 8e-6)
_FULL = 1 + 1e-6  # the largest amplitude, with single precision's rounding


class SpatialLightModulator(Modulator):
    """Pixels of pitch p and width p·√(fill factor) that show amplitudes a, |a| ≤ 1.

    a is rounded to the bit depth, put through the response curve and blurred by crosstalk.
    The transmission is then ε + (1 − ε)·a with ε = 1/√contrast, or, for a phase panel with no
    polarisers, exp(2πi·depth·a). A measured phase φ gives exp(iφ), or between crossed
    polarisers a = sin(φ/2).
    """

    catalogue_kind = "slms"

    fill_factor: Annotated[Share | None, ADDITIVE] = None
    """The active share of a pixel's area. Left out, pixels are points with no sinc envelope."""
    flatness: Annotated[Flatness, Imperfection(additive=True, tolerance=_FLATNESSES)] = 0.0
    """A fixed wavefront error: a measured map, or the waves rms of a smooth random one."""
    reflective: Annotated[bool, SETTING] = False
    """Whether a liquid-crystal panel is lit through a beam splitter. Only `design` asks."""
    tilt: Annotated[Tilt | None, SETTING] = None
    """γ, by which a DMD's mirrors tilt about the pixel's diagonal. It makes the panel a grating."""
    incidence: Annotated[Incidence | Literal["auto"], or_word(Incidence, "auto"), ADDITIVE] = "auto"
    """α, of the light on a DMD. `auto` sends the brightest order along the panel's normal."""
    lit_from: Annotated[Corner, AnyCase, SETTING] = "bottom-right"
    """The corner of a DMD's pattern from whose side the light comes."""
    off_blaze: Annotated[bool, Imperfection(additive=True, ideal=False, name="blaze")] = True
    """`false` takes a DMD's blaze as met, whatever the wavelength."""

    @pydantic.model_validator(mode="after")
    def _has_mirrors(self) -> Self:
        if self.tilt is None and self.incidence != "auto":
            raise ValueError(
                "incidence is modelled for a DMD. Give its mirrors' tilt, or leave it out"
            )
        return self

    @property
    def implied(self) -> dict[str, Any]:
        return {"off_blaze": self.off_blaze and self.tilt is not None}

    def blaze(self, wavelength: float) -> Blaze | None:
        """Of a DMD."""
        if self.tilt is None:
            return None
        blaze = Blaze.of(
            self.pitch or DEFAULT_PITCH, self.tilt, wavelength, self.incidence, self.lit_from
        )
        return blaze if self.off_blaze else replace(blaze, detuning=0.0)

    def wavefront_error(self, y: Array, x: Array, panel: Grid, wavelength: float) -> Array:
        """W, in waves, at a column of y and a row of x."""
        if isinstance(self.flatness, FlatnessMap):
            return self.flatness.waves(y, x, panel, wavelength)
        return random_waves(self.flatness, self.specimen, y, x, panel)

    @property
    def is_separable(self) -> bool:
        return not self.flatness

    def screen(
        self, y: Array, x: Array, panel: Grid, wavelength: float, backend: Backend = DOUBLE
    ) -> Array | float:
        if not self.flatness:
            return 1.0
        return turns(-self.wavefront_error(y, x, panel, wavelength), backend)

    @prepared
    def beam(self, pattern: Shape, source: Source, backend: Backend = DOUBLE) -> Beam:
        """What all patterns of one shape have in common."""
        panel = Grid(self.shape or pattern, self.pitch or DEFAULT_PITCH)
        rows, cols = (min(pattern[i] + 2 * self.crosstalk_reach, panel.shape[i]) for i in (0, 1))
        beam = Beam(
            panel,
            source.wavelength,
            self.fill_factor,
            (rows, cols),
            backend,
            self.dark,
            source.peak_irradiance(panel),
            (source,) * (not source.is_ideal) + (self,) * bool(self.flatness),
            self.crosstalk > 0,
        )
        if (blaze := self.blaze(source.wavelength)) is None:
            return beam
        return replace(
            beam,
            fill_factor=self.fill_factor
            or (1.0 if self.off_blaze else None),  # points have no blaze
            blaze=blaze.envelope_centre,
            foreshortening=blaze.foreshortening,
            dispersion=blaze.dispersion(source.linewidth / source.wavelength),
        )

    def display(
        self, pattern: ArrayLike, source: Source | None = None, backend: Backend = DOUBLE
    ) -> PanelField:
        """The field that leaves the panel.

        Parameters
        ----------
        pattern
            Amplitudes of size 1 at most, shown in the middle of a dark panel.
        source
            What lights the panel; by default a uniform 1 mW at 633 nm.
        backend
            The precision and the device of all that follows.

        Examples
        --------
        >>> field = SpatialLightModulator(fill_factor=0.9).display(np.ones((4, 4)))
        >>> round(field.power, 9)
        0.0009
        """
        shown: Tensor = pattern if (is_kept := backend.keeps(pattern)) else np.asarray(pattern)
        beam = self.beam(shape := shape_of(shown), source or Source(), backend)
        if any(map(operator.gt, shape, beam.panel.shape)):
            raise InputError(
                f"a {size_text(shape)} pattern does not fit a {size_text(beam.panel.shape)} SLM."
            )
        if shown.dtype != bool:
            sizes = abs(shown) if "complex" in str(shown.dtype) else shown
            if not -_FULL <= sizes.min() <= sizes.max() <= _FULL:
                raise InputError(
                    "an SLM shows amplitudes of size 1 at most. Divide by the maximum."
                )
        shows_any = self.can_show("complex") and self.can_show("grey")
        if not shows_any and not self.can_show(kind := kind_of(shown)):
            raise InputError(f"this SLM cannot show a {kind} pattern.")
        if is_kept and shape != beam.box:
            shown, whole = backend.zeros(beam.box, backend.is_complex(shown)), shown
            shown[middle(beam.box, shape)] = whole
        elif not is_kept:  # the field is worked out later, by when the caller may reuse its array
            shown = centred(shown.copy() if shown.flags.writeable else shown, beam.box)
        return PanelField(beam, shown, partial(self.transmission, backend=backend))
