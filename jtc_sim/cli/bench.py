"""devices, check, and the commands that lead from simulation to a real bench."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer

from jtc_sim.cli.common import (
    ArrayAxes,
    ArrayName,
    AsJson,
    ConfigFile,
    Force,
    OutFolder,
    Settings,
    configured,
    configured_for,
    print_frame,
    print_table,
    progress_bar,
)


def _listed(values: dict[str, Any]) -> str:
    from jtc_sim.schema.quantities import with_unit

    units = {"pitch": "m", "frame_rate": "Hz", "shortest_exposure": "s", "longest_exposure": "s"}

    def shown(key: str, value: Any) -> str:
        if key == "wavelengths":
            return f"{key} {1e9 * value[0]:.0f} to {1e9 * value[1]:.0f} nm"
        if key == "efficiency_curve":
            return key
        return f"{key} {with_unit(value, units[key]) if key in units else value}"

    return ", ".join(shown(*item) for item in values.items())


def devices(as_json: AsJson = False) -> None:
    """List the catalogue's SLMs and cameras."""
    from jtc_sim.optics.elements.catalogue import catalogue

    kinds = {"slms": "SLM", "cameras": "Camera"}
    if as_json:
        print(
            json.dumps(
                {
                    kind: {key: asdict(entry) for key, entry in catalogue(kind).items()}
                    for kind in kinds
                },
                indent=2,
            )
        )
        return
    for kind, heading in kinds.items():
        rows = (
            (key, e.name, _listed(e.sourced), _listed(e.assumed))
            for key, e in catalogue(kind).items()
        )
        print_table((heading, "Model", "Sourced", "Assumed"), rows)
        print()
    print("Sourced values are nominal, from public drivers and papers; assumed ones are typical.")
    print("Check the data sheet before you buy. Shapes are [rows, columns]; charges in electrons.")


def check(config: ConfigFile, settings: Settings = None, as_json: AsJson = False) -> None:
    """Check a bench's design rules, without simulating. Status 1 if one fails."""
    from jtc_sim.experiment.summary import tiles_line
    from jtc_sim.schema.quantities import with_unit

    checked = configured(config, settings).check()
    if as_json:
        rules = [asdict(rule) for rule in checked.rules]
        print(
            json.dumps(
                {
                    "passed": checked.passed,
                    "rules": rules,
                    "patterns": checked.patterns,
                    "tiles": checked.tiles,
                    "correlation_time": checked.seconds,
                },
                indent=2,
            )
        )
    else:
        rows = (
            ("pass" if r.passed else "FAIL", r.name, r.value, r.limit, r.remedy)
            for r in checked.rules
        )
        print_table(("", "Rule", "Value", "Limit", "Remedy"), rows)
        if checked.tiles > 1:
            print(f"\n{tiles_line(checked.tiles, checked.plan.assembly.tiling.shape)}")
        time = (
            f"at least {with_unit(checked.seconds, 's', 3)}"
            if checked.seconds
            else "unknown, since a part has no frame_rate"
        )
        print(
            f"\nTime for one correlation of {checked.patterns} pattern(s) on the real "
            f"devices: {time}."
        )
    raise typer.Exit(0 if checked.passed else 1)


def design(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The config to write.")],
    settings: Settings = None,
    force: Force = False,
) -> None:
    """Choose a whole bench, with its parts list and drawing. Status 1 if no bench can work."""
    from jtc_sim.storage.outputs import require_free_file
    from jtc_sim.studies.building.design import design as choose

    experiment = configured(config, settings)
    for path in (out, *(out.parent / f"{out.stem}-{end}" for end in ("parts.csv", "layout.png"))):
        require_free_file(path, force=force)
    with progress_bar("Simulating candidates") as progress:
        chosen = choose(experiment, progress=progress)
    if len(chosen.candidates):
        print_frame(chosen.candidates)
    print(chosen.summary())
    if chosen.experiment is None:
        raise typer.Exit(1)
    chosen.save(out, force=force)
    print(f"Wrote {out}, and beside it {out.stem}-parts.csv and {out.stem}-layout.png")


def budget(
    config: ConfigFile,
    out: OutFolder,
    settings: Settings = None,
    trials: Annotated[int, typer.Option(min=1, max=1000, help="Noisy scenes to average.")] = 1,
    force: Force = False,
) -> None:
    """Rank a bench's imperfections by cost, and find its alignment tolerances."""
    from jtc_sim.storage.outputs import require_free
    from jtc_sim.studies.building import budget as study

    experiment = configured(config, settings)
    require_free(out, "budget", force=force)
    with progress_bar("Simulating") as progress:
        result = study.budget(experiment, trials=trials, progress=progress)
    result.save(out, force=force)
    print_frame(result.imperfections)
    print(f"\n{result.summary()}\nSaved in {out}; start with {out / 'budget.png'}")


def export(
    config: ConfigFile, out: OutFolder, settings: Settings = None, force: Force = False
) -> None:
    """Write the SLM's frames, the predicted camera frames and alignment patterns."""
    from jtc_sim.studies.building.export import export as write

    with progress_bar("Exporting") as progress:
        manifest = write(configured(config, settings), out, force=force, progress=progress)
    for part, table in manifest["look_up_tables"].items():
        print(f"bench.{part} needs a look-up table: {table}.")
    for warning in manifest["warnings"]:
        print(f"Warning: {warning}")
    print(
        f"Wrote {len(manifest['frames'])} exposure(s) to {out}; "
        f"{out / 'manifest.json'} gives their order."
    )


def replay(
    config: ConfigFile,
    frames: Annotated[
        Path, typer.Argument(metavar="FRAMES", help="A folder, or a file of several pages.")
    ],
    out: OutFolder,
    dark: Annotated[
        Path | None, typer.Option(metavar="FRAMES", help="Frames with no light.")
    ] = None,
    calibration: Annotated[
        Path | None, typer.Option(metavar="FRAMES", help="Camera frames of the alignment patterns.")
    ] = None,
    output_frames: Annotated[
        Path | None, typer.Option(metavar="FRAMES", help="The output camera's frames.")
    ] = None,
    output_calibration: Annotated[
        Path | None, typer.Option(metavar="FRAMES", help="Its frames of the alignment gratings.")
    ] = None,
    name: ArrayName = None,
    axes: ArrayAxes = None,
    compare: Annotated[
        bool, typer.Option(help="Simulate the frames too, and check against them.")
    ] = True,
    settings: Settings = None,
    as_json: AsJson = False,
    force: Force = False,
) -> None:
    """Run measured camera frames through the rest of the correlator."""
    from jtc_sim.storage.outputs import require_free
    from jtc_sim.studies.building.replay import replay as run

    experiment = configured_for(frames, config, settings)
    require_free(out, "replay", force=force)
    replayed = run(
        experiment,
        frames,
        dark=dark,
        calibration=calibration,
        output_frames=output_frames,
        output_calibration=output_calibration,
        name=name,
        axes=axes.value if axes else None,
        compare=compare,
    )
    replayed.save(out, force=force)
    print(replayed.result.to_json() if as_json else f"{replayed.summary()}\nSaved in {out}")
