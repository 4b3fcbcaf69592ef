"""One scene against every reference, as a worker runs it."""

import pickle
import zlib
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from jtc_sim.correlation.detections import SMALL_PLANE, Proposal
from jtc_sim.experiment.assessment import optical_scores, warnings_of
from jtc_sim.experiment.config import Config
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.inputs import (
    Inputs,
    as_searched,
    load_reference,
    require_comparable,
    require_detail,
)
from jtc_sim.experiment.preparation import Setup, Workspace, degraded
from jtc_sim.experiment.scores import MOST_DETECTIONS, Scores, baseline_scores, judged
from jtc_sim.experiment.sources import ReferenceSet, SceneSet
from jtc_sim.images.noise import Stage
from jtc_sim.schema.arrays import Picture
from jtc_sim.schema.threads import one_blas_thread
from jtc_sim.storage.files import Files
from jtc_sim.studies.recognition.contest import Claim, decide
from jtc_sim.studies.workers.batch import attempt, on_one_thread

PAIR_COLUMNS = "row", "col", "score", "sharpness", "warning", "error"
MATCH_COLUMNS = (
    "row",
    "col",
    "score",
    "match",
    "verdict",
    "subpixel_row",
    "subpixel_col",
    "sharpness",
)


class Reference(NamedTuple):
    label: str
    picture: Picture
    frame: Picture

    @classmethod
    def load(cls, source: ReferenceSet, files: Files, size: int) -> "Reference":
        picture, frame = load_reference(source, files, size)
        require_detail(picture, str(source.label))
        return cls(str(source.label), picture, frame)


@dataclass
class SceneRow:
    """What is stored of a scene. Positions are in its file's pixels.

    `pairs` holds each reference's best placement, and `matches` a reference's number before each
    match. `motion` is what the noise did to the view.
    """

    label: str
    page: int
    seconds: float | None = None
    pairs: list[tuple[Any, ...]] = field(default_factory=list)
    matches: list[tuple[Any, ...]] = field(default_factory=list)
    motion: list[list[float]] | None = None
    error: str | None = None
    retry: bool = False


def _keyed(config: Config, *names: object) -> Config:
    """With noise of its own, whatever else the study holds."""
    return config.changed(trial=zlib.crc32(repr((config.trial, *names)).encode()))


def staged(config: Config, source: SceneSet, page: int, picture: Picture) -> Stage:
    return degraded(_keyed(config, source.label, page), as_searched(picture, source))


def _perfect(setup: Setup) -> float:
    """The reference's digital score on a copy of itself."""
    images = setup.images
    alone = replace(images, scene=images.reference, grey=(images.grey[1],) * 2)
    if not setup.config.method.is_optical:
        return float(setup.config.method.baseline(alone)[0].max())
    return replace(setup, images=alone).scoring().definition(0, 0)


class _Looked(NamedTuple):
    best: Claim
    claims: list[Claim]
    is_small: bool
    warnings: list[str]


def _look(setup: Setup, number: int) -> _Looked:
    """One reference's peaks. No digital plane is needed."""
    scores: Scores
    if setup.config.method.is_optical:
        scoring = setup.scoring(Setup.simulate)
        run = setup.simulate(scoring)
        scores, known = optical_scores(setup, scoring, run), scoring.scale
        warnings = warnings_of(setup, scoring, run)
    else:
        scores = baseline_scores(setup)
        known, warnings = scores.scale, setup.warnings
    plane, scale, size = scores.plane, scores.scale, setup.images.reference.shape
    perfect = known.perfect or _perfect(setup) or 1.0

    def claim(at: Proposal) -> Claim:
        corner = at.row + setup.origin[0], at.col + setup.origin[1]
        found = Claim(number, at, corner, size, round(at.value / perfect, 6))
        if scale.unit is None or scale.rival is None:
            return found
        return replace(found, pixels=perfect / scale.unit, rival=scale.rival / perfect)

    claims = list(map(claim, scores.proposals(with_faint=True)))
    best = min(claims, key=lambda each: (each.at.row, each.at.col) != scores.place)
    # Only a count's noise is known well enough for a faint peak to be judged.
    kept = [each for each in claims if each.pixels or not each.at.is_faint][:MOST_DETECTIONS]
    return _Looked(best, kept, max(plane.shape) < SMALL_PLANE, warnings)


@one_blas_thread()
def search(
    document: Document, library: list[Reference], source: SceneSet, row: SceneRow, picture: Picture
) -> SceneRow:
    config = on_one_thread(document.validate())
    stage = staged(config, source, row.page, picture)

    def setup_for(number: int) -> Setup:
        label, reference, frame = library[number]
        require_comparable(stage.scene, reference, label)
        own = _keyed(config, source.label, row.page, label).changed(scene=source)
        return Setup.staged(document, own, Inputs(stage.scene, reference, frame), stage)

    tried = [attempt(lambda n=n: _look(setup_for(n), n)) for n in range(len(library))]  # type: ignore[misc]
    looks = [each.outcome for each in tried if each.outcome]
    claims = [claim for look in looks for claim in look.claims]
    # With no surroundings for a peak to stand out from, the other references stand in for them.
    if len(cramped := [look.best for look in looks if look.is_small]) > 1:
        claims += [replace(best, at=replace(best.at, is_faint=False)) for best in cramped]
    winners, matches = decide(claims), []
    for number in sorted({claim.reference for claim in winners}):
        own = [claim for claim in winners if claim.reference == number]
        for claim, found in zip(own, judged(setup_for(number), [c.at for c in own]), strict=True):
            fine = np.round(source.in_file((found.subpixel_row, found.subpixel_col)), 3).tolist()
            cells = claim.score, found.match, found.verdict, *fine, round(found.sharpness, 3)
            matches.append((number, *source.in_file(claim.corner), *cells))

    def pair(look: _Looked) -> tuple[Any, ...]:
        best, warning = look.best, next(iter(look.warnings), None)
        return *source.in_file(best.corner), best.score, round(best.at.sharpness, 3), warning

    return replace(
        row,
        pairs=[(*(pair(t.outcome) if t.outcome else [None] * 5), t.error) for t in tried],
        matches=sorted(matches, key=lambda match: -match[3]),
        motion=stage.motion.tolist(),
        retry=any(each.retry for each in tried),
    )


@dataclass(frozen=True)
class SceneBatch:
    """Each scene comes with its row so far and its pickled picture, unless that was unreadable.

    As bytes, a picture is not left behind in one of joblib's memory maps.
    """

    study: str
    written: dict[str, Any]
    scenes: list[tuple[SceneSet, SceneRow, bytes | None]]

    def rows(self, files: Files, workspace: Workspace) -> list[SceneRow]:
        document, rows = Document(self.written, files), []
        if workspace.library is None:
            size, sources = self.scenes[0][0].bin, document.validate().references
            workspace.library = [Reference.load(each, files, size) for each in sources]
        for source, row, data in self.scenes:
            if data is not None:
                picture = pickle.loads(data)
                tried = attempt(partial(search, document, workspace.library, source, row, picture))
                row = tried.outcome or replace(row, error=tried.error, retry=tried.retry)
            rows.append(row)
        return rows
