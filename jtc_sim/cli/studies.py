"""sweep, recognise and reproduce."""

import contextlib
import enum
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated

import typer

from jtc_sim.cli.common import (
    ConfigFile,
    Force,
    OutFolder,
    Settings,
    configured,
    print_frame,
    progress_bar,
)
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.threads import Progress
from jtc_sim.schema.version import MODEL

Workers = Annotated[
    int | None, typer.Option(min=1, max=1024, metavar="N", help="Processes; by default one a core.")
]
_ROWS_PRINTED = 40


class Paper(enum.StrEnum):
    song = "song"
    palm = "palm"


class Format(enum.StrEnum):
    png = "png"
    pdf = "pdf"
    svg = "svg"


Formats = Annotated[
    list[Format] | None, typer.Option("--format", help="Also draw the plots in this format.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler.")
]


@contextlib.contextmanager
def _resumable(what: str, workers: int | None, scheduler: str | None) -> Iterator[Progress]:
    if workers is not None and scheduler is not None:
        raise InputError("give --workers or --scheduler, not both.")
    try:
        with progress_bar(what.capitalize()) as progress:
            yield progress
    except KeyboardInterrupt:
        print(f"Stopped. Finished {what} are kept; the same command resumes.", file=sys.stderr)
        raise typer.Exit(130) from None


def _client(
    workers: int | None, scheduler: str | None
) -> contextlib.AbstractContextManager[object]:
    from jtc_sim.studies.workers.forks import forked

    return forked(workers) if scheduler is None else contextlib.nullcontext(scheduler)


def sweep(
    config: Annotated[
        Path, typer.Argument(metavar="CONFIG", help="A YAML config with a sweep: block.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder to write or resume.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    settings: Settings = None,
    formats: Formats = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Count and estimate; write nothing.")
    ] = False,
    row: Annotated[
        int | None,
        typer.Option(
            min=0, metavar="N", help="Rerun row N of trials.csv (from 0), with its figure."
        ),
    ] = None,
) -> None:
    """Run, resume or extend a parameter sweep; redraw a finished one."""
    from jtc_sim.studies.sweep import Study, stored_study
    from jtc_sim.studies.sweep import sweep as run

    experiment = configured(config, settings)
    swept_keys = experiment.config.sweep.over if experiment.config.sweep else {}
    for key in swept_keys.keys() & set(experiment.document.edited):
        raise InputError(f"--set {key}: the sweep sets this key. Use --set 'sweep.over.{key}=[…]'.")
    if dry_run:
        print(Study(experiment).estimate(workers))
        return
    if out is None:
        raise InputError("give --out DIR, the folder in which the sweep is kept.")
    if row is not None:
        (study, stored), folder = stored_study(experiment, out), out / "rows" / str(row)
        result = study.row(row).run()
        result.save(folder, force=True)
        print(f"Row {row}: {study.describe_row(row)}\n{result.summary()}\nSaved in {folder}")
        if stored.model != MODEL:
            print(f"Warning: {stored.other_model(out)} So this run may differ from its row.")
        return
    with (
        _client(workers, scheduler) as client,
        _resumable("trials", workers, scheduler) as progress,
    ):
        swept = run(
            experiment,
            out,
            workers=workers,
            client=client,
            formats=formats or (),
            progress=progress,
        )
    print_frame(swept.brief().head(_ROWS_PRINTED))
    if len(swept.summary) > _ROWS_PRINTED:
        print("… and more in summary.csv")
    if len(crossings := swept.crossings()):
        print()
        print_frame(crossings.head(_ROWS_PRINTED))
    print(f"\n{swept.describe()}\nSaved in {out}")


def recognise(
    config: ConfigFile,
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder to write or resume.")],
    workers: Workers = None,
    scheduler: Scheduler = None,
    settings: Settings = None,
    formats: Formats = None,
) -> None:
    """Look for many references in many scenes; with a truth file, score the matches."""
    from jtc_sim.studies.recognition.study import recognise as run

    experiment = configured(config, settings)
    with (
        _client(workers, scheduler) as client,
        _resumable("scenes", workers, scheduler) as progress,
    ):
        found = run(
            experiment,
            out,
            workers=workers,
            client=client,
            formats=formats or (),
            progress=progress,
        )
    print(f"{found.describe()}\nSaved in {out}")


def reproduce(
    paper: Annotated[
        Paper, typer.Argument(help="song: Garcia-Martinez et al. 2001; palm: Palm 2018.")
    ],
    out: OutFolder,
    trials: Annotated[
        int | None,
        typer.Option(
            min=2, max=100_000, help="Replications; by default 20 for song, 10,000 for palm."
        ),
    ] = None,
    workers: Workers = None,
    force: Force = False,
) -> None:
    """Reproduce a paper's tables and figures."""
    with progress_bar("Reproducing") as progress:
        if paper is Paper.song:
            from jtc_sim.studies.papers.song import reproduce_song

            table = reproduce_song(
                out, trials=trials or 20, workers=workers, force=force, progress=progress
            )
        else:
            from jtc_sim.studies.papers.palm import reproduce_palm

            table = reproduce_palm(
                out, replications=trials or 10_000, force=force, progress=progress
            )
    print_frame(table)
    print(f"\nSaved in {out}")
