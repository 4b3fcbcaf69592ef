"""Sweeps over any config keys, with Monte Carlo trials at each point."""

import contextlib
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.experiment import as_experiment
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.threads import Progress
from jtc_sim.schema.version import MODEL
from jtc_sim.studies.sweep import migration
from jtc_sim.studies.sweep.batches import TrialBatches
from jtc_sim.studies.sweep.folder import MARKER, Stored, adopt, note_trials, open_store
from jtc_sim.studies.sweep.store import Store
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.workers.running import TABLES_AND_PLOTS, compute, hired, save_figures

if TYPE_CHECKING:
    from jtc_sim.studies.sweep.result import SweepResult

__all__ = ["Study", "stored_study", "sweep"]


def stored_study(experiment: Experiment, folder: Path) -> tuple[Study, Stored]:
    """The sweep with the rows of the folder's trials.csv, whatever `sweep.trials` says now."""
    study = Study(experiment)
    if not (folder / MARKER).exists():
        raise InputError(f"{folder} holds no sweep. Give the folder in which this one was run.")
    stored = adopt(study, folder)
    study.trials = stored.trials
    return study, stored


def _other_model_notes(study: Study, store: Store, stored: Stored, folder: Path) -> list[str]:
    notes = [f"{stored.other_model(folder)} It is summarised from its own trials."]
    if absent := sum(
        len(gap) for point in range(len(study.points)) for gap in store.missing(point)
    ):
        notes.append(f"It lacks {absent:,} trial(s), which cannot be added. Give a new folder.")
    return notes + [migration.NOTE] * store.is_migrated


def sweep(
    experiment: Experiment | str | Path,
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    client: Any = None,
    formats: Iterable[str] = (),
    progress: Progress | None = None,
) -> "SweepResult":
    """Run the config's `sweep:` block, or whatever of it `out` does not hold yet.

    Parameters
    ----------
    experiment
        Or the path of its config.
    out
        The folder for trials, tables and plots. Left out, nothing is kept on disk.
    workers
        How many local processes run it; by default one for each core.
    client
        A Dask client or a scheduler's address, in place of those.
    formats
        Of the plots, besides PNG: `pdf` or `svg`.
    progress
        Told the trials done and their total.

    Examples
    --------
    >>> study = Experiment(sweep={"over": {"method": ["song", "linear"]}})
    >>> sweep(study, workers=1).summary["method"].tolist()
    ['song', 'linear']
    """
    study = Study(as_experiment(experiment, whole=True))
    workers = min(workers or joblib.cpu_count(), study.size)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        has_functions = any(point.functions for point in study.points)
        client = stack.enter_context(hired(client, workers, has_functions=has_functions))
        store, stored = stack.enter_context(open_store(study, folder))
        computed, seconds, notes = 0, 0.0, []
        if stored.model == MODEL:
            batches = TrialBatches(study, store, workers)
            computed = batches.count
            seconds = compute(
                batches, store.add, study.size, workers, client, progress, TABLES_AND_PLOTS
            )
            note_trials(study, folder)
        else:
            notes = _other_model_notes(study, store, stored, folder)
        from jtc_sim.studies.sweep.result import SweepResult
        from jtc_sim.studies.sweep.tables import write_tables

        tables = write_tables(study, store, folder)
        summary = tables[0]
        result = SweepResult(study, folder, *tables, computed, seconds, store.count(), notes)
        if summary["failed"].sum() == study.size:
            raise InputError(" ".join(["Every trial failed.", summary["error"].iloc[0], *notes]))
        if out is None:
            _ = result.trials  # before the folder goes
            return result
        save_figures(folder, result.figures(), formats)
        return result
