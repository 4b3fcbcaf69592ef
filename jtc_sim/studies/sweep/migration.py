"""The trials that version 0.1 stored, in today's columns."""

from collections.abc import Iterator, Sequence
from typing import Any

from jtc_sim.experiment.findings import Peak, Place, coincide
from jtc_sim.schema.errors import InputError
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.trials import COLUMNS

NOTE = (
    "It kept only the count of each trial's detections, so one is taken to be at the target if "
    "the peak is, and the others to be false alarms."
)


def _digital_targets(study: Study, point: int) -> Sequence[Place]:
    """Noise moves no target, so one clean scene serves all of a point's trials."""
    clean = study.row(point * study.trials).with_values({"noise": None, "bench": {}, "compute": {}})
    try:
        return clean.run().digital_targets
    except InputError:
        return []


def in_todays_columns(study: Study, rows: Iterator[dict[str, Any]]) -> Iterator[tuple[Any, ...]]:
    targets: dict[int, Sequence[Place]] = {}
    for row in rows:
        if row["error"] is None and "detected" not in row:
            located, copies = row["found"], 1
            if row["position_error"] is None:  # then `found` meant any detection at all
                if (point := row["point"]) not in targets:
                    targets[point] = _digital_targets(study, point)
                peak, copies = Peak(row["peak_row"], row["peak_col"], 0.0), len(targets[point])
                located = any(coincide(peak, at) for at in targets[point]) if copies else None
            row |= {
                "found": located,
                "detected": located and row["detections"] > 0,
                "false_alarm": row["detections"] > (copies if located else 0),
            }
        yield row["point"], row["trial"], *map(row.get, COLUMNS), False
