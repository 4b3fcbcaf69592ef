"""Starting local workers. This module loads none of what they need, so it can come first."""

import contextlib
import os
import signal
import threading
import time
import warnings
from collections.abc import Iterator
from concurrent.futures.process import BrokenProcessPool

import joblib

from jtc_sim.schema.collector import spare_old_objects
from jtc_sim.schema.errors import MachineError

_MOST_EARLY = 8  # workers, started before it is known whether there is work for them


def start_worker(parent: int) -> None:
    """It leaves Ctrl-C to its parent, and exits if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    spare_old_objects()
    if os.name == "posix":  # elsewhere an orphan keeps its parent's id, and ends when idle
        threading.Thread(target=watch, daemon=True).start()


def _warm_up() -> None:
    from jtc_sim.experiment import Experiment

    Experiment(bench={"lens": {"focal_length": "1 m"}})  # builds the validators and the units


@contextlib.contextmanager
def _ignoring_ctrl_c() -> Iterator[None]:
    """Processes that start meanwhile do so too. Else Ctrl-C gets a traceback from each."""
    with contextlib.ExitStack() as stack:
        if threading.current_thread() is threading.main_thread():
            stack.callback(
                signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.SIG_IGN)
            )
        yield


@contextlib.contextmanager
def local_workers(count: int) -> Iterator[joblib.Parallel]:
    """joblib keeps them for the next call."""
    try:
        with (
            joblib.parallel_config(
                "loky", inner_max_num_threads=1, initializer=start_worker, initargs=(os.getpid(),)
            ),
            warnings.catch_warnings(),
        ):
            warnings.filterwarnings("ignore", module="joblib")  # of batches that Ctrl-C drops
            yield joblib.Parallel(count, return_as="generator_unordered", batch_size=1)
    except BrokenProcessPool:
        raise MachineError(
            "A worker was killed, most often for lack of memory. Finished trials are kept; "
            "resume with fewer --workers."
        ) from None


@contextlib.contextmanager
def starting_early(workers: int | None) -> Iterator[None]:
    """Workers do their imports while the command does its own, which take as long."""
    count = min(workers or joblib.cpu_count(), _MOST_EARLY)
    jobs = [joblib.delayed(_warm_up)()] * count if count > 1 else []
    with local_workers(count) as parallel:
        with _ignoring_ctrl_c():
            started = parallel(jobs)
        with contextlib.closing(started):
            yield
            list(started)
