"""One visitor's bench. It runs on a thread of its own, and the last change wins."""

import hashlib
import io
import logging
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from jtc_sim.experiment import Workspace
from jtc_sim.experiment.planes import Step
from jtc_sim.lab.snapshot import Light, Snapshot
from jtc_sim.lab.state import Settings, State
from jtc_sim.optics.rules import require_possible
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.threads import Progress

Edit = Callable[[State], State]

_QUICK_SECONDS = 0.25  # a shorter run has no progress bar, and is shown even while a slider moves


@dataclass(frozen=True)
class Refusal:
    """`asked` is the change that was undone, if it was one of settings."""

    error: InputError
    asked: Settings | None = None


class _SupersededError(Exception):
    pass


def _as_input_error(error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    logging.getLogger(__name__).error("The lab could not run this bench", exc_info=error)
    return InputError(f"That could not be run ({type(error).__name__}).")


class Session:
    """`show` gets each snapshot, and any refusal, on the session's thread."""

    def __init__(
        self, state: State, show: Callable[[Snapshot, Refusal | None], None], progress: Progress
    ) -> None:
        self._show, self._progress, self._workspace = show, progress, Workspace()
        self._whole, self._steps = Snapshot(state), iter(list[Step]())
        self._steps_taken: int | None = None
        self._edits: list[Edit] = []
        self._opening: State | None = None
        self._lock, self._thread = threading.Lock(), ThreadPoolExecutor(1)
        self.wanted_step = 0

    def is_current(self, snapshot: Snapshot) -> bool:
        """Whether nothing has been asked for since."""
        with self._lock:
            return not (self._edits or self._opening) and snapshot.state is self._whole.state

    def open(self, state: State) -> None:
        """Unlike a change, this is shown even if it cannot be run."""
        with self._lock:
            self._opening, self._edits, self.wanted_step = state, [], 0
        self._thread.submit(self._catch_up)

    def change(self, edit: Edit) -> None:
        with self._lock:
            self._edits, self.wanted_step = [*self._edits, edit], 0
        self._thread.submit(self._catch_up)

    def step_to(self, step: int) -> None:
        self.wanted_step = step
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
        except Exception as error:  # the page must outlive a fault in one run
            self.wanted_step = 0
            self._show(self._whole, Refusal(_as_input_error(error)))

    def _catch_up(self) -> None:
        with self._lock:
            opening, edits = self._opening, self._edits
        if not (opening or edits):
            return
        started = time.monotonic()

        def progress(done: int, total: int) -> None:
            if time.monotonic() - started > _QUICK_SECONDS:
                if self._opening is not opening or self._edits is not edits:
                    raise _SupersededError
                self._progress(done, total)

        try:
            start = Snapshot(opening) if opening else self._whole
            whole, refusal = self._after(start, edits, progress)
        except _SupersededError:
            return  # a later call has these edits with the newer ones
        with self._lock:
            if self._opening is not opening:
                return
            self._whole, self._steps_taken = whole, None
            self._opening, self._edits = None, self._edits[len(edits) :]
        self._show(whole, refusal)

    def _attempt(self, state: State, progress: Progress) -> Snapshot:
        try:
            return Snapshot.run(state, self._workspace, progress)
        except _SupersededError:
            raise
        except Exception as error:
            return Snapshot.blocked(state, self._workspace, _as_input_error(error))

    def _after(
        self, start: Snapshot, edits: Sequence[Edit], progress: Progress
    ) -> tuple[Snapshot, Refusal | None]:
        """Each edit that can be run, whatever becomes of the others.

        A state that cannot be run takes any edit, since it may need several.
        """
        is_new = not (start.result or start.obstacle)
        states, refusal = [start.state if is_new else replace(start.state, notes=())], None
        for edit in edits:
            try:
                states.append(edit(states[-1]))
            except Exception as error:
                refusal = Refusal(_as_input_error(error))
        if len(states) == 1 and not is_new:
            return start, refusal
        last = self._attempt(states[-1], progress)
        if last.obstacle is None or len(states) == 1 or not self._is_possible(start):
            return last, refusal
        if len(edits) == 1:
            kept = self._attempt(start.state, progress) if is_new else start
            return kept, Refusal(last.obstacle, last.state.asked)
        for edit in edits:
            start, refused = self._after(start, [edit], progress)
            refusal = refused or refusal
        return start, refusal

    def _is_possible(self, snapshot: Snapshot) -> bool:
        if snapshot.result or snapshot.obstacle:
            return snapshot.obstacle is None
        try:
            require_possible(snapshot.state.experiment.check(self._workspace).plan)
        except InputError:
            return False
        return True

    def _step(self, step: int) -> None:
        whole = self._whole
        if step != self.wanted_step:
            return
        if whole.view is None or not 0 < step <= whole.step_count:
            self.wanted_step = 0
            self._show(whole, None)
            return
        if self._steps_taken != step - 1:
            self._steps = whole.view.steps(step - 1)
        self._steps_taken = None
        now, self._steps_taken = next(self._steps), step
        planes = now.slm, now.spectrum, now.running_sum, now.output, now.scores
        self._show(replace(whole, light=Light(step, now.label, *planes)), None)

    def _config(self) -> dict[str, bytes]:
        # A browser renames a second file of the same name, so inputs are named by their content.
        document = self._whole.state.experiment.document
        digest = hashlib.sha256(repr(document.portable().files.hashes()).encode()).hexdigest()
        return document.portable(f"lab-{digest[:8]}-").contents("lab.yaml")

    def _figure(self) -> dict[str, bytes]:
        if self._whole.result is None:
            raise InputError("There is no figure until the bench can be run.")
        stream = io.BytesIO()
        self._whole.result.plot().savefig(stream, format="png")
        return {"lab.png": stream.getvalue()}
