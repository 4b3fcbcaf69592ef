"""What a worker does with a batch. It needs no file system, and starts without pandas."""

import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from jtc_sim.experiment.config import Config
from jtc_sim.experiment.preparation import Workspace
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError, MachineError
from jtc_sim.schema.version import MODEL, VERSION
from jtc_sim.storage.files import Files

BUILD = f"{VERSION} (model {MODEL})"
_BATCH_SECONDS = 0.25  # long beside the cost of sending a batch, short beside anyone's patience
_LARGEST_BATCH = 200

Outcome = TypeVar("Outcome")

# A worker outlives its batches; this is how its images do too.
_worker = threading.local()


class Batch(Protocol):
    @property
    def study(self) -> str:
        """Batches of one study share a worker's files and workspace."""

    def rows(self, files: Files, workspace: Workspace) -> list[Any]: ...


@dataclass(frozen=True)
class Finished:
    rows: list[Any]
    seconds: float

    @property
    def fitting(self) -> int:
        """How many rows like these make a good batch."""
        count = int(_BATCH_SECONDS * len(self.rows) / max(self.seconds, 1e-6))
        return min(max(count, 1), _LARGEST_BATCH)


class Batches(Protocol):
    """The `count` rows that a study lacks, and the `files` that every worker needs for them."""

    files: Files
    count: int
    needs_torch: bool

    def __iter__(self) -> Iterator[Batch]: ...

    def note(self, finished: Finished) -> None: ...


def packed(files: Files) -> dict[str, Array]:
    """As arrays, joblib shares large files between its workers through a memory map."""
    return {name: np.frombuffer(data, np.uint8) for name, data in files.held.items()}


def run_batch(batch: Batch, held: dict[str, Array]) -> Finished:
    if getattr(_worker, "study", None) != batch.study:
        _worker.study, _worker.workspace = batch.study, Workspace()
        _worker.files = Files(None, {name: data.tobytes() for name, data in held.items()})
    start = time.perf_counter()
    return Finished(batch.rows(_worker.files, _worker.workspace), time.perf_counter() - start)


def on_one_thread(config: Config) -> Config:
    return config.changed(compute=config.compute.changed(threads=1))


@dataclass(frozen=True)
class Attempt(Generic[Outcome]):
    """An outcome, or an error and whether it is worth trying again."""

    outcome: Outcome | None
    error: str | None = None
    retry: bool = False


def attempt(work: Callable[[], Outcome]) -> Attempt[Outcome]:
    """One bad trial must not end the others. What the machine lacks stops the study instead."""
    try:
        return Attempt(work())
    except (MachineError, MemoryError):
        raise
    except ImportError as error:
        raise MachineError(f"A worker cannot import what a trial needs ({error}).") from None
    except InputError as error:
        return Attempt(None, str(error))
    except Exception as error:  # nothing shows that the config caused this, so it is no result
        return Attempt(None, f"{type(error).__name__}: {error}", retry=True)


def forget() -> None:
    _worker.__dict__.clear()
