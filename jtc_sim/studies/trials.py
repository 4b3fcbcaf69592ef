"""A sweep's trials, as a worker runs them.

It lives outside the sweep package so that a worker starts without pandas and matplotlib.
"""

import json
from dataclasses import dataclass
from typing import Any

from jtc_sim.experiment.assessment import evaluate
from jtc_sim.experiment.config import Config
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.preparation import Setup, Workspace
from jtc_sim.experiment.result import Result
from jtc_sim.optics.reuse import Reuse
from jtc_sim.storage.files import Files
from jtc_sim.studies.draws import Draw, with_draws
from jtc_sim.studies.tally import Standing, tally
from jtc_sim.studies.workers.batch import attempt, on_one_thread

MEANS = (
    "position_error",
    "discrimination",
    "pce",
    "psr",
    "detections",
    "same_peak",
    "max_error",
    "similarity",
    "match",
    "subpixel_error",
)
COLUMNS = (
    "found",
    *MEANS,
    "detected",
    "false_alarm",
    "verdict",
    "peak_row",
    "peak_col",
    "peak_value",
    "warning",
    "survived",
    "kept",
    "drawn",
    "error",
)
FLAGS = ("found", "same_peak", "detected", "false_alarm", "survived")


def _cells(result: Result) -> dict[str, Any]:
    truth, digital, peak, counted = result.truth, result.agreement, result.peak, tally(result)
    return vars(result.metrics) | {
        "found": counted.located,
        "position_error": truth and truth.error,
        "detections": len(result.detections),
        "same_peak": digital.same_peak,
        "max_error": digital.max_error,
        "similarity": digital.similarity,
        "match": result.match,
        "subpixel_error": truth and truth.subpixel_error,
        "detected": counted.detected,
        "false_alarm": counted.false_alarm,
        "verdict": result.verdict,
        "peak_row": peak.row,
        "peak_col": peak.col,
        "peak_value": peak.value,
        "warning": result.warnings[0] if result.warnings else None,
    }


def run_trial(
    document: Document, config: Config, workspace: Workspace, draws: tuple[Draw, ...] = ()
) -> tuple[Any, ...]:
    """`COLUMNS`, and whether to try again."""
    cells: dict[str, Any] = {}

    def as_drawn() -> Result:
        varied, values = with_draws(document, config, draws)
        cells["drawn"] = json.dumps(values)
        return evaluate(Setup.of(varied, config.changed(bench=varied.validate().bench), workspace))

    def work() -> dict[str, Any]:
        if not draws:
            return _cells(evaluate(Setup.of(document, config, workspace)))
        result = as_drawn()
        if (found := _cells(result))["found"] is None:
            return found
        nominal = Standing.of(evaluate(Setup.of(document, config, workspace)))
        standing = Standing.of(result)
        if nominal.discrimination < 0:
            found["warning"] = "The bench loses the target even with nothing varied."
        return found | {"survived": standing.survives(nominal), "kept": standing.share_of(nominal)}

    tried = attempt(work)
    cells |= (tried.outcome or {}) | {"error": tried.error}
    return *map(cells.get, COLUMNS), tried.retry


@dataclass(frozen=True)
class Recipe:
    """All that a point's trials are made from."""

    written: dict[str, Any]
    draws: tuple[Draw, ...]


@dataclass(frozen=True)
class TrialBatch:
    """`trials` holds points, and the numbers of their trials."""

    study: str
    trials: list[tuple[int, int]]
    recipes: dict[int, Recipe]

    def rows(self, files: Files, workspace: Workspace) -> list[tuple[Any, ...]]:
        """Of point, trial, `COLUMNS` and whether to try again."""
        documents = {point: Document(each.written, files) for point, each in self.recipes.items()}
        configs = {point: on_one_thread(each.validate()) for point, each in documents.items()}
        is_shared = len(configs) > 1 or any(each.draws for each in self.recipes.values())
        if is_shared or not any(config.noise for config in configs.values()):
            workspace.reuse, workspace.goes_scene_by_scene = workspace.reuse or Reuse(), True
        rows = []
        for point, trial in self.trials:
            config, draws = configs[point].changed(trial=trial), self.recipes[point].draws
            rows.append((point, trial, *run_trial(documents[point], config, workspace, draws)))
        return rows
