"""From a study's missing batches to rows and figures in its folder."""

import contextlib
import itertools
import sqlite3
from collections.abc import Callable, Iterable, Iterator
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

import filelock

from jtc_sim.schema.errors import InputError
from jtc_sim.schema.threads import Progress
from jtc_sim.storage.outputs import updating
from jtc_sim.studies.workers.batch import Batches
from jtc_sim.studies.workers.cluster import connected, run_on_cluster
from jtc_sim.studies.workers.forks import Forks, forked
from jtc_sim.studies.workers.local import run_locally

if TYPE_CHECKING:
    from jtc_sim.plots.style import Sheet

# What a study needs only once its rows are in. These are slow to load, and can start threads.
TABLES = ("pandas",)
TABLES_AND_PLOTS = *TABLES, "matplotlib", "matplotlib.figure"
# New processes start a second later than copies, but are kept, with what they have prepared. That
# saves each later study up to a fifth of a second.
_STUDIES_ON_COPIES = 5
_studies = itertools.count()


@contextlib.contextmanager
def locked_database(path: Path, writer: str) -> Iterator[sqlite3.Connection]:
    """For one process at a time."""
    try:
        with (
            filelock.FileLock(path.parent / ".lock", timeout=0),
            contextlib.closing(sqlite3.connect(path, timeout=60)) as database,
        ):
            database.execute("PRAGMA synchronous = NORMAL")
            yield database
    except filelock.Timeout:
        raise InputError(
            f"{path.parent} is being written by another {writer}. Wait for it, or give a "
            "new folder."
        ) from None
    except (sqlite3.Error, OSError) as error:
        raise InputError(
            f"{path.parent}: cannot store {path.stem} ({error}). Mend that, and the same command "
            "resumes."
        ) from None


def hired(
    client: Any, workers: int, *, has_functions: bool
) -> contextlib.AbstractContextManager[Any]:
    """The `client` for `compute`. Only joblib and Dask can send a user's own functions."""
    if client is None and workers > 1 and not has_functions and next(_studies) < _STUDIES_ON_COPIES:
        return forked(workers)
    return connected(client)


def compute(
    batches: Batches,
    store: Callable[[list[Any]], None],
    total: int,
    workers: int,
    client: Any,
    progress: Progress | None,
    needed: Iterable[str],
) -> float:
    """Store each batch's rows as they arrive, and return the batches' own seconds.

    The `needed` modules are imported while local workers are busy.
    """
    done, seconds = total - batches.count, 0.0
    chores = map(import_module, needed)
    if batches.count:
        if isinstance(client, Forks):
            runner = client.run(batches, chores)
        elif client is None:
            runner = run_locally(batches, workers, chores)
        else:
            runner = run_on_cluster(batches, client)
        with contextlib.closing(runner):
            for finished in runner:
                store(finished.rows)
                batches.note(finished)
                done, seconds = done + len(finished.rows), seconds + finished.seconds
                if progress:
                    progress(done, total)
    return seconds


def save_figures(folder: Path, figures: dict[str, "Sheet"], formats: Iterable[str]) -> None:
    """As PNG, in `formats`, and in any format that the folder has them in already."""
    for name, figure in figures.items():
        drawn = [suffix for suffix in ("pdf", "svg") if (folder / f"{name}.{suffix}").exists()]
        for suffix in dict.fromkeys(("png", *formats, *drawn)):
            with updating(folder, f"{name}.{suffix}") as scratch:
                figure.settled().savefig(scratch)
