"""The worst errors, each with the part of its scene that shows it."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest
from typing import Any

import numpy as np
import pandas as pd

from jtc_sim.plots.recognition import Mistake
from jtc_sim.studies.recognition.scene import staged
from jtc_sim.studies.recognition.survey import Survey

_SHOWN = 12


def _worst(matches: pd.DataFrame, targets: pd.DataFrame) -> Iterator[dict[Any, Any]]:
    """In turn: the surest confusion, the surest false alarm, and the faintest miss."""
    alarms = matches[matches["outcome"] == "false alarm"]
    kinds = (
        targets[targets["outcome"] == "confused"].sort_values("score", ascending=False),
        alarms.assign(taken_for=alarms["reference"]).sort_values("score", ascending=False),
        targets[targets["outcome"] == "missed"].sort_values("score", na_position="first"),
    )
    in_turn = zip_longest(*(kind.head(_SHOWN).to_dict("records") for kind in kinds))
    return islice(filter(None, chain.from_iterable(in_turn)), _SHOWN)


def worst_mistakes(
    survey: Survey, matches: pd.DataFrame, targets: pd.DataFrame
) -> Iterator[Mistake]:
    pictures = {each.label: each.picture.with_nan() for each in survey.library}
    for wrong in _worst(matches, targets):
        file, outcome = survey.by_key[wrong["scene"], wrong["page"]], wrong["outcome"]
        ((_, picture),) = survey.read(file, [wrong["page"]])
        if picture is None:
            continue
        scene = staged(survey.config, file.source, wrong["page"], picture).scene.with_nan()
        size, corner = pictures[wrong["reference"]].shape, None
        if not np.isnan(wrong["row"]):
            place = np.rint(file.source.from_file((wrong["row"], wrong["col"]))).astype(int)
            start = np.clip(place - np.floor_divide(size, 2), 0, np.subtract(scene.shape, 1))
            scene = scene[start[0] :, start[1] :][: 2 * size[0], : 2 * size[1]].copy()
            corner = int(place[0] - start[0]), int(place[1] - start[1])
        shown = {} if outcome == "false alarm" else {"is": wrong["reference"]}
        shown |= {} if outcome == "missed" else {"taken for": wrong["taken_for"]}
        where = wrong["scene"] + f", page {wrong['page']}" * (len(file.pages) > 1)
        references = [(f"{role} {label}", pictures[label]) for role, label in shown.items()]
        yield Mistake(outcome, where, wrong["score"], scene, corner, (size[0], size[1]), references)
