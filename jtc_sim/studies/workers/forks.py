"""Handing batches to copies of a command's process, which have no imports of their own to make.

That saves each worker a second. The standard library's pools do not serve: one waits for ever on
a killed worker, and the other cannot stop a busy one.
"""

import contextlib
import multiprocessing
import os
import signal
from collections.abc import Callable, Generator, Iterator
from dataclasses import dataclass
from multiprocessing.connection import Connection, wait
from pathlib import Path
from typing import cast

import joblib

from jtc_sim.schema.errors import MachineError
from jtc_sim.studies.workers.batch import Batches, Finished, packed, run_batch
from jtc_sim.studies.workers.process import KILLED, start_worker

_MOST = 256  # each takes three of the 1,024 files that a process may usually open


def _serve(line: Connection, parent: int) -> None:
    """It is sent the study's files, and then one batch at a time."""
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

    def run(
        self, batches: Batches, meanwhile: Callable[[], object]
    ) -> Generator[Finished, None, None]:
        waiting, busy = iter(batches), []
        for line, first in zip(self.lines, waiting, strict=False):
            with _unless_killed():
                line.send(packed(batches.files))
                line.send(first)
            busy.append(line)
        meanwhile()
        while busy:
            ahead = next(waiting, None)  # so that no worker waits for a scene to be read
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


@contextlib.contextmanager
def forked(workers: int | None) -> Iterator[Forks | None]:
    """None where a copy is of no use, or is not known to be safe: that takes a process with a
    single thread, on Linux. It must come before any folder is locked or any GPU is opened."""
    count, lines = workers or joblib.cpu_count(), []
    if not 1 < count <= _MOST or len(list(Path("/proc/self/task").glob("*"))) != 1:
        yield None
        return
    context = multiprocessing.get_context("fork")
    with contextlib.ExitStack() as stack:
        # Ctrl-C waits until they have started, or each would print a traceback.
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
        try:
            for _ in range(count):
                line, far_end = context.Pipe()
                worker = context.Process(target=_serve, args=(far_end, os.getpid()), daemon=True)
                with far_end:
                    worker.start()
                stack.callback(worker.kill)
                lines.append(line)
        finally:
            signal.pthread_sigmask(signal.SIG_SETMASK, mask)
        yield Forks(lines, stack.close)
