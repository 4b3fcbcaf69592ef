"""The sweep's folder: one writer, and every finished trial in SQLite as it arrives."""

import contextlib
import json
import math
import sqlite3
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import numpy as np

from jtc_sim.experiment import Workspace
from jtc_sim.experiment.config import FORMAT
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.report import versions
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.outputs import new_file, new_folder
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.trials import COLUMNS, run_trial

MARKER = "sweep.json"


def describe(study: Study, folder: Path) -> None:
    """Write the config with its inputs, and sweep.json."""
    document = Document(study.experiment.document.written, study.files).portable()
    document.save(folder / "config.yaml", force=True)
    record = {
        "format": FORMAT,
        "fingerprint": study.fingerprint,
        "trials": study.trials,
        "keys": study.keys,
        "points": [point.cells for point in study.points],
        "config": study.experiment.config.model_dump(
            mode="json", exclude={"scene", "reference", "sweep"}
        ),
        "inputs": document.files.hashes(),
        "versions": versions(),
    }
    with new_file(folder / MARKER, force=True) as scratch:
        scratch.write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")


def adopt(study: Study, folder: Path) -> int:
    """Refuse another sweep's folder, or take its cells. Return its tables' trials a point."""
    try:
        stored = json.loads((folder / MARKER).read_bytes())
        same = stored["format"] == FORMAT and stored["fingerprint"] == study.fingerprint
        same_files = set(stored["inputs"].values()) == set(study.files.hashes().values())
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MARKER}: is damaged ({error}). Give a new folder.") from None
    if not same:
        raise InputError(
            f"{folder} holds a sweep "
            f"{'of a different config' if same_files else 'with different input files'}. "
            f"Give a new folder, or resume that sweep from {folder / 'config.yaml'}."
        )
    study.rename_points(stored["points"])
    return int(stored["trials"])


class Store:
    def __init__(self, database: sqlite3.Connection, trials: int) -> None:
        self._database, self._trials = database, trials
        columns = ", ".join(COLUMNS)
        database.execute("PRAGMA synchronous = NORMAL")
        database.execute(
            f"CREATE TABLE IF NOT EXISTS trials (point, trial, {columns}, PRIMARY KEY (point, "
            "trial)) WITHOUT ROWID"
        )

    def add(self, rows: list[tuple[Any, ...]]) -> None:
        with self._database:
            self._database.executemany(
                f"INSERT OR REPLACE INTO trials VALUES (?, ?{', ?' * len(COLUMNS)})", rows
            )

    def _select(self, what: str, point: int, *values: float, order: str = "") -> sqlite3.Cursor:
        query = f"SELECT {what} FROM trials WHERE point = ? AND trial < ? {order}"
        return self._database.execute(query, (*values, point, self._trials))

    def missing(self, point: int) -> Iterator[range]:
        start = 0
        for (trial,) in self._select("trial", point, order="ORDER BY trial"):
            if trial > start:
                yield range(start, trial)
            start = trial + 1
        if start < self._trials:
            yield range(start, self._trials)

    def rows(self, point: int) -> Iterator[tuple[Any, ...]]:
        return iter(self._select(f"trial, {', '.join(COLUMNS)}", point, order="ORDER BY trial"))

    def moments(self, point: int, column: str) -> tuple[int, float, float]:
        """The count, mean and standard deviation of a column's defined values."""
        count, mean = self._select(f"COUNT({column}), AVG({column})", point).fetchone()
        if count < 2:
            return count, mean if count else math.nan, math.nan
        (squares,) = self._select(
            f"SUM(({column} - ?) * ({column} - ?))", point, mean, mean
        ).fetchone()
        return count, mean, math.sqrt(squares / (count - 1))

    def remarks(self, point: int, column: str) -> tuple[int, str | None]:
        """How many trials have an `error` or a `warning`, and one of them."""
        count, text = self._select(f"COUNT({column}), MIN({column})", point).fetchone()
        return count, text

    def count(self) -> int:
        return int(self._database.execute("SELECT COUNT(*) FROM trials").fetchone()[0])


def _require_same_functions(study: Study, store: Store, folder: Path) -> None:
    """Code cannot be hashed with all that it calls, so each filter must repeat a stored trial."""
    tried: set[tuple[int, ...]] = {()}
    for index, point in enumerate(study.points):
        functions = tuple(map(id, point.functions))
        if functions in tried or (row := next(store.rows(index), None)) is None:
            continue
        tried.add(functions)
        experiment = study.row(index * study.trials + row[0])
        again = run_trial(experiment.config, experiment.document.files, Workspace())
        places = [COLUMNS.index(name) for name in ("peak_value", "pce", "psr", "similarity")]
        then, now = np.array([row[1:], again], object)[:, places].astype(float)
        if not np.allclose(then, now, rtol=1e-4, atol=0, equal_nan=True):
            raise InputError(
                f"{folder} holds a sweep whose Python filter gave other results. Give a new folder."
            )


@contextlib.contextmanager
def open_store(study: Study, folder: Path) -> Iterator[Store]:
    """A folder that is not this sweep's, or that another process writes, is left untouched."""
    if not (folder / MARKER).exists():
        with new_folder(folder, MARKER) as scratch:
            describe(study, scratch)
    adopt(study, folder)
    try:
        with (
            filelock.FileLock(folder / ".lock", timeout=0),
            contextlib.closing(sqlite3.connect(folder / "trials.sqlite", timeout=60)) as database,
        ):
            store = Store(database, study.trials)
            _require_same_functions(study, store, folder)
            yield store
    except filelock.Timeout:
        raise InputError(
            f"{folder} is being written by another sweep. Wait for it, or give a new folder."
        ) from None
    except (sqlite3.Error, OSError) as error:
        raise InputError(
            f"{folder}: cannot store trials ({error}). Mend that, and the same command resumes."
        ) from None
