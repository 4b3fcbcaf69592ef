"""`recognise`: many references against many scenes."""

import contextlib
import tempfile
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any

import joblib

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.experiment import as_experiment
from jtc_sim.schema.threads import Progress
from jtc_sim.studies.recognition.folder import open_store, unread_references
from jtc_sim.studies.recognition.survey import SceneBatches, Survey
from jtc_sim.studies.recognition.truth import Truth
from jtc_sim.studies.workers.running import TABLES, TABLES_AND_PLOTS, compute, hired

if TYPE_CHECKING:
    from jtc_sim.studies.recognition.result import Recognition


def recognise(
    experiment: Experiment | str | Path,
    out: str | Path | None = None,
    *,
    workers: int | None = None,
    client: Any = None,
    formats: Iterable[str] = (),
    progress: Progress | None = None,
) -> "Recognition":
    """Look for each of the config's `references` in each of its `scenes` that `out` lacks.

    Parameters
    ----------
    experiment
        Or the path of its config.
    out
        The folder for tables and plots. Left out, nothing is kept on disk.
    workers
        How many local processes run it; by default one for each core.
    client
        A Dask client or a scheduler's address, in place of those.
    formats
        Of the plots, besides PNG: `pdf` or `svg`.
    progress
        Told the scenes done and their total.

    Examples
    --------
    >>> found = recognise(Experiment(scenes={"sample": "digit-page"}), workers=1)
    >>> found.summary["hits"], found.summary["false_alarms"]
    (200, 0)
    """
    experiment = as_experiment(experiment, whole=True)
    with experiment.document.locating_errors():
        survey = Survey(experiment)
        survey.unread_references |= unread_references(Path(out)) if out is not None else {}
        truth = Truth(source, survey) if (source := survey.collection.truth) else None
    workers = min(workers or joblib.cpu_count(), len(survey.by_key))
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()) if out is None else out)
        has_functions = any(step.kind == "python" for step in survey.config.bench.spectrum)
        client = stack.enter_context(hired(client, workers, has_functions=has_functions))
        store, done = stack.enter_context(open_store(survey, folder))
        batches = SceneBatches(survey, done)
        needed = TABLES if out is None else TABLES_AND_PLOTS
        compute(batches, store.add, len(survey.by_key), workers, client, progress, needed)
        from jtc_sim.studies.recognition.marking import Tables
        from jtc_sim.studies.recognition.result import Recognition

        tables = Tables.of(survey, store, truth.targets if truth else None)
        found = Recognition.of(survey, tables, batches.count, truth.ignored if truth else 0)
        if out is not None:
            found._write(folder, formats)
        return found
