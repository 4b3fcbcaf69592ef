"""What a worker does: run a batch of trials at one point. It needs no file system.

It lives outside the sweep package so that a worker starts without pandas and matplotlib.
"""

import os
import signal
import threading
import time
from dataclasses import dataclass
from typing import Any

from jtc_sim.experiment.config import Config
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.findings import Findings
from jtc_sim.experiment.outcome import evaluate
from jtc_sim.experiment.preparation import Setup, Workspace
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.files import Files

MEANS = (
    "position_error",
    "discrimination",
    "pce",
    "psr",
    "detections",
    "same_peak",
    "max_error",
    "similarity",
)
COLUMNS = ("found", *MEANS, "peak_row", "peak_col", "peak_value", "warning", "error")
FLAGS = ("found", "same_peak")

# A worker outlives its batches; this is how its images and prepared benches do too.
_worker = threading.local()


@dataclass(frozen=True)
class Batch:
    sweep: str
    point: int
    trials: range
    written: dict[str, Any]


@dataclass(frozen=True)
class Finished:
    """Rows of point, trial and `COLUMNS`, and the seconds that the trials themselves took."""

    rows: list[tuple[Any, ...]]
    seconds: float


def _row(findings: Findings) -> tuple[Any, ...]:
    truth, metrics, digital, peak = (
        findings.truth,
        findings.metrics,
        findings.digital,
        findings.peak,
    )
    return (
        truth.found if truth else bool(findings.detections),
        truth.error if truth else None,
        metrics.discrimination,
        metrics.pce,
        metrics.psr,
        len(findings.detections),
        digital.same_peak,
        digital.max_error,
        digital.similarity,
        peak.row,
        peak.col,
        peak.value,
        findings.warnings[0] if findings.warnings else None,
        None,
    )


def run_trial(config: Config, files: Files, workspace: Workspace) -> tuple[Any, ...]:
    try:
        return _row(evaluate(Setup.of(config, files, workspace), workspace.simulator).findings)
    except MemoryError:  # the machine's fault, not the trial's: it must stay to be resumed
        raise
    except Exception as error:  # one bad trial must not end the others
        reason = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        return (*[None] * (len(COLUMNS) - 1), reason)


def run_batch(batch: Batch, held: dict[str, Array]) -> Finished:
    if getattr(_worker, "sweep", None) != batch.sweep:
        _worker.sweep, _worker.workspace = batch.sweep, Workspace()
        _worker.files = Files(None, {name: data.tobytes() for name, data in held.items()})
    config = Document(batch.written, _worker.files).validate()
    config = config.model_copy(update={"compute": config.compute.model_copy(update={"threads": 1})})
    start = time.perf_counter()
    rows = [
        (
            batch.point,
            trial,
            *run_trial(
                config.model_copy(update={"trial": trial}), _worker.files, _worker.workspace
            ),
        )
        for trial in batch.trials
    ]
    return Finished(rows, time.perf_counter() - start)


def forget() -> None:
    _worker.__dict__.clear()


def follow_parent(parent: int) -> None:
    """Start a local worker: it leaves Ctrl-C to its parent, and exits if the parent is killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if os.name == "posix":  # elsewhere an orphan keeps its parent's id, and ends when idle
        threading.Thread(target=watch, daemon=True).start()
