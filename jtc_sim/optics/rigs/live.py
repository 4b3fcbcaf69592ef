"""Frames from the user's own SLM and camera objects."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field, replace
from itertools import count
from typing import Any, ClassVar, Protocol

import numpy as np

from jtc_sim.optics.arm import Arm
from jtc_sim.optics.elements import driver
from jtc_sim.optics.elements.sensor import UNLIMITED_EXPOSURE
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.plan import Exposure
from jtc_sim.optics.propagation.backend import DOUBLE, Backend
from jtc_sim.optics.rigs import (
    Exposures,
    Frame,
    Keep,
    Meter,
    brightness,
    measured_frame,
    spread_over,
)
from jtc_sim.schema.arrays import Array, size_text
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.threads import Progress

_MOST_LATE = 6  # frames
_LONGEST_SETTLING = 0.3  # s, which slmsuite allows a liquid-crystal panel
_UNSETTLED = 0.1  # of the change from one pattern to the next
_LIMITS = 1e-9, 30.0  # s, for a camera that states none
_METERED = 16  # patterns
_WELL_LIT = 0.25, 0.75  # of full scale


class Panel(Protocol):
    def set_phase(self, frame: Array, /) -> Any: ...


class Camera(Protocol):
    def set_exposure(self, seconds: float, /) -> Any: ...

    def get_image(self) -> Any: ...


@dataclass
class Devices:
    """After any change, `late` frames are dropped, and `settling` seconds pass after a pattern."""

    slm: Panel
    camera: Camera
    late: int = _MOST_LATE
    settling: float = _LONGEST_SETTLING
    divisor: int = 1
    seconds: float = UNLIMITED_EXPOSURE
    """The exposure that the camera has taken."""
    _asked: float | None = None
    _is_stale: bool = True
    _shown: Array | None = field(default=None, repr=False)

    def grab(self) -> Array:
        frame = np.array(self.camera.get_image())  # a copy, since drivers reuse their buffers
        frame = frame[..., 0] if frame.shape[2:] == (1,) else frame
        if frame.ndim != 2 or frame.dtype.kind not in "iuf" or not np.isfinite(frame).all():
            raise InputError(
                f"camera.get_image() gave {frame.dtype} values of shape {frame.shape}. It must "
                "give one monochrome frame: a 2-D array of finite numbers."
            )
        return frame

    def expose(self, seconds: float) -> float:
        if seconds not in (self._asked, self._asked and self.seconds):
            taken = self.camera.set_exposure(seconds)  # slmsuite returns what the camera took
            self.seconds = float(taken) if isinstance(taken, float) and taken > 0 else seconds
            self._asked, self._is_stale = seconds, True
        return self.seconds

    def take(self, levels: Array, seconds: float) -> Array:
        """A frame of that pattern and exposure, and of no earlier one."""
        self.expose(seconds)
        if levels is not self._shown:
            self.slm.set_phase(levels)
            self._shown, self._is_stale = levels, True
            time.sleep(self.settling)
        for _ in range(self.late * self._is_stale):
            self.camera.get_image()
        self._is_stale = False
        return self.grab()

    def time_delays(self, old: Array, new: Array, seconds: float) -> None:
        """Watch one pattern give way to another, and wait no longer than that from now on."""
        before = [self.take(old, seconds).astype(np.float32) for _ in range(2)]
        self.slm.set_phase(new)
        start = time.monotonic()
        burst = [(time.monotonic() - start, self.grab()) for _ in range(_MOST_LATE + 1)]
        after = [self.take(new, seconds).astype(np.float32) for _ in range(2)]
        change = after[0] - before[0]  # other frames than those below, so that noise adds no bias
        whole = float(np.vdot(after[1] - before[1], change))
        is_stale = [abs(np.vdot(after[1] - f, change)) > _UNSETTLED * whole for _, f in burst]
        stale = max((n + 1 for n, is_old in enumerate(is_stale) if is_old), default=0)
        if stale <= _MOST_LATE:
            # One frame is always dropped: a free-running camera is late only now and then.
            self.late = max(stale, 1)
            self.settling = min(burst[stale][0], _LONGEST_SETTLING) if stale else 0.0


def _has_bits(frame: Array, bits: int, divisor: int) -> bool:
    if divisor > 1:
        return not np.bitwise_or.reduce(frame, axis=None) % divisor
    return bool(frame.max() < 2**bits and bits <= 8 * frame.itemsize)


@dataclass(frozen=True)
class LiveRig:
    """With no `dose` the rig chooses one from real frames. `signed` is as for `slm.encode`."""

    is_measured: ClassVar[bool] = True

    arm: Arm
    devices: Devices
    signed: bool = False
    dose: Dose | None = None
    keep: Keep | None = None
    progress: Progress | None = None
    backend: Backend = DOUBLE

    def levels(self, exposure: Exposure) -> Array:
        (pattern,) = exposure.patterns
        return driver.encode(self.arm.slm, pattern.amplitudes, signed=self.signed)[0]

    def _scaled(self, frame: Array) -> Array:
        """In the camera's own digital numbers, which may sit at the top of 16 bits."""
        bits, shape = self.arm.camera.bits, self.arm.frame_shape
        if frame.shape != shape:
            raise InputError(
                f"the camera gave {size_text(frame.shape)} pixels, but its config has "
                f"{size_text(shape)}. Read whole frames, or set its shape."
            )
        if fault := self.arm.camera.scaling_fault(frame):
            raise InputError(f"camera.get_image(): {fault}")
        if bits and frame.max() >= 2**bits and frame.dtype == np.uint16:
            self.devices.divisor = 2 ** (16 - bits)
        if bits and not _has_bits(frame, bits, self.devices.divisor):
            raise InputError(
                f"the camera gave {frame.dtype} values up to {frame.max():g}, but its config has "
                f"{bits} bits. Set its bits, or its driver's pixel format."
            )
        return frame / self.devices.divisor

    def _rates(self, exposure: Exposure, levels: Array, meter: Meter) -> Array:
        """The readings per second, at a time that puts the one that counts in mid-range."""
        camera, limits = self.arm.camera, meter.limits
        top = (camera.saturation_level or 0) - camera.black_level
        seconds = float(np.clip(self.devices.seconds, *limits))
        for tries in count(1):
            frame = camera.upright(self._scaled(self.devices.take(levels, seconds)))
            readings = meter.readings(frame - camera.black_level, exposure, self.backend)
            share = float(np.quantile(readings, 1 - meter.saturated)) / top
            factor = 0.05 if share > 0.95 else np.mean(_WELL_LIT) / max(share, 0.005)
            better = float(np.clip(seconds * factor, *limits))
            if _WELL_LIT[0] <= share <= _WELL_LIT[1] or better == seconds or tries > 20:
                break
            seconds = better
        # Light that saturates the shortest time is too much by an unknown factor.
        return readings / self.devices.seconds * (2 if share > 0.95 else 1)

    def metered(self, exposures: Exposures, meter: Meter) -> Dose:
        """From patterns of every brightness, the brightest among them. No filter can be added."""
        camera = self.arm.camera
        low, high = meter.limits[0] or _LIMITS[0], meter.limits[1]
        limits = low, high if np.isfinite(high) else max(_LIMITS[1], low)
        meter = replace(meter, limits=limits)
        if camera.saturation_level is None:
            given = UNLIMITED_EXPOSURE if isinstance(camera.exposure, str) else camera.exposure
            return Dose((float(np.clip(given, *limits)),))
        shown = [(e, self.levels(e)) for e in spread_over(exposures, _METERED)]
        rates = [self._rates(e, levels, meter) for e, levels in shown]
        rate = peak = float(np.quantile(np.concatenate(rates), 1 - meter.saturated))
        if camera.exposure == "bracket":
            brightest = Meter(lambda image, *_: np.array([image.max()]), 0, meter.limits)
            peak = max(self._rates(e, levels, brightest).item() for e, levels in shown)
        top = camera.saturation_level - camera.black_level
        wanted, unsaturated = (top / max(level, 1e-3 / limits[1]) for level in (rate, peak))
        unset = camera if isinstance(camera.exposure, str) else camera.changed(exposure="auto")
        return self.as_taken(Dose.chosen(unset, wanted, unsaturated, limits))

    def follows_exposure(self, exposures: Exposures, meter: Meter, dose: Dose) -> bool:
        """Whether a longer time gives a frame more contrast. True if the limits allow no other."""
        levels, (low, high) = self.levels(max(exposures, key=brightness)), meter.limits
        short = max(dose.seconds / 4, low, _LIMITS[0])
        long = min(4 * short, high)
        spreads = [float(self.devices.take(levels, seconds).std()) for seconds in (short, long)]
        return long < 3 * short or spreads[1] > 1.1 * spreads[0]

    def as_taken(self, dose: Dose) -> Dose:
        """With the times to which the camera rounds or limits those asked for."""
        times = tuple(map(self.devices.expose, dose.times))
        return replace(dose, times=times, excess=dose.excess * times[-1] / dose.times[-1])

    def _read_outs(self, exposure: Exposure, dose: Dose) -> Iterator[Array]:
        levels = self.levels(exposure)
        # Ctrl-C does not reach the writer, and leaving the block waits for it once it has started.
        with ThreadPoolExecutor(1) as writer:
            writer.submit(int).result()
            for number, seconds in enumerate(dose.times, exposure.index * len(dose.times)):
                frame = self.devices.take(levels, seconds)
                if self.keep:
                    writer.submit(self.keep, number, frame).result()
                yield self._scaled(frame)

    def record(self, exposures: Exposures, meter: Meter) -> Iterator[Frame]:
        dose = self.dose or self.metered(exposures, meter)
        for done, exposure in enumerate(exposures, 1):
            read_outs = self._read_outs(exposure, dose)
            yield measured_frame(self.arm.camera, exposure, dose, read_outs, self.backend)
            if self.progress:
                self.progress(done, len(exposures))
