"""Handing batches to new local processes."""

import contextlib
import os
import warnings
from collections.abc import Generator, Iterator
from concurrent.futures.process import BrokenProcessPool

import joblib

from jtc_sim.schema.errors import MachineError
from jtc_sim.studies.workers.batch import Batches, Finished, forget, packed, run_batch
from jtc_sim.studies.workers.process import KILLED, start_worker


def run_locally(
    batches: Batches, workers: int, chores: Iterator[object]
) -> Generator[Finished, None, None]:
    count = max(min(workers, batches.count), 1)
    held = packed(batches.files)
    jobs = (joblib.delayed(run_batch)(batch, held) for batch in batches)
    try:
        with (
            joblib.parallel_config(
                "loky", inner_max_num_threads=1, initializer=start_worker, initargs=(os.getpid(),)
            ),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", module="joblib")  # of batches that Ctrl-C drops
            parallel = joblib.Parallel(count, return_as="generator_unordered", batch_size=1)
            with contextlib.closing(parallel(jobs)) as finished:
                list(chores)
                yield from finished
    except BrokenProcessPool:
        raise MachineError(KILLED) from None
    finally:
        forget()
