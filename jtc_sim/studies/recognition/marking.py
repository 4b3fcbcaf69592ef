"""The stored rows as tables, marked against the truth if there is one."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from math import dist, nan
from typing import Any

import numpy as np
import pandas as pd

from jtc_sim.experiment.findings import FOUND_WITHIN
from jtc_sim.experiment.sources import SceneSet
from jtc_sim.images.noise import carried
from jtc_sim.schema.arrays import Position, Shape
from jtc_sim.studies.recognition.contest import is_same_place
from jtc_sim.studies.recognition.scene import MATCH_COLUMNS, PAIR_COLUMNS, SceneRow
from jtc_sim.studies.recognition.survey import Key, Survey
from jtc_sim.studies.recognition.truth import Target

Record = dict[str, Any]
_SCENE = "scene", "page", "reference"
_TARGET_COLUMNS = *_SCENE, "row", "col", "outcome", "taken_for", "position_error", "score"


@dataclass(frozen=True)
class _Marker:
    """`sizes` are the references', in the files' pixels."""

    sizes: dict[str, Shape]
    within: float | None

    def is_at(self, found: Record, target: Target) -> bool:
        if target.position is None:
            return True
        within = self.within or max(min(self.sizes[target.reference]) / 4, FOUND_WITHIN)
        return dist((found["row"], found["col"]), target.position) <= within

    def _takes(self, match: Record, target: Target) -> bool:
        if target.position is None:
            return True
        box = np.array([[match["row"], match["col"], *self.sizes[match["reference"]]]])
        return bool(is_same_place(box, np.r_[target.position, self.sizes[target.reference]])[0])

    def mark(self, matches: list[Record], targets: list[Target]) -> list[Record | None]:
        """Give each match its outcome, and return the one at each target."""
        taken: list[Record | None] = [None] * len(targets)
        for match in matches:
            match["outcome"] = "false alarm"
        for outcome, fits in (("hit", self.is_at), ("confused", self._takes)):
            for number, target in enumerate(targets):
                free = (
                    match
                    for match in matches
                    if match["outcome"] == "false alarm"
                    and (match["reference"] == target.reference) == (outcome == "hit")
                    and fits(match, target)
                )
                if taken[number] is None and (found := next(free, None)):
                    found["outcome"], taken[number] = outcome, found
        return taken


def _moved(target: Target, row: SceneRow, source: SceneSet, size: Shape) -> Target | None:
    """Where the noise's view has taken it; None if it lies outside the crop."""
    if target.position is None:
        return target
    if crop := source.crop:
        middle = np.add(target.position, np.divide(size, 2)) - source.corner
        if not (0 <= middle[0] <= crop.height and 0 <= middle[1] <= crop.width):
            return None
    binned = size[0] // source.bin, size[1] // source.bin
    position = carried(np.array(row.motion), source.from_file(target.position), binned)
    return Target(target.reference, source.in_file(position))


@dataclass(frozen=True)
class Tables:
    """`targets` is None with no truth. `failures` holds why a scene has no rows."""

    matches: pd.DataFrame
    pairs: pd.DataFrame
    targets: pd.DataFrame | None
    failures: dict[Key, str]

    @classmethod
    def of(
        cls, survey: Survey, rows: Iterable[SceneRow], truth: dict[Key, list[Target]] | None
    ) -> "Tables":
        size, source = survey.collection.scenes[0].bin, survey.collection.truth
        sizes = {
            r.label: (size * r.picture.shape[0], size * r.picture.shape[1]) for r in survey.library
        }
        marker, labels = _Marker(sizes, source.within if source else None), list(sizes)
        tables: tuple[list[tuple[Any, ...]], ...] = [], [], []
        failures = {}
        for row in rows:
            if row.error:
                failures[row.label, row.page] = row.error
                continue
            matches = [
                dict(zip(MATCH_COLUMNS, m[1:], strict=True)) | {"reference": labels[m[0]]}
                for m in row.matches
            ]
            pairs = {
                label: dict(zip(PAIR_COLUMNS, pair, strict=True))
                for label, pair in zip(labels, row.pairs, strict=True)
            }
            scene = survey.by_key[row.label, row.page].source
            listed = (truth or {}).get((row.label, row.page), [])
            moved = (_moved(target, row, scene, sizes[target.reference]) for target in listed)
            targets = [t for t in moved if t and not pairs[t.reference]["error"]]
            records = _marked(marker, matches, pairs, targets)
            tables[2].extend((row.label, row.page, *record) for record in records)
            tables[0].extend(
                (
                    row.label,
                    row.page,
                    m["reference"],
                    *map(m.get, MATCH_COLUMNS),
                    row.seconds,
                    m["outcome"],
                )
                for m in matches
            )
            tables[1].extend(
                (row.label, row.page, label, *p.values()) for label, p in pairs.items()
            )
        found = pd.DataFrame(tables[0], columns=[*_SCENE, *MATCH_COLUMNS, "seconds", "outcome"])
        best = pd.DataFrame(tables[1], columns=[*_SCENE, *PAIR_COLUMNS, "present", "located"])
        if found["seconds"].isna().all():
            found = found.drop(columns="seconds")
        if truth is None:
            return cls(
                found.drop(columns="outcome"),
                best.drop(columns=["present", "located"]),
                None,
                failures,
            )
        return cls(found, best, pd.DataFrame(tables[2], columns=_TARGET_COLUMNS), failures)


def _marked(
    marker: _Marker, matches: list[Record], pairs: dict[str, Record], targets: list[Target]
) -> Iterator[tuple[Any, ...]]:
    """One scene's targets. Its matches and pairs are marked on the way."""
    for label, pair in pairs.items():
        own = [target for target in targets if target.reference == label]
        pair["present"] = None if pair["error"] else bool(own)
        pair["located"] = any(marker.is_at(pair, target) for target in own) if own else None
    for target, match in zip(targets, marker.mark(matches, targets), strict=True):
        place: Position = target.position or (nan, nan)
        pair, outcome = pairs[target.reference], match["outcome"] if match else "missed"
        error = None
        if match and outcome == "hit":
            error = round(dist((match["subpixel_row"], match["subpixel_col"]), place), 3)
        yield (
            target.reference,
            *(round(at, 3) for at in place),
            outcome,
            match and match["reference"],
            error,
            match["score"] if match else pair["score"] if marker.is_at(pair, target) else nan,
        )
