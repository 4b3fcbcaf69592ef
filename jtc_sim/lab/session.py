"""One visitor's bench. It runs on a thread of its own, and the last change wins."""

import hashlib
import io
import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from jtc_sim.experiment import Experiment, Result, Workspace
from jtc_sim.experiment.causes import causes_of
from jtc_sim.experiment.planes import Step, View
from jtc_sim.optics.bench import OpticalRun
from jtc_sim.schema.arrays import Array, Plane
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.threads import Progress

Edit = Callable[[Experiment], tuple[Experiment, str]]
"""Gives the changed experiment, and anything to tell the visitor."""


@dataclass(frozen=True)
class Snapshot:
    """What the page shows. `step` counts the patterns added so far; 0 is the whole run."""

    experiment: Experiment
    result: Result
    run: OpticalRun
    step: int
    step_count: int
    label: str
    slm: Plane
    spectrum: Plane
    running_sum: Plane
    output: Plane
    scores: Array
    causes: list[str]


class _SupersededError(Exception):
    pass


class Session:
    """`show` gets a snapshot, a message, and whether that is an error, on the session's thread."""

    def __init__(
        self,
        experiment: Experiment,
        show: Callable[[Snapshot | None, str, bool], None],
        progress: Progress,
    ) -> None:
        self._show, self._progress = show, progress
        self._experiment, self._workspace = experiment, Workspace()
        self._whole: Snapshot | None = None
        self._view: View | None = None
        self._steps: tuple[int, Iterator[Step]] | None = None
        self._edits: list[Edit] = []
        self._wanted_step = 0
        self._lock, self._thread = threading.Lock(), ThreadPoolExecutor(1)

    @property
    def is_settled(self) -> bool:
        return not self._edits

    def change(self, edit: Edit) -> None:
        with self._lock:
            self._edits.append(edit)
        self._thread.submit(self._guarded, self._apply_edits)

    def step_to(self, step: int) -> None:
        self._wanted_step = step
        self._thread.submit(self._guarded, lambda: self._step(step))

    def download(self, kind: str, send: Callable[[dict[str, bytes]], None]) -> None:
        """The `figure`, or else the config with any files that it names."""
        self._thread.submit(
            self._guarded, lambda: send(self._figure() if kind == "figure" else self._config())
        )

    def close(self) -> None:
        self._thread.shutdown(wait=False, cancel_futures=True)

    def _guarded(self, work: Callable[[], None]) -> None:
        try:
            work()
        except InputError as error:
            self._show(self._whole, str(error), True)
        except Exception as error:  # the page must outlive a fault in one run
            logging.getLogger(__name__).exception("The lab could not run this bench")
            self._show(self._whole, f"That could not be run ({type(error).__name__}).", True)

    def _apply_edits(self) -> None:
        edits = list(self._edits)
        if not edits:
            return

        def progress(done: int, total: int) -> None:
            if len(self._edits) > len(edits):
                raise _SupersededError
            self._progress(done, total)

        experiment, notes, used = self._experiment, [], len(edits)
        try:
            for edit in edits:
                experiment, note = edit(experiment)
                notes.append(note)
            self._run(experiment, progress)
        except _SupersededError:
            used = 0  # the next call applies these edits with the newer ones
            return
        finally:
            with self._lock:
                del self._edits[:used]
        self._show(self._whole, " ".join(filter(None, notes)), False)

    def _run(self, experiment: Experiment, progress: Progress) -> None:
        result = experiment.run(workspace=self._workspace, progress=progress)
        view = View(result.setup, result.run)
        first, (label, spectrum) = view.first_pass(), view.first_spectrum()
        planes = view.input(), spectrum, view.spectrum(first), view.output(first)
        causes = [cause.message for cause in causes_of(result)]
        self._whole = Snapshot(
            experiment,
            result,
            result.run,
            0,
            view.step_count,
            label,
            *planes,
            result.run.plane,
            causes,
        )
        self._experiment, self._view, self._steps = experiment, view, None

    def _step(self, step: int) -> None:
        if step != self._wanted_step or self._whole is None or self._view is None:
            return
        if not 0 < step <= self._view.step_count:
            self._show(self._whole, "", False)
            return
        steps = (
            self._steps[1]
            if self._steps and self._steps[0] == step - 1
            else self._view.steps(step - 1)
        )
        self._steps, now = (step, steps), next(steps)
        shown = replace(
            self._whole,
            step=step,
            label=now.label,
            slm=now.slm,
            spectrum=now.spectrum,
            running_sum=now.running_sum,
            output=now.output,
            scores=now.scores,
        )
        self._show(shown, "", False)

    def _config(self) -> dict[str, bytes]:
        # A browser renames a second file of the same name, so inputs are named by their content.
        document = self._experiment.document
        digest = hashlib.sha256(repr(document.files.hashes()).encode()).hexdigest()
        return document.portable(f"lab-{digest[:8]}-").contents("lab.yaml")

    def _figure(self) -> dict[str, bytes]:
        stream = io.BytesIO()
        if self._whole is not None:
            self._whole.result.plot().savefig(stream, format="png")
        return {"lab.png": stream.getvalue()}
