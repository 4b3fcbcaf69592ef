"""Every finished trial, in SQLite as it arrives."""

import math
import sqlite3
from collections.abc import Iterable, Iterator
from typing import Any

from jtc_sim.studies.sweep.migration import in_todays_columns
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.trials import COLUMNS


class Store:
    """`is_migrated` if the file is from version 0.1. It is then read through a temporary table."""

    def __init__(self, database: sqlite3.Connection, study: Study) -> None:
        self._database, self._trials = database, study.trials
        names = [column[1] for column in database.execute("PRAGMA table_info(trials)")]
        self.is_migrated = bool(names) and not set(COLUMNS) <= set(names)
        database.execute(
            f"CREATE {'TEMP' * self.is_migrated} TABLE IF NOT EXISTS trials (point, trial, "
            f"{', '.join(COLUMNS)}, retry, PRIMARY KEY (point, trial)) WITHOUT ROWID"
        )
        if self.is_migrated:
            old = database.execute("SELECT * FROM main.trials")
            self.add(in_todays_columns(study, (dict(zip(names, row, strict=True)) for row in old)))

    def add(self, rows: Iterable[tuple[Any, ...]]) -> None:
        with self._database:
            self._database.executemany(
                f"INSERT OR REPLACE INTO trials VALUES (?, ?, ?{', ?' * len(COLUMNS)})", rows
            )

    def _select(self, what: str, point: int, *values: float, rest: str = "") -> sqlite3.Cursor:
        query = f"SELECT {what} FROM trials WHERE point = ? AND trial < ? {rest}"
        return self._database.execute(query, (*values, point, self._trials))

    def missing(self, point: int) -> Iterator[range]:
        start = 0
        for (trial,) in self._select("trial", point, rest="AND NOT retry ORDER BY trial"):
            if trial > start:
                yield range(start, trial)
            start = trial + 1
        if start < self._trials:
            yield range(start, self._trials)

    def rows(self, point: int, *, settled: bool = False) -> Iterator[tuple[Any, ...]]:
        rest = f"{'AND NOT retry' * settled} ORDER BY trial"
        return iter(self._select(f"trial, {', '.join(COLUMNS)}", point, rest=rest))

    def moments(self, point: int, column: str) -> tuple[int, float, float]:
        """The count, mean and standard deviation of a column's defined values."""
        count, mean = self._select(f"COUNT({column}), AVG({column})", point).fetchone()
        if count < 2:
            return count, mean if count else math.nan, math.nan
        (squares,) = self._select(
            f"SUM(({column} - ?) * ({column} - ?))", point, mean, mean
        ).fetchone()
        return count, mean, math.sqrt(squares / (count - 1))

    def kept(self, point: int) -> list[tuple[str, float]]:
        """Each varied trial's draws, and the share of the discrimination that it kept."""
        return self._select(
            "drawn, kept", point, rest="AND kept NOT NULL ORDER BY trial"
        ).fetchall()

    def remarks(self, point: int, column: str) -> tuple[int, str | None]:
        """How many trials have an `error` or a `warning`, and one of them."""
        count, text = self._select(f"COUNT({column}), MIN({column})", point).fetchone()
        return count, text

    def count(self) -> int:
        return int(self._database.execute("SELECT COUNT(*) FROM trials").fetchone()[0])

    def most_trials(self) -> int:
        """At any one point."""
        return int(self._database.execute("SELECT MAX(trial) + 1 FROM trials").fetchone()[0] or 0)
