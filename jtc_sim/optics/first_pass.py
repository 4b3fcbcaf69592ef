"""From a rig's frames to the summed spectra."""

from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import prod

import numpy as np

from jtc_sim.optics.elements.accumulator import JointPowerSpectrumAccumulator
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.filters import Spectrum
from jtc_sim.optics.plan import Exposure, Plan
from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.optics.propagation.grid import Grid
from jtc_sim.optics.rigs import Frame, Meter, Rig
from jtc_sim.optics.timing import first_limits
from jtc_sim.schema.arrays import Array, Channel
from jtc_sim.schema.cache import prepared
from jtc_sim.schema.streams import Streams

_METERED_PIXELS = 500_000
_MANY_PIXELS = 64_000_000  # in all frames; more could not be held, and would be simulated twice
_METERED_FRAMES = 24


@dataclass(frozen=True)
class FirstPass:
    """The summed frames, their mean saturated and empty shares, and their most overexposure."""

    accumulator: JointPowerSpectrumAccumulator
    grid: Grid
    backend: Backend
    dose: Dose
    saturated: float
    empty: float
    overexposure: float | None

    @property
    def on_device(self) -> dict[Channel, Spectrum]:
        """In the units of |Σ a·exp(−2πi·ν·x)|²."""
        sums = self.accumulator.sums
        return {
            channel: Spectrum(total, self.grid, sums.get((channel, "reference")), self.backend)
            for (channel, role), total in sums.items()
            if role == "joint"
        }

    @cached_property
    def spectra(self) -> dict[Channel, Spectrum]:
        return {channel: spectrum.on_host() for channel, spectrum in self.on_device.items()}


@prepared
def _metered(size: int, count: int, exposure: int, backend: Backend) -> Tensor:
    picks = np.sort(Streams().rng("meter", exposure).integers(size, size=count))
    return backend.xp.asarray(picks, device=backend.device)


def meter_for(plan: Plan) -> Meter:
    """All tiles get one exposure, so that their scores can be compared."""
    most = _METERED_FRAMES if len(plan) * prod(plan.assembly.camera.shape) > _MANY_PIXELS else None
    share = plan.assembly.first.camera.saturated_fraction
    count = _METERED_PIXELS // min(most or len(plan), len(plan))

    def readings(image: Tensor, exposure: Exposure, backend: Backend) -> Array:
        if share == 0:
            return np.array([float(image.max())])
        pixels = backend.xp.reshape(image, (-1,))
        if len(pixels) > count:
            pixels = pixels[_metered(len(pixels), count, exposure.index, backend)]
        return backend.host(pixels)

    return Meter(readings, share, first_limits(plan), most, key=(share == 0, count))


def running_sums(plan: Plan, rig: Rig) -> Iterator[tuple[Frame, FirstPass]]:
    """Each frame with the sum so far, which the next frame then changes in place.

    The pass's scalar gains are divided out.
    """
    arm, accumulator = plan.assembly.first, JointPowerSpectrumAccumulator()
    shares, most = np.zeros(2), None
    for count, frame in enumerate(rig.record(plan, meter_for(plan)), 1):
        exposure, gain = frame.exposure, arm.dn_per_irradiance(frame.dose) * arm.gain
        accumulator.add(frame.signal, exposure.coefficient / gain, exposure.channel, exposure.role)
        shares += frame.saturated, frame.empty
        most = frame.overexposure if most is None else max(most, frame.overexposure or 0)
        saturated, empty = (shares / count).tolist()
        yield (
            frame,
            FirstPass(accumulator, arm.grid, rig.backend, frame.dose, saturated, empty, most),
        )


def first_pass(plan: Plan, rig: Rig) -> FirstPass:
    return deque(running_sums(plan, rig), maxlen=1)[0][1]
