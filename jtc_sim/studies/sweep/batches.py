"""A sweep's missing trials, in batches."""

import heapq
import secrets
from collections import defaultdict
from collections.abc import Iterator
from itertools import chain, islice, repeat
from operator import itemgetter

from jtc_sim.studies.sweep.store import Store
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.trials import TrialBatch
from jtc_sim.studies.workers.batch import Finished

_SHARING = 32  # points; more would gain little, and make a batch long
_WITH_OUTPUT_CAMERAS = 4  # points; those are slow to prepare, and few fit in the cache


class TrialBatches:
    """Their size follows how long trials have been taking."""

    def __init__(self, study: Study, store: Store, workers: int) -> None:
        self._study, self.files, self._workers = study, study.files, workers
        self._missing = {
            point: gaps
            for point in range(len(study.points))
            if (gaps := list(store.missing(point)))
        }
        self._sizes: dict[int, int] = {}
        self._name = secrets.token_hex(8)
        self.needs_torch = any(study.points[point].needs_torch for point in self._missing)
        self.count = sum(len(gap) for gaps in self._missing.values() for gap in gaps)

    def _groups(self) -> Iterator[list[int]]:
        """Of points that can share their light."""
        points, groups = self._study.points, defaultdict[int, list[int]](list)
        for point in sorted(self._missing, key=lambda point: points[point].turn):
            groups[points[point].light].append(point)
        for group in groups.values():
            size = _WITH_OUTPUT_CAMERAS if points[group[0]].has_output_camera else _SHARING
            yield from (group[start : start + size] for start in range(0, len(group), size))

    def __iter__(self) -> Iterator[TrialBatch]:
        """A group's points go trial by trial, and one worker takes all of a trial if it can."""
        points, fair = self._study.points, max(self.count // (2 * self._workers), 1)
        for group in self._groups():
            waiting = heapq.merge(
                *(zip(chain(*self._missing[point]), repeat(point)) for point in group),
                key=itemgetter(0),
            )
            while True:
                whole = len(group) * max(
                    self._sizes.get(points[group[0]].light, 1) // len(group), 1
                )
                if not (
                    trials := [(point, trial) for trial, point in islice(waiting, min(whole, fair))]
                ):
                    break
                yield TrialBatch(
                    self._name, trials, {point: points[point].recipe for point, _ in trials}
                )

    def note(self, finished: Finished) -> None:
        self._sizes[self._study.points[finished.rows[0][0]].light] = finished.fitting
