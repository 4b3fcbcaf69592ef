"""A sweep's CSV files."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from jtc_sim.storage.outputs import updating
from jtc_sim.storage.tables import write_csv
from jtc_sim.studies.sweep.sensitivity import sensitivities
from jtc_sim.studies.sweep.store import Store
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.sweep.summary import summarise
from jtc_sim.studies.sweep.thresholds import thresholds
from jtc_sim.studies.trials import COLUMNS, FLAGS


def _trial_rows(study: Study, store: Store, columns: list[str]) -> Iterator[tuple[Any, ...]]:
    places, drawn = [1 + COLUMNS.index(name) for name in columns], 1 + COLUMNS.index("drawn")
    flags, undrawn = {1 + COLUMNS.index(name) for name in FLAGS}, [None] * len(study.varied)
    for index, point in enumerate(study.points):
        for row in store.rows(index):
            cells = (bool(row[i]) if i in flags and row[i] is not None else row[i] for i in places)
            yield *point.cells, row[0], *(json.loads(row[drawn]) if row[drawn] else undrawn), *cells


def write_tables(
    study: Study, store: Store, folder: Path
) -> tuple[pd.DataFrame, pd.DataFrame, pd.DataFrame]:
    """And return the summary, the thresholds and the sensitivity."""
    varied = list(study.varied)
    left_out = {"drawn"} if varied else {"drawn", "survived", "kept"}
    columns = [name for name in COLUMNS if name not in left_out]
    with updating(folder, "trials.csv") as scratch:
        headings = *study.keys, "trial", *varied, *columns
        write_csv(scratch, headings, _trial_rows(study, store, columns))
    points = [dict(zip(study.keys, point.cells, strict=True)) for point in study.points]
    rows = [each | summarise(store, n, is_varied=bool(varied)) for n, each in enumerate(points)]
    with updating(folder, "summary.csv") as scratch:
        write_csv(scratch, rows[0], (row.values() for row in rows))
    summary = pd.DataFrame(rows)
    crossings = thresholds(summary, study.dimensions())
    ranks = pd.DataFrame(
        each | row
        for index, each in enumerate(points if varied else ())
        for row in sensitivities(varied, store.kept(index))
    )
    for name, table in {
        "thresholds": crossings,
        **({"sensitivity": ranks} if varied else {}),
    }.items():
        with updating(folder, f"{name}.csv") as scratch:
            write_csv(scratch, map(str, table), table.itertuples(index=False))
    return summary, crossings, ranks
