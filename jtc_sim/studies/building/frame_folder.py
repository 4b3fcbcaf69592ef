"""The folder of patterns, frames and manifest that `export` and `drive` write."""

import contextlib
import itertools
import json
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.config import FORMAT
from jtc_sim.experiment.report import json_safe, versions
from jtc_sim.images.writing import write_image
from jtc_sim.optics import SpatialLightModulator
from jtc_sim.optics.arm import Arm
from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.bench import OpticalRun
from jtc_sim.optics.calibration.dots import alignment_separations
from jtc_sim.optics.elements import driver
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.first_pass import FirstPass
from jtc_sim.optics.plan import Plan
from jtc_sim.optics.rigs import Frame
from jtc_sim.optics.rigs.live import LiveRig
from jtc_sim.optics.rigs.simulated import SimulatedRig
from jtc_sim.optics.second_pass import second_pattern
from jtc_sim.schema.arrays import Array
from jtc_sim.storage.outputs import replacing
from jtc_sim.studies.building.alignment import DOTS, Alignment

MARKER = "manifest.json"
Entry = dict[str, Any]
KeepingRig = TypeVar("KeepingRig", SimulatedRig, LiveRig)


def is_signed(plan: Plan) -> bool:
    """This holds for all of a panel's frames, so that one look-up table plays them."""
    return plan.survey.kind == "signed" or plan.assembly.bench.shifts_phase


def second_patterns(assembly: Assembly, first: FirstPass) -> tuple[list[Array], bool]:
    """One for each channel, and whether they are signed."""
    patterns = [second_pattern(assembly, each)[0].amplitudes for each in first.spectra.values()]
    return patterns, any(pattern.min() < 0 for pattern in patterns)


@dataclass(frozen=True)
class FrameFolder:
    path: Path
    kept: dict[str, dict[int, str]] = field(default_factory=dict)
    """The files of each camera's read-outs, by their numbers."""

    def _write(self, stem: str, values: Array) -> str:
        name = f"{stem}.{'png' if values.dtype in (np.uint8, np.uint16) else 'npy'}"
        with replacing(self.path / name) as scratch:
            write_image(scratch, values)
        return name

    def keeping(self, rig: KeepingRig, part: str, digits: int = 1) -> KeepingRig:
        """The rig with each read-out written, as it arrives, into the folder `part`."""
        names = self.kept.setdefault(part, {})

        def keep(number: int, frame: Array) -> None:
            names[number] = self._write(f"{part}/{number:0{digits}d}", frame)

        return replace(rig, keep=keep)

    def pattern(self, stem: str, pattern: Array, slm: SpatialLightModulator, signed: bool) -> Entry:
        values, encoding = driver.encode(slm, pattern, signed=signed)
        return {"file": self._write(stem, values), "encoding": encoding}

    def alignment(
        self, how: Alignment, assembly: Assembly, rig: KeepingRig, signed: bool
    ) -> tuple[list[Frame], list[Entry]]:
        """Show one pass's alignment patterns on a rig of `how.arm`."""
        rig, entries = self.keeping(rig, part := f"alignment/{how.camera}"), []
        frames = list(rig.record(how.exposures(assembly), how.meter(assembly)))
        for index, frame in enumerate(frames):
            (pattern,) = frame.exposure.patterns
            stem = f"alignment/{how.slm}/{index}"
            entries.append(
                self.pattern(stem, pattern.amplitudes, rig.arm.slm, signed)
                | {"seconds": frame.dose.seconds, "neutral_density": rig.arm.density(frame.dose)}
                | {"camera": self.kept[part][index]}
                | ({"separation": alignment_separations(assembly)[index]} if how is DOTS else {})
            )
        return frames, entries

    def read_outs(self, frames: Iterator[Frame], plan: Plan) -> Iterator[Entry]:
        """Of the first pass. Those of a bracket share their patterns and `exposure`."""
        stems, numbers = (f"slm/{number:04d}" for number in itertools.count()), itertools.count()
        slm, signed = plan.assembly.first.slm, is_signed(plan)
        for frame in frames:
            exposure = frame.exposure
            patterns = [
                (self.pattern(next(stems), p.amplitudes, slm, signed) | {"label": p.label}, p.dwell)
                for p in exposure.patterns
            ]
            for seconds in frame.dose.times:
                yield {
                    "camera": self.kept["camera"][next(numbers)],
                    "patterns": [entry | {"seconds": seconds * dwell} for entry, dwell in patterns],
                    "exposure": exposure.index,
                    "coefficient": exposure.coefficient,
                    "channel": exposure.channel.name,
                    "tile": exposure.channel.tile,
                    "role": exposure.role,
                }

    def second_slm(self, run: OpticalRun) -> list[Entry]:
        """One frame for each channel of each tile."""
        if run.assembly.bench.second_slm == "computer":
            return []
        arm, entries = run.assembly.second, []
        patterns, signed = second_patterns(run.assembly, run.first_pass)
        for index, (channel, pattern, dose) in enumerate(
            zip(run.first_pass.spectra, patterns, run.second_pass.doses, strict=True)
        ):
            stem = "second_slm" + f"-{index:02d}" * (len(patterns) > 1)
            entry = self.pattern(stem, pattern, arm.slm, signed)
            entry |= {"channel": channel.name, "tile": channel.tile, "sign": channel.sign}
            if arm.camera.capacity or "output_camera" in self.kept:
                entry |= {"seconds": dose.seconds, "neutral_density": arm.density(dose)}
            if "output_camera" in self.kept:
                entry["camera"] = self.kept["output_camera"][index]
            entries.append(entry)
        return entries

    def write_manifest(self, assembly: Assembly, dose: Dose, entries: Entry) -> Entry:
        arm = assembly.first
        manifest = {
            "format": FORMAT,
            "slm": {
                "shape": arm.slm.shape,
                "bits": arm.slm.drive_bits or 16,
                "linearised": arm.slm.linearise,
            },
            "camera": {
                "shape": arm.frame_shape,
                "bits": arm.camera.bits,
                "exposure": dose.seconds,
                "times": dose.times,
            },
            "neutral_density": [arm.density(dose), None],
            "separation": assembly.placement.separation,
            "tile_shape": assembly.tiling.shape,
            "tiles": [assembly.tiling.corner(tile) for tile in range(len(assembly.tiling))],
        }
        manifest = json_safe(manifest | entries | {"versions": versions()})
        with replacing(self.path / MARKER) as scratch:
            scratch.write_text(json.dumps(manifest, indent=1) + "\n", encoding="utf-8")
        return dict(manifest)


def manifest_beside(frames: Path) -> Entry:
    """That of the folder in which a folder of frames lies; empty if there is none."""
    with contextlib.suppress(OSError, ValueError, TypeError):
        return dict(json.loads((frames.absolute().parent / MARKER).read_bytes()))
    return {}


def as_driven(experiment: Experiment, frames: Path) -> Experiment:
    """With what `drive` measured, if it recorded the frames and the config is not calibrated."""
    changes = manifest_beside(frames).get("calibration")
    is_needed = isinstance(changes, dict) and not experiment.config.bench.calibrated
    return experiment.with_values(dict(changes or {})) if is_needed else experiment


def _dose(arm: Arm, times: list[float], density: float | None) -> Dose:
    if min(times) <= 0:
        raise ValueError
    added = 1.0 if density is None else 10**density / arm.source.given_attenuation
    return Dose(tuple(map(float, times)), added)


def _given_dose(arm: Arm) -> Dose | None:
    is_given = not isinstance(arm.camera.exposure, str) and not arm.adds_filter
    return Dose((float(arm.camera.exposure),)) if is_given else None


def first_dose(arm: Arm, frames: Path) -> Dose | None:
    """What `drive` recorded, else the config's, else that of the export that holds the frames."""
    manifest, listed = manifest_beside(frames), None
    with contextlib.suppress(ValueError, LookupError, TypeError, AttributeError):
        times = manifest["camera"].get("times", [manifest["camera"]["exposure"]])
        if (len(times) > 1) <= (arm.camera.exposure == "bracket"):
            listed = _dose(arm, times, manifest.get("neutral_density", [None])[0])
    return listed if listed and "calibration" in manifest else _given_dose(arm) or listed


def alignment_dose(arm: Arm, frames: Path) -> Dose | None:
    """That of the dots, if the frames are those of an export or a drive."""
    with contextlib.suppress(ValueError, LookupError, TypeError):
        entry = manifest_beside(frames.absolute().parent)["alignment"][0]
        if frames.absolute().parent.name == "alignment":
            return _dose(arm, [entry["seconds"]], entry["neutral_density"])
    return None


def output_doses(arm: Arm, frames: Path, channels: int) -> list[Dose] | None:
    """Likewise, for each channel."""
    manifest, listed = manifest_beside(frames), []
    with contextlib.suppress(ValueError, LookupError, TypeError):
        listed = [_dose(arm, [e["seconds"]], e["neutral_density"]) for e in manifest["second_slm"]]
    if (given := _given_dose(arm)) and not (listed and "calibration" in manifest):
        return [given] * channels
    return listed if len(listed) == channels else None
