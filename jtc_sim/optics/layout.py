"""Where the two images sit on the SLM, and where their correlation orders then fall.

Lags are in SLM pixels. The output holds the zero order about lag 0, the cross term about +d
and its mirror about −d. The read-out window is the middle of the cross term.
"""

from dataclasses import dataclass
from functools import cached_property
from math import ceil, floor, inf
from typing import Annotated, Literal

import numpy as np
import pydantic
from scipy.fft import next_fast_len

from jtc_sim.optics.propagation.fourier import Indices
from jtc_sim.optics.propagation.grid import Pair
from jtc_sim.schema.arrays import Array, Shape
from jtc_sim.schema.model import Model, or_word
from jtc_sim.schema.quantities import PixelShape, Whole

_Offset = Annotated[Whole, pydantic.Field(ge=-100_000, le=100_000)]
_AXIS_CLEARANCE = 24  # lags between the window and the lines through the zero order


def _pair(values: Array) -> Shape:
    return int(values[0]), int(values[1])


@dataclass(frozen=True)
class Placement:
    """`offset` is the scene's top-left corner minus the reference's; `blur` widens each order."""

    scene: Shape
    reference: Shape
    offset: Shape
    blur: int = 0

    @property
    def separation(self) -> Shape:
        """The scene's centre minus the reference's."""
        return _pair(
            np.add(self.offset, np.floor_divide(self.scene, 2)) - np.floor_divide(self.reference, 2)
        )

    @cached_property
    def corners(self) -> tuple[Shape, Shape]:
        """Of the scene and of the reference, in the box that holds both."""
        return _pair(np.maximum(self.offset, 0)), _pair(np.maximum(np.negative(self.offset), 0))

    @cached_property
    def shape(self) -> Shape:
        """The box that holds both images."""
        scene, reference = self.corners
        return _pair(np.maximum(np.add(scene, self.scene), np.add(reference, self.reference)))

    @property
    def images_overlap(self) -> bool:
        return all(-self.scene[axis] < self.offset[axis] < self.reference[axis] for axis in (0, 1))

    @cached_property
    def window(self) -> Indices:
        return Indices(self.offset, _pair(np.subtract(self.scene, self.reference) + 1))

    @property
    def extreme_lag(self) -> Shape:
        return _pair(np.maximum(np.abs(self.window.first), np.abs(self.window.last)))

    @property
    def crosses_an_axis(self) -> bool:
        """Whether the window holds a lag of zero on either axis."""
        return any(self.window.first[axis] <= 0 <= self.window.last[axis] for axis in (0, 1))

    @cached_property
    def orders(self) -> dict[str, tuple[Array, Array]]:
        """The lowest and highest lags of each order."""
        reach = np.array(self.scene) - 1 + self.blur
        low = np.subtract(self.offset, self.reference) + 1 - self.blur
        high = self.offset + reach
        return {
            "zero order": (-reach, reach),
            "cross term": (low, high),
            "mirror term": (-high, -low),
        }

    def _copies(self, order: str, axis: int, period: float) -> range:
        """Which copies of an order, `period` apart, reach the window on one axis."""
        low, high = self.orders[order]
        least, most = self.window.first[axis] - high[axis], self.window.last[axis] - low[axis]
        if period == inf:
            return range(int(least <= 0 <= most))
        return range(ceil(least / period - 1e-9), floor(most / period + 1e-9) + 1)

    def overlapping_orders(self) -> list[str]:
        return [
            order
            for order in ("zero order", "mirror term")
            if self._copies(order, 0, inf) and self._copies(order, 1, inf)
        ]

    def aliased_orders(self, period: Pair) -> list[str]:
        """The orders whose copies reach the window when the camera has `period` pixels an order."""
        aliased = []
        for order in self.orders:
            down, across = (self._copies(order, axis, period[axis]) for axis in (0, 1))
            if down and across and not down == across == range(1):
                aliased.append(order)
        return aliased

    def smallest_grid(self) -> Shape:
        """The smallest FFT on which wrap-around adds nothing to the window."""
        lows, highs = (np.array(ends) for ends in zip(*self.orders.values(), strict=True))
        unwrapped = (
            np.maximum(self.window.last - lows.min(axis=0), highs.max(axis=0) - self.window.first)
            + 1
        )
        tight = np.maximum(self.shape, np.add(self.scene, self.blur))
        wide = np.maximum(unwrapped, tight)
        grids = [
            (next_fast_len(int(rows), real=True), next_fast_len(int(cols), real=True))
            for rows, cols in ((tight[0], wide[1]), (wide[0], tight[1]), wide)
        ]
        return min((grid for grid in grids if not self.aliased_orders(grid)), key=np.prod)

    def whole_grid(self, lit: Shape) -> Shape:
        """A grid that holds every order whole, with four or more samples a fringe."""
        rows, cols = np.maximum(2 * np.array(lit), 4 * np.abs(self.separation))
        return next_fast_len(int(rows), real=True), next_fast_len(int(cols), real=True)

    def fits(self, panel: Shape | None) -> bool:
        return panel is None or bool(np.less_equal(self.shape, panel).all())

    def faults(
        self, panel: Shape | None, period: Pair, harmless: tuple[str, ...]
    ) -> tuple[bool, bool, bool]:
        """Whether it does not fit, has another order in its window, and is undersampled."""
        is_coarse = np.greater(np.multiply(2, self.extreme_lag), period).any()
        return (
            not self.fits(panel),
            bool({*self.overlapping_orders()} - {*harmless}),
            bool(is_coarse or {*self.aliased_orders(period)} - {*harmless}),
        )

    def compose(self, scene: Array | None, reference: Array | None) -> Array:
        """Both images in the box that holds them. One that is None is dark."""
        shown = [
            (image, at)
            for image, at in zip((scene, reference), self.corners, strict=True)
            if image is not None
        ]
        pattern = np.zeros(self.shape, np.result_type(bool, *(image for image, _ in shown)))
        for image, (row, col) in shown:
            pattern[row : row + image.shape[0], col : col + image.shape[1]] = image
        return pattern


def _slanted(
    offset: int, axis: int, scene: Shape, reference: Shape, panel: Shape | None
) -> list[int]:
    """The nearest offset on one axis that fits the panel, if it keeps the window off the axis."""
    if panel:
        offset = min(max(offset, reference[axis] - panel[axis]), panel[axis] - scene[axis])
    last = offset + scene[axis] - reference[axis]
    return [offset] if offset >= _AXIS_CLEARANCE or last <= -_AXIS_CLEARANCE else []


class Layout(Model):
    """The two images' places on the SLM. The box round both is centred on the optical axis."""

    separation: tuple[_Offset, _Offset] | None = None
    """The scene's centre minus the reference's, [rows, columns] in pixels; by default chosen."""
    tile: Annotated[PixelShape | Literal["auto", "whole"], or_word(PixelShape, "auto", "whole")] = (
        "auto"
    )
    """[rows, columns] of the overlapping [tiles](optics.md#tiles) in which the scene is shown.
    `auto` takes the fewest that the SLM and camera can resolve, unless `separation` is given."""

    def place(
        self,
        scene: Shape,
        reference: Shape,
        *,
        panel: Shape | None = None,
        period: Pair = (inf, inf),
        diagonal: bool = False,
        blur: int = 0,
        slope: int = 0,
        harmless: tuple[str, ...] = (),
    ) -> Placement:
        """As given, or else the closest layout that keeps the window clear and fits the panel.

        `period` is the camera pixels in one diffraction order. A `diagonal` layout keeps the
        window off the lines through the zero order, which leaking pixels draw, and so do a
        nonlinear filter and the edge of a spectrum that has any pedestal. With a `slope` of ±1
        the rows of the separation are as nearly as they can be that many times its columns.
        `harmless` orders may reach the window, if nothing else serves.
        """
        centres = np.floor_divide(scene, 2) - np.floor_divide(reference, 2)
        if self.separation is not None:
            return Placement(scene, reference, _pair(self.separation - centres), blur)
        candidates = []
        for axis in (1, 0):
            clear = scene[axis] + blur + (_AXIS_CLEARANCE // 3 if diagonal else 0)
            room = panel[axis] - scene[axis] if panel else clear
            alongs = [clear, max(min(room, clear), reference[axis])]
            alongs += [clear - scene[axis] + reference[axis]] * bool(harmless)
            for along in alongs:
                asides = (_AXIS_CLEARANCE, -centres[1 - axis])[0 if diagonal else 1 :]
                sloped = slope * (along + centres[axis]) - centres[1 - axis]
                for aside in (
                    *_slanted(sloped, 1 - axis, scene, reference, panel) * abs(slope),
                    *asides,
                ):
                    offset = (int(aside), along) if axis else (along, int(aside))
                    candidates.append(Placement(scene, reference, offset, blur))

        def faults(placement: Placement) -> tuple[int, ...]:
            down, across = placement.separation
            return (
                *placement.faults(panel, period, harmless),
                bool(placement.overlapping_orders()),
                bool(placement.aliased_orders(period)),
                abs(slope * down - abs(slope) * across),
            )

        faultless = (each for each in candidates if not any(faults(each)))
        return next(faultless, None) or min(candidates, key=faults)
