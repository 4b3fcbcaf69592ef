"""What to display on a real bench, and what its camera should then see."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.experiment import as_experiment
from jtc_sim.optics.bench import OpticalRun, simulated_rigs
from jtc_sim.optics.elements import driver
from jtc_sim.optics.first_pass import meter_for
from jtc_sim.optics.rigs.simulated import SimulatedRig
from jtc_sim.optics.second_pass import second_pass
from jtc_sim.schema.threads import Progress
from jtc_sim.storage.outputs import new_folder, require_free
from jtc_sim.studies.building.alignment import DOTS, GRATINGS
from jtc_sim.studies.building.frame_folder import FrameFolder, is_signed, second_patterns


def look_up_tables(run: OpticalRun) -> tuple[dict[str, str], list[str]]:
    """What each panel needs loaded, and warnings of any that the frames leave to the user."""
    first, second = run.assembly.first.slm, run.assembly.second.slm
    panels = {"slm": (first, run.plan.survey.kind != "binary")}
    if run.assembly.bench.second_slm != "computer":
        filters = run.assembly.bench.filters
        panels["second_slm"] = second, not filters or filters[-1].kind != "binarise"
    tables, warnings = {}, []
    for part, (slm, grey) in panels.items():
        if table := driver.look_up_table(slm, grey=grey):
            tables[part] = table
        if table and not slm.waves_at_full_drive:
            warnings.append(
                f"The frames of bench.{part} need a look-up table. Load one, or measure its "
                "response and give that, with linearise: true."
            )
        if (slm.gamma or slm.response) and not slm.linearise and grey:
            warnings.append(
                f"The frames do not correct the response of bench.{part}, so it needs a look-up "
                "table for that. Set its linearise: true if they should."
            )
    return tables, warnings


def export(
    experiment: Experiment | str | Path,
    out: str | Path,
    *,
    force: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write what each SLM is to show, and the frames that the camera should then record.

    Parameters
    ----------
    experiment
        Or the path of its config.
    out
        The folder for slm/, camera/, alignment/ and manifest.json, whose data is returned.
    force
        Whether to replace an earlier export there.
    progress
        Told the steps done and their total.

    Examples
    --------
    >>> export(Experiment(scene={"sample": "letters"}), "frames")["frames"][0]["camera"]
    'camera/0000.npy'
    """
    experiment, out = as_experiment(experiment), Path(out)
    require_free(out, "export", force=force)
    result = experiment.run()
    run, compute = result.run, experiment.config.compute
    assembly, dose, double = run.assembly, run.first_pass.dose, run.first_pass.backend.double
    first, second = simulated_rigs(run.plan, compute, result.setup.streams, progress, double=double)
    tables, warnings = look_up_tables(run)
    with new_folder(out, "export", force=force) as scratch:
        folder = FrameFolder(scratch)
        rig = folder.keeping(replace(first, dose=dose), "camera", 4)
        frames = list(folder.read_outs(rig.record(run.plan, meter_for(run.plan)), run.plan))
        entries, passes = {}, [(DOTS, is_signed(run.plan))]
        if assembly.output_camera:
            second_pass(
                assembly, run.first_pass.spectra, folder.keeping(second, "output_camera", 2)
            )
            passes.append((GRATINGS, second_patterns(assembly, run.first_pass)[1]))
        for how, signed in passes:
            rig = SimulatedRig(
                how.arm(assembly), first.backend.in_double(), first.streams, how.entry
            )
            entries[how.entry] = folder.alignment(how, assembly, rig, signed)[1]
        experiment.document.portable().write(scratch)
        return folder.write_manifest(
            assembly,
            dose,
            {
                "neutral_density": result.report["optics"]["neutral_density"],
                "output_exposure": result.report["optics"]["output_exposure"],
                "frames": frames,
                "second_slm": folder.second_slm(run),
                **entries,
                "look_up_tables": tables,
                "warnings": result.warnings + warnings,
            },
        )
