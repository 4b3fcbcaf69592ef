"""Handing batches to local processes."""

import os
import secrets
import warnings
from collections.abc import Generator, Iterable, Iterator
from concurrent.futures.process import BrokenProcessPool

import joblib
import numpy as np

from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import MachineError
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.trials import Batch, Finished, follow_parent, forget, run_batch

_BATCH_SECONDS = 0.25  # long beside the cost of sending a batch, short beside anyone's patience
_LARGEST_BATCH = 200


class Batches:
    """The missing trials, cut to a size that follows how long trials have been taking."""

    def __init__(self, study: Study, missing: Iterable[tuple[int, range]]) -> None:
        self._study, self._missing = study, list(missing)
        self._sizes: dict[int, int] = {}
        self._name = secrets.token_hex(8)
        self.needs_torch = any(study.points[point].needs_torch for point, _ in self._missing)
        self.count = sum(len(trials) for _, trials in self._missing)
        # As arrays, joblib shares large files between its workers through a memory map.
        self.held: dict[str, Array] = {
            name: np.frombuffer(data, np.uint8) for name, data in study.files.held.items()
        }

    def __iter__(self) -> Iterator[Batch]:
        for point, trials in self._missing:
            while trials:
                size = self._sizes.get(point, 1)
                yield Batch(self._name, point, trials[:size], self._study.points[point].written)
                trials = trials[size:]

    def note(self, finished: Finished) -> None:
        fitting = int(_BATCH_SECONDS * len(finished.rows) / max(finished.seconds, 1e-6))
        self._sizes[finished.rows[0][0]] = min(max(fitting, 1), _LARGEST_BATCH)


def run_locally(batches: Batches, workers: int | None) -> Generator[Finished, None, None]:
    count = max(min(workers or joblib.cpu_count(), batches.count), 1)
    jobs = (joblib.delayed(run_batch)(batch, batches.held) for batch in batches)
    try:
        with (
            joblib.parallel_config(
                "loky", inner_max_num_threads=1, initializer=follow_parent, initargs=(os.getpid(),)
            ),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings(
                "ignore", module="joblib"
            )  # it remarks on batches that Ctrl-C drops
            yield from joblib.Parallel(count, return_as="generator_unordered", batch_size=1)(jobs)
    except BrokenProcessPool:
        raise MachineError(
            "A worker was killed, most often for lack of memory. Finished trials are kept; "
            "resume with fewer --workers."
        ) from None
    finally:
        forget()
