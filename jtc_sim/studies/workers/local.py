"""Handing batches to local processes."""

from collections.abc import Generator

import joblib

from jtc_sim.studies.workers.batch import Batches, Finished, forget, packed, run_batch
from jtc_sim.studies.workers.start import local_workers


def run_locally(batches: Batches, workers: int | None) -> Generator[Finished, None, None]:
    count = max(min(workers or joblib.cpu_count(), batches.count), 1)
    held = packed(batches.files)
    jobs = (joblib.delayed(run_batch)(batch, held) for batch in batches)
    try:
        with local_workers(count) as parallel:
            yield from parallel(jobs)
    finally:
        forget()
