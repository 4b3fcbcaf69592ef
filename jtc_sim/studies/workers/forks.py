"""Handing batches to copies of this process, which have no imports of their own to make.

That saves each worker a second. The standard library's pools do not serve: one waits for ever on
a killed worker, and the other cannot stop a busy one.
"""

import contextlib
import gc
import multiprocessing
import os
import signal
import sys
import threading
import time
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import cast

import joblib
import threadpoolctl

from jtc_sim.schema.errors import MachineError
from jtc_sim.schema.threads import left_alone, one_blas_thread
from jtc_sim.studies.workers.batch import Batches, Finished, packed, run_batch
from jtc_sim.studies.workers.process import KILLED, start_worker

_MOST = 256  # each takes three of the 1,024 files that a process may usually open


def _serve(line: Connection, parent: int) -> None:
    """It is sent the study's files, and then one batch at a time."""
    # The parent's garbage and signal handlers are its own, and could delete or write its files.
    gc.freeze()
    for number in signal.valid_signals():
        if callable(signal.getsignal(number)):
            signal.signal(number, signal.SIG_DFL)
    start_worker(parent)
    os.environ["OMP_NUM_THREADS"] = "1"  # for PyTorch
    held = line.recv()
    while True:
        try:
            line.send(run_batch(line.recv(), held))
        except Exception as error:
            line.send(error)
        held = {}  # the first batch has unpacked them


@contextlib.contextmanager
def _unless_killed() -> Iterator[None]:
    try:
        yield
    except (EOFError, OSError):
        raise MachineError(KILLED) from None


@dataclass(frozen=True)
class Forks:
    """Workers for one study."""

    lines: list[Connection]
    stop: Callable[[], None]

    def run(self, batches: Batches, chores: Iterator[object]) -> Generator[Finished, None, None]:
        """One of the `chores` is done whenever no worker waits."""
        waiting, busy = iter(batches), []
        for line, first in zip(self.lines, waiting, strict=False):
            with _unless_killed():
                line.send(packed(batches.files))
                line.send(first)
            busy.append(line)
        while busy:
            ahead = next(waiting, None)  # so that no worker waits for a scene to be read
            while not wait(busy, 0) and next(chores, None):
                pass
            busy.remove(line := cast(Connection, wait(busy)[0]))
            with _unless_killed():
                finished = line.recv()
                if ahead is not None:
                    line.send(ahead)
                    busy.append(line)
            if isinstance(finished, Exception):
                raise finished
            yield finished
        self.stop()


def _threads() -> set[int]:
    """The system's numbers for this process's threads, on Linux. Elsewhere there are none."""
    return {int(task.name) for task in Path("/proc/self/task").glob("*")}


def _may_be_copied() -> bool:
    """A copy has only one thread, and would wait for ever on a lock that another had held.

    OpenBLAS's threads do no harm, since it ends them before a fork. PyTorch's state can be a GPU's.
    """
    if not _threads() or "torch" in sys.modules or multiprocessing.current_process().daemon:
        return False
    helpers = {thread.native_id for thread in threading.enumerate()} - {threading.get_native_id()}
    if not left_alone():
        return False
    while helpers & _threads():  # Python is done with a thread before the system is
        time.sleep(0.001)
    pools = threadpoolctl.ThreadpoolController().select(internal_api="openblas").info()
    ending = sum(pool["num_threads"] - 1 for pool in pools if pool["threading_layer"] == "pthreads")
    return len(_threads()) <= 1 + ending


@contextlib.contextmanager
def forked(workers: int | None) -> Iterator[Forks | None]:
    """None where a copy is of no use, or is not known to be safe. This must come before any folder
    is locked."""
    count, lines = workers or joblib.cpu_count(), []
    if not (1 < count <= _MOST and _may_be_copied()):
        yield None
        return
    context = multiprocessing.get_context("fork")
    with contextlib.ExitStack() as stack:
        # Ctrl-C waits until they have started, or each would print a traceback.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            with one_blas_thread():  # which then holds in the copies for good
                for _ in range(count):
                    line, far_end = context.Pipe()
                    arguments = far_end, os.getpid()
                    worker = context.Process(target=_serve, args=arguments, daemon=True)
                    with far_end:
                        worker.start()
                    stack.callback(worker.join)
                    stack.callback(worker.kill)
                    lines.append(stack.enter_context(line))
                was_alone = len(_threads()) == 1
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        if not was_alone:
            stack.close()
        yield Forks(lines, stack.close) if was_alone else None
