"""Measured camera frames in place of the first pass, or of both."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from jtc_sim.correlation.metrics import similarity
from jtc_sim.correlation.scoring import Scoring
from jtc_sim.experiment import Experiment, Result
from jtc_sim.experiment.assessment import assess
from jtc_sim.experiment.experiment import as_experiment
from jtc_sim.experiment.preparation import Setup
from jtc_sim.experiment.report import json_safe
from jtc_sim.images.choice import Axes, Choice
from jtc_sim.images.reading import Stack
from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.bench import OpticalRun, simulated_rigs
from jtc_sim.optics.calibration import Calibration
from jtc_sim.optics.elements.sensor import UNLIMITED_EXPOSURE
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.first_pass import meter_for
from jtc_sim.optics.plan import Plan
from jtc_sim.optics.rigs import Rig
from jtc_sim.optics.rigs.recorded import RecordedRig, listed, read_frames
from jtc_sim.plots.replay import comparison
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.quantities import with_unit
from jtc_sim.schema.streams import Streams
from jtc_sim.storage.outputs import new_folder
from jtc_sim.studies.building.alignment import DOTS, GRATINGS, Alignment, shape_changes
from jtc_sim.studies.building.frame_fit import FrameFit
from jtc_sim.studies.building.frame_folder import FrameFolder, as_driven, first_dose, output_doses


@dataclass(frozen=True)
class Replay:
    """`result` comes from the measured frames, and any `predicted` from simulated ones."""

    result: Result
    predicted: OpticalRun | None
    calibration: Calibration | None
    output_calibration: Calibration | None = None

    def summary(self) -> str:
        compared = self.result.report["replay"]
        lines = [self.result.summary()]
        if self.predicted:
            lines.append(
                "Measured against predicted: "
                f"similarity {compared['spectrum_similarity'] or 0:.3f} for the summed spectrum "
                f"and {compared['plane_similarity'] or 0:.3f} for the correlation plane."
            )
        if self.calibration:
            spacing = with_unit(compared["calibration"]["order_spacing"], "m", 5)
            lines.append(f"Calibration: λf/p = {spacing}, {self.calibration}.")
        if self.output_calibration:
            lines.append(f"Output camera: {self.output_calibration}.")
        return "\n".join(lines)

    def write(self, folder: FrameFolder) -> None:
        """Into a folder that exists."""
        result = self.result
        result.report["replay"]["second_slm"] = folder.second_slm(result.run)
        if self.predicted:
            runs = {"Measured": result.run, "Predicted": self.predicted}
            spectra = {name: _summed(run) for name, run in runs.items()}
            planes = {name: run.plane for name, run in runs.items()} | {"Digital": result.digital}
            comparison(spectra, planes, result.report).savefig(folder.path / "comparison.png")
        result.write(folder.path)

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        """A result folder, with the second SLM's frame and any comparison.png."""
        with new_folder(Path(folder), "replay", force=force) as scratch:
            self.write(FrameFolder(scratch))


def _summed(run: OpticalRun) -> Array:
    return np.asarray(sum(spectrum.joint for spectrum in run.first_pass.spectra.values()))


def _misfits(rig: RecordedRig, setup: Setup, predicted: OpticalRun) -> list[str]:
    plan, fit = predicted.plan, FrameFit(predicted.assembly.camera.shape, len(predicted.plan))
    twin = simulated_rigs(plan, setup.config.compute, Streams(1))[0]
    rigs = rig, replace(twin, dose=predicted.first_pass.dose)
    for seen, expected in zip(*(r.record(plan, meter_for(plan)) for r in rigs), strict=True):
        fit.add(seen.signal, twin.backend.host(expected.signal))
    return fit.misfits(Stack(rig.path, rig.choice).names[:: len(rig.doses[0].times)])


def measure(
    experiment: Experiment,
    first: RecordedRig,
    second: Rig | None,
    expected: Result | None,
    calibrations: tuple[Calibration | None, Calibration | None],
    warnings: list[str],
) -> Replay:
    """Score recorded frames, and check them against any `expected` run. With no `second` rig the
    second pass is simulated."""
    setup, predicted = (expected.setup, expected.run) if expected else (experiment.setup(), None)
    misfits = _misfits(first, setup, predicted) if predicted else []
    if misfits:
        warnings = [
            f"{len(misfits)} frame(s) do not fit their patterns, so the scores are wrong: "
            f"{listed(misfits)}. Record one new frame after each pattern has settled.",
            *warnings,
        ]

    def measured(setup: Setup, scoring: Scoring, second: Rig | None = None) -> OpticalRun:
        plan = Plan.of(setup.config.bench, scoring.slices)
        twins = simulated_rigs(plan, setup.config.compute, setup.streams)
        return OpticalRun.of(plan, replace(first, backend=twins[0].backend), second or twins[1])

    scoring = setup.scoring(measured)
    run = measured(setup, scoring, second)
    result = assess(replace(setup, warnings=[*warnings, *setup.warnings]), scoring, run)
    arms = run.assembly.first, run.assembly.second
    found = [
        fit
        and vars(fit) | {"order_spacing": arm.focus.order[1], "focal_length": arm.lens.focal_length}
        for fit, arm in zip(calibrations, arms, strict=True)
    ]
    result.report["replay"] = json_safe(
        {
            "frames": sum(len(dose.times) for dose in first.doses),
            "misfits": misfits,
            "bit_shift": first.divisor.bit_length() - 1,
            "second_pass": "measured" if second else "computed",
            "spectrum_similarity": predicted and similarity(_summed(run), _summed(predicted)),
            "plane_similarity": predicted and similarity(run.plane, predicted.plane),
            "calibration": found[0],
            "output_calibration": found[1],
        }
    )
    return Replay(result, predicted, *calibrations)


def _calibrated(
    how: Alignment, experiment: Experiment, shown: Assembly, path: Path, choice: Choice
) -> tuple[Experiment, Calibration]:
    """From the frames of the alignment patterns that were made for `shown`."""
    with experiment.document.locating_errors():
        keys = shape_changes(how.arm(shown).camera, how.camera, Stack(path, choice).shape)
    experiment = experiment.with_values(keys)
    camera = {how.camera: getattr(experiment.config.bench, how.camera)}
    shown = shown.of_bench(shown.bench.changed(**camera))
    frames = list(read_frames(path, choice, how.arm(shown).frame_shape, len(how.exposures(shown))))
    try:
        changes, found = how.changes(experiment, shown, frames)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    return experiment.with_values(changes), found


def replay(
    experiment: Experiment | str | Path,
    frames: str | Path,
    *,
    dark: str | Path | None = None,
    calibration: str | Path | None = None,
    output_frames: str | Path | None = None,
    output_calibration: str | Path | None = None,
    name: str | None = None,
    axes: Axes | None = None,
    compare: bool = True,
) -> Replay:
    """Run measured camera frames through the rest of the correlator.

    Parameters
    ----------
    experiment
        Or the path of its config.
    frames
        A folder, or a file of several pages, with one frame for each read-out of `export`.
    dark
        Likewise, frames with no light. Their mean is subtracted.
    calibration
        Likewise, the camera's view of the alignment patterns. With it the scores are read where
        the lags really fall.
    output_frames, output_calibration
        Likewise, the output camera's frame of each second-SLM pattern, and its view of the
        alignment gratings. Without the first, the second pass is simulated.
    name, axes
        The array to take from `frames`, and how any 3-D array holds its pages.
    compare
        Whether to simulate the first pass too, and check the frames against it.

    Examples
    --------
    >>> from jtc_sim import export
    >>> manifest = export(Experiment(), "shown")
    >>> replay(Experiment(), "shown/camera", compare=False).result.verdict
    'found'
    """
    frames, unnamed = Path(frames), Choice(None, axes)
    experiment = as_driven(as_experiment(experiment), frames)
    plan = experiment.check().plan
    shown, fits, warnings = plan.assembly, [], []
    if (output_frames or output_calibration) and not shown.output_camera:
        raise experiment.document.error(
            ("bench", "output_camera"),
            "output frames need this camera's pitch. Give it, or a device.",
        )
    for how, path in ((DOTS, calibration), (GRATINGS, output_calibration)):
        fit = None
        if path is not None:
            experiment, fit = _calibrated(how, experiment, shown, Path(path), unnamed)
        fits.append(fit)
    assembly, expected = shown.of_bench(experiment.config.bench), None
    arm, dose = assembly.first, first_dose(assembly.first, frames)
    if dose is None and arm.camera.exposure == "bracket":  # the count of frames depends on it
        if not compare:
            raise InputError(
                "a bracket's times are unknown. Keep the frames' folder beside the manifest.json "
                "of `jtc-sim export`, or leave out --no-compare.",
                key="bench.camera.exposure",
            )
        dose = (expected := experiment.run()).run.first_pass.dose
    doses, darks = [dose or Dose((UNLIMITED_EXPOSURE,))] * len(plan), Path(dark) if dark else None
    first = RecordedRig.open(arm, doses, frames, Choice(name, axes), darks)
    if fault := arm.camera.scaling_fault(next(read_frames(frames, first.choice, arm.frame_shape))):
        warnings.append(f"The scores have no known scale: {fault}")
    expected = expected or (experiment.run() if compare else None)
    if dose is None and expected:
        first = replace(first, doses=[expected.run.first_pass.dose] * len(plan))
    elif dose is None and arm.camera.capacity:
        warnings.append("The scores have no known scale. Give bench.camera.exposure as it was set.")
    second = None
    if output_frames is not None:
        path, channels = Path(output_frames), plan.channel_count
        doses = (
            output_doses(assembly.second, path, channels)
            or measure(experiment, first, None, None, (None, None), []).result.run.second_pass.doses
        )
        second = RecordedRig.open(assembly.second, doses, path, unnamed)
    return measure(experiment, first, second, expected, (fits[0], fits[1]), warnings)
