"""Frames from the elements."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import ClassVar

import numpy as np

from jtc_sim.optics.arm import Arm
from jtc_sim.optics.elements.read_out import Image, Recall
from jtc_sim.optics.elements.sensor import UNLIMITED_EXPOSURE
from jtc_sim.optics.exposure import Dose, combined_frame
from jtc_sim.optics.plan import Exposure, Pattern
from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.optics.rigs import Exposures, Frame, Keep, Meter, spread_over
from jtc_sim.schema.arrays import Array, quantile
from jtc_sim.schema.streams import Streams
from jtc_sim.schema.threads import Output, Progress, ordered_map

HELD_BYTES = 256_000_000  # of images that metering keeps, so that they need not be made twice


@dataclass(frozen=True)
class Known:
    """What earlier runs have left for this one, by exposure. This one adds to it."""

    images: dict[int, Image]
    recalls: dict[int, Recall]

    def recall(self, exposure: int, image: Image) -> Recall | None:
        has_room = (len(self.recalls) + 1) * Recall.FRAMES * image.values.nbytes <= HELD_BYTES
        return (
            self.recalls.setdefault(exposure, Recall()) if has_room else self.recalls.get(exposure)
        )


@dataclass(frozen=True)
class SimulatedRig:
    """`name` keys the camera's noise among the `streams`. With no `dose` the rig chooses one."""

    is_measured: ClassVar[bool] = False

    arm: Arm
    backend: Backend
    streams: Streams = field(default_factory=Streams)
    name: str = "camera"
    threads: int = 1
    on_chip: bool = False
    """Then the threads share one exposure's patterns, and otherwise the exposures."""
    progress: Progress | None = None
    dose: Dose | None = None
    keep: Keep | None = None
    known: Known | None = None

    def image(self, patterns: Iterable[Pattern], threads: int = 1) -> Image:
        """The light's path: source → SLM → lens → the camera's pixels."""
        source, slm, lens, onto = self.arm.source, self.arm.slm, self.arm.lens, self.arm.points
        fields = (
            (lens.transform(slm.display(p.amplitudes, source, self.backend), onto), p.dwell)
            for p in patterns
        )
        return self.arm.camera.integrate(fields, threads)

    def _images(
        self,
        work: Callable[[Exposure, Image], Output],
        exposures: Exposures,
        held: dict[int, Image],
        *,
        holds: bool,
    ) -> Iterator[Output]:
        threads = 1 if self.backend.is_gpu else self.threads  # one keeps a GPU as busy as several
        outer, inner = (1, threads) if self.on_chip else (threads, 1)

        def one(exposure: Exposure) -> Output:
            image = held.get(exposure.index) or self.image(exposure.patterns, inner)
            if not holds:
                held.pop(exposure.index, None)
            elif (len(held) + self.threads) * image.values.nbytes <= HELD_BYTES:
                held[exposure.index] = image
            return work(exposure, image)

        return ordered_map(one, exposures, outer)

    def _metered(self, exposures: Exposures, meter: Meter, held: dict[int, Image]) -> Dose:
        camera = self.arm.camera
        if not isinstance(camera.exposure, str) and not (self.arm.adds_filter and camera.capacity):
            return Dose((camera.exposure,))
        if camera.capacity is None:
            return Dose((min(max(UNLIMITED_EXPOSURE, meter.limits[0]), meter.limits[1]),))

        def measure(exposure: Exposure, image: Image) -> tuple[Array, float, Image]:
            if meter.key not in image.readings:
                image.readings[meter.key] = meter.readings(image.values, exposure, self.backend)
            return image.readings[meter.key], image.brightest, replace(image, values=None)

        measured, looked_at = [], spread_over(exposures, meter.most) if meter.most else exposures
        for each in self._images(measure, looked_at, held, holds=True):
            measured.append(each)
            if self.progress:
                self.progress(len(measured), 2 * len(exposures))
        readings, peaks, images = zip(*measured, strict=True)
        levels = quantile(np.concatenate(readings), 1 - meter.saturated), max(peaks)
        longest = max(images, key=lambda image: image.dwell)
        wanted, unsaturated = (camera.time_to_saturate(level, longest) for level in levels)
        return Dose.chosen(
            camera, wanted, unsaturated, meter.limits, adds_filter=self.arm.adds_filter
        )

    def _frame(self, dose: Dose, exposure: Exposure, image: Image) -> Frame:
        camera, backend = self.arm.camera, self.backend
        rng = self.streams.rng(self.name, exposure.index)
        recall = self.known.recall(exposure.index, image) if self.known else None
        detect = partial(camera.detect, image, rng, attenuation=dose.attenuation, recall=recall)

        def read(step: int, where: Tensor | None) -> Tensor:
            """A shorter time is simulated only where it is needed, unless it is to be kept."""
            values = whole = detect(seconds=dose.times[step], where=where)
            if self.keep and where is not None:
                spare = self.streams.rng(f"{self.name}, read-out {step}", exposure.index)
                whole, width = (
                    camera.read_out(image, dose.times[step], spare, None, dose.attenuation),
                    image.grid.shape[1],
                )
                whole[where // width, where % width] = values
                whole = camera.as_read(whole, backend)
            if self.keep:
                kind = np.min_scalar_type(2**camera.bits - 1) if camera.bits else None
                number = exposure.index * len(dose.times) + step
                self.keep(number, np.array(backend.host(whole), kind))
            return camera.upright(values, backend) if where is None else values

        wells = None
        if camera.capacity:
            rate = image.brightest * camera.electron_rate(image.grid, image.wavelength)
            wells = rate * dose.times[-1] / (dose.attenuation * camera.capacity)
        return Frame(exposure, dose, *combined_frame(camera, dose, read, backend), wells)

    def record(self, exposures: Exposures, meter: Meter) -> Iterator[Frame]:
        held = self.known.images if self.known else {}
        dose, count = self.dose or self._metered(exposures, meter, held), len(exposures)
        frames = self._images(partial(self._frame, dose), exposures, held, holds=bool(self.known))
        for done, frame in enumerate(frames, 1):
            yield frame
            if self.progress:
                self.progress(count + done, 2 * count)
