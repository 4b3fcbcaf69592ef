"""Run an experiment on real devices."""

from dataclasses import dataclass, field, replace
from pathlib import Path

from jtc_sim.experiment import Experiment, Result
from jtc_sim.experiment.experiment import as_experiment
from jtc_sim.images.choice import Choice
from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.calibration import Calibration
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.first_pass import first_pass, meter_for
from jtc_sim.optics.plan import Plan
from jtc_sim.optics.rigs.live import Camera, Devices, LiveRig, Panel
from jtc_sim.optics.rigs.recorded import RecordedRig
from jtc_sim.optics.rules import require_possible
from jtc_sim.schema.arrays import shape_of
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.quantities import with_unit
from jtc_sim.schema.threads import Progress
from jtc_sim.storage.outputs import require_free
from jtc_sim.studies.building.alignment import (
    DOTS,
    GRATINGS,
    Alignment,
    Changes,
    power_changes,
    shape_changes,
)
from jtc_sim.studies.building.export import look_up_tables
from jtc_sim.studies.building.frame_folder import Entry, FrameFolder, is_signed, second_patterns
from jtc_sim.studies.building.replay import measure

_NEAR_ENOUGH = 3  # the factor from the metered exposure within which a config's own is kept
_IN_COMPUTER: Changes = {
    "bench.second_slm": "computer",
    "bench.second_source": {},
    "bench.second_lens": {},
    "bench.output_camera": {},
    "bench.aim": "auto",
}


def _require_drivable(plan: Plan, is_optical: bool) -> None:
    bench = plan.assembly.bench
    require_possible(plan)
    if plan.on_chip:
        raise InputError(
            "on-chip needs a hardware trigger, which `drive` has not. Set it to frames.",
            key="bench.accumulate",
            fix={"bench.accumulate": "frames"},
        )
    if plan.survey.kind == "complex":
        raise InputError("its patterns are complex, and a driver loads only levels.", key="method")
    parts = {"slm": bench.slm, "second_slm": bench.output_slm if is_optical else bench.slm}
    for part, slm in parts.items():
        if not (slm.shape and slm.pitch):
            raise InputError(
                "give the real panel's device, or its shape and pitch.", key=f"bench.{part}"
            )


@dataclass
class _Session:
    """A run on the table. `changes` holds all that it has learnt of the bench."""

    experiment: Experiment
    plan: Plan
    folder: FrameFolder
    changes: Changes = field(default_factory=dict)
    entries: Entry = field(default_factory=dict)
    warnings: list[str] = field(default_factory=list)

    @property
    def assembly(self) -> Assembly:
        return self.plan.assembly

    def learn(self, changes: Changes) -> None:
        self.experiment, self.changes = self.experiment.with_values(changes), self.changes | changes
        assembly = self.assembly.of_bench(self.experiment.config.bench)
        self.plan = replace(self.plan, assembly=assembly)

    def meet(self, how: Alignment, devices: Devices) -> None:
        """See that the camera gives frames that its config can describe."""
        camera, frame = getattr(self.assembly.bench, how.camera), devices.grab()
        if camera.capacity is None and frame.dtype.kind != "f":
            raise InputError(
                "the exposure is set against full scale. Give the camera's device, or its bits.",
                key=f"bench.{how.camera}",
            )
        self.learn(shape_changes(camera, how.camera, shape_of(frame)))

    def align(self, how: Alignment, devices: Devices, signed: bool) -> Calibration:
        """Measure the devices' delays, the camera's geometry, and the light."""
        shown = self.assembly
        rig, exposures = LiveRig(how.arm(shown), devices, signed), how.exposures(shown)
        seconds = rig.metered(exposures[-1:], how.meter(shown)).seconds
        devices.time_delays(rig.levels(exposures[-1]), rig.levels(exposures[-2]), seconds)
        frames, self.entries[how.entry] = self.folder.alignment(how, shown, rig, signed)
        as_read = [rig.arm.camera.as_read(frame.signal) for frame in frames]
        try:
            changes, found = how.changes(self.experiment, shown, as_read)
        except InputError as error:
            is_dark = frames[0].dose.excess < 0.1
            cause = "the camera sees next to no light. Check the laser, and any shutter or filter."
            place = str(self.folder.path / "alignment" / how.camera)
            raise InputError(cause if is_dark else error.message, place=place) from None
        self.learn(changes)
        ratio = how.light_ratio(self.assembly, as_read, frames)
        self.learn(power_changes(how.arm(self.assembly), how.source, ratio))
        return found

    def expose(self, rig: LiveRig) -> Dose:
        dose, given = rig.metered(self.plan, meter_for(self.plan)), rig.arm.camera.exposure
        if not rig.follows_exposure(self.plan, meter_for(self.plan), dose):
            self.warnings.append(
                "The frames hardly change with the exposure, so it could not be set. Turn off the "
                "camera's automatic exposure and gain, correct any stuck pixels, and check that "
                "the light does not saturate its shortest time."
            )
        if not isinstance(given, str):
            if (
                rig.arm.camera.capacity
                and max(given / dose.seconds, dose.seconds / given) > _NEAR_ENOUGH
            ):
                self.warnings.append(
                    f"The config's exposure of {with_unit(given, 's', 3)} does not suit this "
                    f"table's light, so {with_unit(dose.seconds, 's', 3)} was used. To choose "
                    "another, set bench.camera.saturated_fraction."
                )
            else:
                dose = rig.as_taken(Dose((given,)))
        if given != "bracket":
            self.learn({"bench.camera.exposure": dose.seconds})
        return dose

    def write_manifest(self, dose: Dose) -> None:
        self.experiment.document.portable().write(self.folder.path)
        self.folder.write_manifest(
            self.assembly, dose, self.entries | {"calibration": self.changes}
        )

    def run(
        self, first: Devices, second: Devices | None, compare: bool, progress: Progress | None
    ) -> Result:
        signed, folder = is_signed(self.plan), self.folder
        found, output_found, second_rig = self.align(DOTS, first, signed), None, None
        rig = LiveRig(self.assembly.first, first, signed, progress=progress)
        self.write_manifest(dose := self.expose(rig))
        rig = folder.keeping(replace(rig, dose=dose), "camera", 4)
        frames = rig.record(self.plan, meter_for(self.plan))
        self.entries["frames"] = list(folder.read_outs(frames, self.plan))
        self.write_manifest(dose)
        # The scores come from the stored frames, so that `replay` cannot differ.
        recorded = RecordedRig.open(
            self.assembly.first, [dose] * len(self.plan), folder.path / "camera", Choice()
        )
        if second:
            signed = second_patterns(self.assembly, first_pass(self.plan, recorded))[1]
            output_found = self.align(GRATINGS, second, signed)
            self.learn({"bench.output_camera.exposure": "auto"})
            self.write_manifest(dose)
            second_rig = folder.keeping(
                LiveRig(self.assembly.second, second, signed), "output_camera", 2
            )
        expected = self.experiment.run() if compare else None
        replayed = measure(
            self.experiment, recorded, second_rig, expected, (found, output_found), self.warnings
        )
        result = replayed.result
        tables, warnings = look_up_tables(result.run)
        result.warnings += warnings
        result.report["warnings"] = result.warnings
        result.report["drive"] = {"dropped_frames": first.late, "settling": first.settling}
        self.entries |= {"second_slm": folder.second_slm(result.run), "look_up_tables": tables}
        self.write_manifest(dose)
        replayed.write(folder)
        return result


def drive(
    experiment: Experiment | str | Path,
    out: str | Path,
    *,
    slm: Panel,
    camera: Camera,
    second_slm: Panel | None = None,
    output_camera: Camera | None = None,
    compare: bool = True,
    progress: Progress | None = None,
) -> Result:
    """Align a real table, set its exposure, show the plan, and score what its camera records.

    Parameters
    ----------
    experiment
        Or the path of its config. Its bench names the devices, and gives the focal length and
        wavelength roughly.
    out
        A new folder. It is laid out as `export`'s, gets each frame as it arrives, and at the end
        holds the result and the bench as it was measured. It is never replaced.
    slm
        Any object whose `set_phase(frame)` shows an unsigned integer array of the panel's shape.
    camera
        Any object with `set_exposure(seconds)` and `get_image()`.
    second_slm, output_camera
        Likewise, for an optical second pass; with `second_slm: same` in the config only the
        camera is needed. Without them the computer does the second transform.
    compare
        Whether to simulate the frames too, and check the real ones against them.
    progress
        Told the exposures done and their total.

    Examples
    --------
    >>> result = drive("bench.yaml", "run-1", slm=slm, camera=camera)  # doctest: +SKIP
    """
    experiment, out = as_experiment(experiment), Path(out)
    if out.is_dir() and any(out.iterdir()):
        raise InputError(
            f"{out} is not empty, and measured frames are never replaced. Give a new folder."
        )
    require_free(out, "drive", force=False)
    if (
        second_slm is None
        and output_camera is not None
        and experiment.config.bench.second_slm == "same"
    ):
        second_slm = slm
    if (second_slm is None) != (output_camera is None):
        raise InputError("an optical second pass needs both second_slm and output_camera.")
    first = Devices(slm, camera)
    second = (
        None if second_slm is None or output_camera is None else Devices(second_slm, output_camera)
    )
    if not experiment.config.method.is_optical:
        raise experiment.document.error(
            ("method",), "has no optical pass, so there is nothing to show."
        )
    session = _Session(experiment, experiment.check().plan, FrameFolder(out))
    # The layout is that of the config as it was written, whatever is learnt.
    session.learn(session.assembly.pinned_layout)
    session.learn({} if second else _IN_COMPUTER)
    with experiment.document.locating_errors():
        _require_drivable(session.plan, second is not None)
        session.meet(DOTS, first)
        if second:
            session.meet(GRATINGS, second)
    try:
        return session.run(first, second, compare, progress)
    except BaseException as error:
        if count := sum(map(len, session.folder.kept.values())):
            error.add_note(f"The {count} frame(s) recorded so far are in {out}.")
        raise
