"""A sweep's missing trials, in batches."""

import secrets
from collections.abc import Iterator
from itertools import islice

from jtc_sim.studies.sweep.store import Store
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.trials import TrialBatch
from jtc_sim.studies.workers.batch import Finished


class TrialBatches:
    """Their size follows how long trials have been taking."""

    def __init__(self, study: Study, store: Store) -> None:
        self._study, self.files = study, study.files
        self._missing = {
            point: gaps
            for point in range(len(study.points))
            if (gaps := list(store.missing(point)))
        }
        self._sizes: dict[int, int] = {}
        self._name = secrets.token_hex(8)
        self.needs_torch = any(study.points[point].needs_torch for point in self._missing)
        self.count = sum(len(gap) for gaps in self._missing.values() for gap in gaps)

    def __iter__(self) -> Iterator[TrialBatch]:
        for point, gaps in self._missing.items():
            waiting = ((point, trial) for gap in gaps for trial in gap)
            while trials := list(islice(waiting, self._sizes.get(point, 1))):
                yield TrialBatch(self._name, trials, {point: self._study.points[point].recipe})

    def note(self, finished: Finished) -> None:
        self._sizes[finished.rows[0][0]] = finished.fitting
