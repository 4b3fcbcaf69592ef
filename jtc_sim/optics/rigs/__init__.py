"""The seam between the plan and the devices: a rig turns patterns into frames."""

from collections.abc import Callable, Hashable, Iterator
from dataclasses import dataclass, field
from math import inf
from typing import ClassVar, Protocol

import numpy as np

from jtc_sim.optics.elements.detector import SquareLawDetector
from jtc_sim.optics.exposure import Dose, combined_frame
from jtc_sim.optics.plan import Exposure
from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.schema.arrays import Array

Keep = Callable[[int, Array], None]
"""Given each whole read-out as the camera gives it, with its number among all of the pass's."""


class Exposures(Protocol):
    """A list, or a plan. A rig may go through it more than once."""

    def __len__(self) -> int: ...

    def __iter__(self) -> Iterator[Exposure]: ...


@dataclass(frozen=True)
class Meter:
    """How to set an `auto` exposure: `saturated` is the share of the readings that may saturate."""

    readings: Callable[[Tensor, Exposure, Backend], Array]
    """The values that count, of one exposure's image."""
    saturated: float = 0.0
    limits: tuple[float, float] = 0.0, inf
    """The shortest and longest times."""
    most: int | None = None
    """How many exposures are enough to look at, if not all."""
    key: Hashable = field(default_factory=object)
    """Meters with the same key take the same readings of an exposure."""


def brightness(exposure: Exposure) -> float:
    return float(
        sum(pattern.dwell * abs(pattern.amplitudes).sum() for pattern in exposure.patterns)
    )


def spread_over(exposures: Exposures, count: int) -> list[Exposure]:
    """Up to `count` exposures of every brightness, the brightest among them."""
    order = np.argsort(list(map(brightness, exposures)))
    chosen = order[np.linspace(len(order) - 1, 0, count).round().astype(int)]
    return [exposure for number, exposure in enumerate(exposures) if number in chosen]


@dataclass(frozen=True)
class Frame:
    """`signal` is upright, in digital numbers above black, after the dose's longest time."""

    exposure: Exposure
    dose: Dose
    signal: Tensor
    saturated: float
    empty: float
    overexposure: float | None = None
    """The brightest pixel's light in the shortest time, in full wells, if that is known."""


def measured_frame(
    camera: SquareLawDetector,
    exposure: Exposure,
    dose: Dose,
    read_outs: Iterator[Array],
    backend: Backend,
    dark: Tensor | None = None,
) -> Frame:
    """From a real camera's read-outs, one for each of the dose's times."""

    def read(step: int, where: Tensor | None) -> Tensor:
        frame = backend.array(camera.upright(next(read_outs)))
        return frame if where is None else backend.xp.reshape(frame, (-1,))[where]

    return Frame(exposure, dose, *combined_frame(camera, dose, read, backend, dark))


class Rig(Protocol):
    """One pass's devices. Its frames are arrays of its `backend`."""

    is_measured: ClassVar[bool]

    @property
    def backend(self) -> Backend: ...

    def record(self, exposures: Exposures, meter: Meter) -> Iterator[Frame]:
        """A frame for each exposure, in order. All have one time, or the slices would reweight."""
