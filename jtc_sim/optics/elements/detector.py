"""The camera: where its pixels lie, and what light falls on them."""

from collections.abc import Iterable
from itertools import chain
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
import pydantic

from jtc_sim.optics.elements.element import ADDITIVE, SETTING, Imperfection, Tolerance
from jtc_sim.optics.elements.read_out import Image, Recall
from jtc_sim.optics.elements.sensor import Sensor
from jtc_sim.optics.propagation.backend import DOUBLE, Backend, Tensor
from jtc_sim.optics.propagation.field import Field
from jtc_sim.optics.propagation.focal import FocalField
from jtc_sim.optics.propagation.grid import Grid, Pair, as_pair
from jtc_sim.optics.propagation.pixel_integrals import Pixels, irradiance
from jtc_sim.schema.arrays import Array, Shape
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import AnyCase
from jtc_sim.schema.quantities import (
    Angle,
    Diameter,
    Direction,
    Displacement,
    Fraction,
    Number,
    Pitch,
    PixelShape,
)

_HALF_WIDTH = Tolerance("m", 1e-5, lambda grid: min(grid.shape[1] * grid.pitch[1] / 2, 0.099))
_Cosine = Annotated[Number, pydantic.Field(ge=0.5, le=1)]
_FLIPPED_AXES = {None: (), "horizontal": (1,), "vertical": (0,), "both": (0, 1)}
Flip = Literal["horizontal", "vertical", "both"] | None
Item = TypeVar("Item")


class SquareLawDetector(Sensor):
    """DN = clip(round((min(Poisson(η·prnu·E·A/hν + dark·t), well) + dsnu + read)/gain + black)).

    E is the radiant exposure in J/m², averaged over a pixel of area A. With no bit depth the
    output is neither rounded nor clipped.
    """

    catalogue_kind = "cameras"

    pitch: Annotated[Pitch | None, SETTING] = None
    """One value or [y, x]. With only a pitch or only a shape, the camera spans one order."""
    shape: Annotated[PixelShape | None, SETTING] = None
    """[rows, columns]."""
    fill_factor: Annotated[
        Fraction | None, Imperfection(additive=True, ideal=0, name="pixel_area")
    ] = None
    """The share of a pixel that integrates; 0 samples at points. 1 if there is a pitch or shape."""
    rotation: Annotated[
        Angle, Imperfection(additive=True, tolerance=Tolerance("rad", 1e-4, 0.45))
    ] = 0.0
    """Against the SLM; positive turns the camera's x axis towards +y."""
    shift: Annotated[
        tuple[Displacement, Displacement], Imperfection(additive=True, tolerance=_HALF_WIDTH)
    ] = (0.0, 0.0)
    """[y, x] of the camera's centre from where it should be."""
    foreshortening: Annotated[tuple[_Cosine, Direction], ADDITIVE] = (1.0, 0.0)
    """[cos θ, direction] of a sensor that is tilted by θ. Its pixels are that much shorter along
    the direction, which is counted from x towards +y."""
    flip: Annotated[Flip, AnyCase, SETTING] = None
    """How its frames are mirrored. A bench turns them back before it adds them."""
    transposed: Annotated[bool, SETTING] = False
    """Whether its rows run along the SLM's columns. With a `flip` that is a quarter turn. Its
    `shape`, `pitch` and `flip` are those of the frames as it gives them."""
    beam_block: Annotated[Diameter | None, ADDITIVE] = None
    """The diameter of an opaque disc on the optical axis."""

    @pydantic.model_validator(mode="after")
    def _has_pixels(self) -> Self:
        if (self.transposed or self.foreshortening[0] < 1) and not self.has_own_grid:
            raise ValueError("give a camera its pitch if it is transposed or foreshortened")
        return self

    @property
    def has_own_grid(self) -> bool:
        return self.pitch is not None or self.shape is not None

    @property
    def aperture(self) -> float:
        """The width that integrates, in pitches."""
        return float(self.has_own_grid) if self.fill_factor is None else self.fill_factor**0.5

    @property
    def implied(self) -> dict[str, Any]:
        return super().implied | {"fill_factor": self.aperture**2}

    @property
    def is_ideal(self) -> bool:
        return super().is_ideal and not self.has_own_grid

    def grid(self, order: Pair, samples: Shape = (1, 1)) -> Grid:
        """The pixels, for orders `order` apart. An ideal camera has `samples` of them."""
        shape, pitch = self._upright_pixels
        if shape is None and pitch is not None:
            shape = max(round(order[0] / pitch[0]), 1), max(round(order[1] / pitch[1]), 1)
        shape, (cosine, direction) = shape or samples, self.foreshortening
        along = np.sin(direction), np.cos(direction)
        down, across = np.eye(2) - (1 - cosine) * np.outer(along, along)
        pitch = pitch or as_pair(np.divide(order, shape))
        return Grid(shape, pitch, self.shift, self.rotation, (as_pair(down), as_pair(across)))

    def swapped(self, pair: tuple[Item, Item]) -> tuple[Item, Item]:
        """A size on the frames' axes as one on the bench's, or the other way round."""
        return (pair[1], pair[0]) if self.transposed else pair

    @property
    def _upright_pixels(self) -> tuple[Shape | None, Pair | None]:
        return self.shape and self.swapped(self.shape), self.pitch and self.swapped(self.pitch)

    def fixed_patterns(self, shape: Shape, backend: Backend) -> list[Tensor | None]:
        planes = super().fixed_patterns(self.swapped(shape), backend)
        return [plane.T if self.transposed and plane is not None else plane for plane in planes]

    def row_shape(self, shape: Shape) -> Shape:
        return self.swapped(super().row_shape(self.swapped(shape)))

    def _binned(self, field: Field) -> tuple[Array, Grid]:
        """The irradiance of a field that is sampled a whole number of times finer than a pixel."""
        fine, (shape, pitch) = field.grid, self._upright_pixels
        pitch = pitch or fine.pitch
        ratio = np.divide(pitch, fine.pitch)
        down, across = counts = np.maximum(np.rint(ratio), 1).astype(int)
        rows, cols = (fine.shape // counts).tolist()
        if (
            np.abs(ratio / counts - 1).max() > 1e-5
            or np.any(fine.shape % counts)
            or shape not in (None, (rows, cols))
        ):
            raise InputError(
                "the field must be sampled on the camera's pixels, or a whole number of times "
                "finer. Leave `onto` out of lens.transform, and the camera will sample it."
            )
        values = field.irradiance
        if self.beam_block:
            values = values * Pixels(fine, 0, self.beam_block).unblocked()
        if down * across > 1:
            # The share of each sample's cell that lies in the pixel's active part.
            y, x = (
                np.clip((self.aperture * n + 1) / 2 - np.abs(np.arange(n) - (n - 1) / 2), 1e-12, 1)
                for n in counts
            )
            blocks = values.reshape(rows, down, cols, across)
            values = np.einsum("rycx,y,x->rc", blocks, y / y.sum(), x / x.sum())
        return values, Grid((rows, cols), pitch)

    def integrate(self, fields: Iterable[tuple[Field, float]], threads: int = 1) -> Image:
        """The light of fields that follow one another, each for its dwell in exposure times.

        They come through one SLM and lens. Those that are not sampled yet are integrated over
        each pixel in closed form.
        """
        waiting: Any = iter(fields)
        first, dwell = next(waiting)
        wavelength, is_focal = first.wavelength, isinstance(first, FocalField)
        backend = first.focus.beam.backend if is_focal else DOUBLE
        if not is_focal or first.onto:
            values, grid = self._binned(first)
            values = values if dwell == 1 else values * dwell
            for field, its_dwell in waiting:
                values, dwell = values + its_dwell * self._binned(field)[0], dwell + its_dwell
            return Image(backend.array(values), dwell, grid, wavelength, backend)
        grid = self.grid(first.focus.order, first.grid.shape)
        focus, pixels = first.focus, Pixels(grid, self.aperture, self.beam_block)
        waiting, first = chain(iter([(first, dwell)]), waiting), None  # a field can be large
        values, dwell = irradiance(
            focus, pixels, ((f.pupil, dwell) for f, dwell in waiting), threads
        )
        return Image(values, dwell, grid, wavelength, backend)

    def detect(
        self,
        light: Field | Image,
        rng: np.random.Generator | int = 0,
        *,
        seconds: float | None = None,
        where: Tensor | None = None,
        attenuation: float = 1.0,
        recall: Recall | None = None,
    ) -> Tensor:
        """One frame, in digital numbers.

        Parameters
        ----------
        light
            A field, or what `integrate` made of several. A field that is sampled already must
            be so on the pixels, or a whole number of times finer; its grid then stands in for
            `shift` and `rotation`.
        rng
            Of the noise; a generator or a seed.
        seconds
            In place of `exposure`. Here `auto` knows no shortest exposure, as if there were
            whatever filter it needs.
        where
            The flat indices, in the upright frame, of the only pixels that are wanted.
        attenuation
            The factor by which a filter dims the light, for a given exposure.
        recall
            Where studies keep the stages of a read-out. It changes no frame.

        Examples
        --------
        >>> from jtc_sim import FourierLens, SpatialLightModulator
        >>> light = FourierLens().transform(SpatialLightModulator().display(np.eye(8)))
        >>> SquareLawDetector(device="imx174", shape=(40, 60)).detect(light, rng=1).shape
        (40, 60)
        """
        image = light if isinstance(light, Image) else self.integrate([(light, 1.0)])
        if seconds is None and isinstance(self.exposure, str):
            level = np.quantile(image.backend.host(image.values), 1 - self.saturated_fraction)
            seconds = self.time_to_saturate(float(level), image)
        seconds, rng = seconds or float(self.exposure), np.random.default_rng(rng)
        frame = self.read_out(image, seconds, rng, where, attenuation, recall)
        return frame if where is not None else self.as_read(frame, image.backend)

    def _flipped(self, frame: Tensor, backend: Backend) -> Tensor:
        return backend.xp.flip(frame, axis=_FLIPPED_AXES[self.flip]) if self.flip else frame

    def as_read(self, upright: Tensor, backend: Backend = DOUBLE) -> Tensor:
        """A frame on the bench's axes, as the camera gives it."""
        return self._flipped(upright.T if self.transposed else upright, backend)

    def upright(self, frame: Tensor, backend: Backend = DOUBLE) -> Tensor:
        """A frame that the camera gave, on the bench's axes."""
        frame = self._flipped(frame, backend)
        return frame.T if self.transposed else frame

    def pixel_map(self, shape: Shape) -> tuple[Array, Array]:
        """Pixel j of the upright frame is pixel matrix·j + offset of one as read, of that shape."""
        is_flipped = np.isin((0, 1), _FLIPPED_AXES[self.flip])
        matrix = np.diag(np.where(is_flipped, -1, 1))[:, self.swapped((0, 1))]
        return matrix, is_flipped * np.subtract(shape, 1)
