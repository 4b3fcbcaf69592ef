"""The alignment of each pass, and the changes to a config that follow from it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from jtc_sim.experiment import Experiment
from jtc_sim.optics import SquareLawDetector
from jtc_sim.optics.arm import Arm
from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.calibration import Calibration, dots, spots
from jtc_sim.optics.calibration.geometry import shift_for
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.plan import Exposure
from jtc_sim.optics.propagation.backend import DOUBLE
from jtc_sim.optics.rigs import Frame, Meter
from jtc_sim.optics.rigs.simulated import SimulatedRig
from jtc_sim.optics.timing import exposure_limits
from jtc_sim.schema.arrays import Array, Shape
from jtc_sim.schema.errors import InputError

Changes = dict[str, Any]
_POWERS = 1e-18, 20.0  # W, as a config allows


def rounded(value: float) -> float:
    return float(f"{value:.7g}")


def shape_changes(camera: SquareLawDetector, part: str, shape: Shape) -> Changes:
    """What frames of a shape tell: the camera's own, or that software has transposed them."""
    if camera.pitch is None:
        raise InputError(
            "measured frames need the camera's pitch. Give it, or a device.", key=f"bench.{part}"
        )
    keys: Changes = {} if camera.shape else {"shape": shape}
    if camera.shape != shape and camera.shape == shape[::-1]:
        keys = {"shape": shape, "pitch": camera.pitch[::-1], "transposed": not camera.transposed}
    return {f"bench.{part}.{key}": value for key, value in keys.items()}


def _pinned(experiment: Experiment, assembly: Assembly) -> Changes:
    """The keys that would otherwise follow the first lens, whose focal length is to change."""
    bench = experiment.config.bench
    changes: Changes = dict(assembly.pinned_layout)
    if not isinstance(bench.second_slm, str):  # then the second pass has a lens of its own
        changes["bench.second_lens.focal_length"] = bench.output_lens.focal_length
    return changes | {"bench.calibrated": True}


def _first_changes(
    experiment: Experiment, assembly: Assembly, frames: Sequence[Array]
) -> tuple[Changes, Calibration]:
    """From the first camera's frames of the dots."""
    found, arm = dots.calibrate(frames, assembly), assembly.first
    shift = shift_for(replace(arm, camera=arm.camera.changed(**found.keys())), found.centre)
    keys = found.keys() | {"shift": shift.round(9).tolist()}
    return {
        "bench.lens.focal_length": rounded(arm.lens.focal_length * found.scale),
        **{f"bench.camera.{key}": value for key, value in keys.items()},
        **_pinned(experiment, assembly),
    }, found


def _second_changes(
    experiment: Experiment, assembly: Assembly, frames: Sequence[Array]
) -> tuple[Changes, Calibration]:
    """From the output camera's frames of the `assembly`'s gratings."""
    found = spots.calibrate_output(frames, assembly)
    changes = {f"bench.output_camera.{key}": value for key, value in found.keys().items()}
    changes |= {"bench.output_camera.shift": [0, 0], "bench.calibrated": True}
    if experiment.config.bench.second_slm == "same":  # the one lens is measured already
        now = assembly.of_bench(experiment.config.bench).second
        scale = found.scale * assembly.second.lens.focal_length / now.lens.focal_length
        pitch = now.camera.swapped(now.grid.pitch)
        changes["bench.output_camera.pitch"] = [rounded(length / scale) for length in pitch]
    else:
        length = assembly.second.lens.focal_length * found.scale
        changes["bench.second_lens.focal_length"] = rounded(length)
    aimed = assembly.of_bench(experiment.with_values(changes).config.bench)
    shift = shift_for(aimed.second, found.centre) + aimed.lag.centre - aimed.second.grid.centre
    return changes | {"bench.output_camera.shift": shift.round(9).tolist()}, found


def power_changes(arm: Arm, part: str, ratio: float) -> Changes:
    """For a source that gives `ratio` times the light, behind the filter that it has."""
    power = float(np.clip(arm.source.power * ratio, *_POWERS))
    attenuation = max(power / (arm.source.delivered_power * ratio), 1.0)
    return {
        f"bench.{part}.power": rounded(power),
        f"bench.{part}.attenuation": rounded(attenuation),
    }


@dataclass(frozen=True)
class Alignment:
    """One pass's keys, and the patterns that align it."""

    source: str
    slm: str
    camera: str
    entry: str
    """In a manifest."""
    exposures: Callable[[Assembly], list[Exposure]]
    readings: Callable[[Array, Exposure], Array]
    changes: Callable[[Experiment, Assembly, Sequence[Array]], tuple[Changes, Calibration]]
    strength: Callable[[Sequence[Array], Assembly], float]
    for_strength: Sequence[int]

    def arm(self, assembly: Assembly) -> Arm:
        """These patterns get an exposure of their own."""
        arm = assembly.first if self.camera == "camera" else assembly.second
        return replace(arm, camera=arm.camera.changed(exposure="auto"), adds_filter=True)

    def meter(self, assembly: Assembly) -> Meter:
        return Meter(
            lambda image, exposure, backend: self.readings(backend.host(image), exposure),
            0,
            exposure_limits(self.arm(assembly)),
        )

    def light_ratio(
        self, assembly: Assembly, frames: Sequence[Array], shown: Sequence[Frame]
    ) -> float:
        """The light in `frames`, as they were read, over what the calibrated `assembly` gives."""
        arm, first = self.arm(assembly), shown[self.for_strength[0]]
        rig, camera = SimulatedRig(arm, DOUBLE), arm.camera
        measured = [camera.upright(frames[index]) for index in self.for_strength]
        scale = arm.dn_per_irradiance(Dose(first.dose.times))
        predicted = [
            rig.image(shown[i].exposure.patterns).values * scale for i in self.for_strength
        ]
        # A first guess, so that the prediction saturates where the frames do.
        seen, expected = (self.readings(f[0], first.exposure).item() for f in (measured, predicted))
        guess, top = seen / expected, (camera.saturation_level or np.inf) - camera.black_level
        predicted = [np.minimum(guess * frame, top) for frame in predicted]
        return float(guess * self.strength(measured, assembly) / self.strength(predicted, assembly))


DOTS = Alignment(
    "source",
    "slm",
    "camera",
    "alignment",
    dots.dot_exposures,
    dots.dot_readings,
    _first_changes,
    dots.strength,
    dots.MIDDLE,
)
GRATINGS = Alignment(
    "second_source",
    "second_slm",
    "output_camera",
    "output_alignment",
    spots.grating_exposures,
    spots.grating_readings,
    _second_changes,
    spots.strength,
    range(len(spots.PLACES)),
)
