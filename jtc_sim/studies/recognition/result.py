"""A finished recognition study: its tables, figures and description."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from jtc_sim.experiment.config import FORMAT
from jtc_sim.experiment.report import json_safe, versions
from jtc_sim.schema.errors import InputError
from jtc_sim.storage.outputs import is_as_written, updating
from jtc_sim.storage.tables import write_csv
from jtc_sim.studies.recognition import rates
from jtc_sim.studies.recognition.marking import Tables
from jtc_sim.studies.recognition.survey import Survey
from jtc_sim.studies.workers.running import save_figures

if TYPE_CHECKING:
    from jtc_sim.plots.style import Sheet

_NAMED = 10  # failures in the description; summary.json has them all
_FROM_TRUTH = "targets", "roc", "roc_by_reference", "roc_by_sharpness", "confusion", "errors"


@dataclass
class Recognition:
    """Each table is its file of that name. Those that need a truth are None without one."""

    survey: Survey
    matches: pd.DataFrame
    pairs: pd.DataFrame
    targets: pd.DataFrame | None
    failures: list[dict[str, Any]]
    computed: int
    """How many scenes this call ran."""
    ignored: int
    """How many of the truth's rows are of other scenes or references."""

    @classmethod
    def of(cls, survey: Survey, tables: Tables, computed: int, ignored: int) -> "Recognition":
        failures = _failures(survey, tables)
        if tables.pairs["score"].isna().all():
            first = next(failure for failure in failures if failure["scene"])
            raise InputError(f"Every scene failed. {first['scene']}: {first['error']}")
        return cls(
            survey, tables.matches, tables.pairs, tables.targets, failures, computed, ignored
        )

    @property
    def _labels(self) -> list[str]:
        return [reference.label for reference in self.survey.library]

    def _by_reference(self) -> Iterator[tuple[str, pd.DataFrame]]:
        return ((str(label), own) for label, own in self.pairs.groupby("reference", sort=False))

    @cached_property
    def roc(self) -> pd.DataFrame | None:
        return None if self.targets is None else rates.roc_curve(self.pairs)

    @cached_property
    def roc_by_sharpness(self) -> pd.DataFrame | None:
        return None if self.targets is None else rates.roc_curve(self.pairs, "sharpness")

    @cached_property
    def roc_by_reference(self) -> pd.DataFrame | None:
        if self.targets is None:
            return None
        curves = {label: rates.roc_curve(own).astype(float) for label, own in self._by_reference()}
        return pd.concat(curves, names=["reference"]).reset_index(0).reset_index(drop=True)

    @cached_property
    def confusion(self) -> pd.DataFrame | None:
        if self.targets is None:
            return None
        return rates.confusion(self._labels, self.targets, self.matches)

    @cached_property
    def summary(self) -> dict[str, Any]:
        """What summary.json holds."""
        pairs, targets = self.pairs, self.targets
        scenes = len(pairs) // len(self._labels)
        found: dict[str, Any] = {
            "format": FORMAT,
            "scenes": scenes,
            "references": len(self._labels),
        }
        found |= {"matches": len(self.matches), "verdicts": dict(Counter(self.matches["verdict"]))}
        if targets is not None:
            outcomes = Counter(targets["outcome"])
            alarms = self.matches[self.matches["outcome"] == "false alarm"]
            each = pairs[["scene", "page"]].drop_duplicates()
            alarmed = pd.Series(
                pd.MultiIndex.from_frame(each).isin(
                    [*zip(alarms["scene"], alarms["page"], strict=True)]
                ),
                each.index,
            )
            found |= {
                "targets": len(targets),
                "hits": outcomes["hit"],
                "confused": outcomes["confused"],
            }
            found |= {"missed": outcomes["missed"], "false_alarms": len(alarms)}
            found |= {"ignored_truth_rows": self.ignored}
            found |= {"present_pairs": pairs["present"].eq(True).sum()}
            found |= {"absent_pairs": pairs["present"].eq(False).sum()}
            found |= rates.area(pairs) | rates.rate("location_rate", pairs, pairs["located"])
            found |= rates.rate("detection_rate", targets, targets["outcome"] == "hit")
            found |= rates.rate("false_alarm_rate", each, alarmed)
            found["position_rms"] = (targets["position_error"].astype(float) ** 2).mean() ** 0.5
            found["by_sharpness"] = rates.area(pairs, "sharpness")
            found["by_reference"] = {label: rates.area(own) for label, own in self._by_reference()}
        found |= {"warnings": dict(Counter(pairs["warning"].dropna()).most_common(20))}
        return dict(json_safe(found | {"failures": self.failures, "versions": versions()}))

    @property
    def _is_sequence(self) -> bool:
        """A stack, a video, or files that differ only by a number."""
        files = self.survey.scenes
        is_numbered = len({re.sub(r"\d+", "", file.label) for file in files}) == 1
        is_sample = any(each.sample for each in self.survey.config.scenes)
        return any(len(f.pages) > 1 for f in files) or (
            is_numbered and len(files) > 2 and not is_sample
        )

    def figures(self) -> dict[str, "Sheet"]:
        """Matplotlib figures by name, drawn afresh."""
        from jtc_sim.plots import recognition as plots  # matplotlib is slow to load
        from jtc_sim.studies.recognition.mistakes import worst_mistakes

        figures = {}
        moves = len(self.matches[["row", "col"]].drop_duplicates()) > 1
        if self._is_sequence and (moves or any(len(file.pages) > 1 for file in self.survey.scenes)):
            order = {key: number for number, key in enumerate(self.survey.by_key)}
            figures["positions"] = plots.positions_figure(self.matches, self.targets, order)
        if self.targets is not None:
            assert self.confusion is not None
            curves: Any = self.roc, self.roc_by_sharpness, self.roc_by_reference
            mistakes = list(worst_mistakes(self.survey, self.matches, self.targets))
            figures["roc"] = plots.roc_figure(self.summary, *curves)
            figures["confusion"] = plots.confusion_figure(self.confusion, self.summary)
            figures["errors"] = plots.contact_sheet(mistakes, self.summary)
        return figures

    def _scores(self) -> Iterator[str]:
        told = self.summary

        def interval(name: str, form: str) -> str:
            return "{0:{3}} ({1:{3}} to {2:{3}})".format(
                *(told[name + end] for end in ("", "_low", "_high")), form
            )

        if told["targets"]:
            located = self.pairs["located"].eq(True).sum()
            yield (
                f"{told['hits']:,} of {told['targets']:,} targets are matched: "
                f"{interval('detection_rate', '.1%')}. {told['confused']:,} are taken for another "
                f"reference and {told['missed']:,} are missed."
            )
            yield (
                f"Detected or not, the best placement is at a target for {located:,} of "
                f"{told['present_pairs']:,} present pairs."
            )
        yield f"{told['false_alarms']:,} false alarm(s)."
        if self.ignored:
            yield f"{self.ignored:,} row(s) of the truth are of other files, and are passed over."
        if told["auc"] is None:
            yield "There is no ROC curve: it needs both present and absent pairs."
        else:
            yield (
                f"AUC {interval('auc', '.3f')} by score and {told['by_sharpness']['auc']:.3f} by "
                f"sharpness, against {told['absent_pairs']:,} absent pairs."
            )

    def describe(self) -> str:
        told = self.summary
        verdicts = ", ".join(f"{count:,} {verdict}" for verdict, count in told["verdicts"].items())
        lines = [
            f"{told['scenes']:,} scene(s) against {told['references']:,} reference(s); "
            f"{self.computed:,} computed now.",
            f"{told['matches']:,} match(es){f': {verdicts}' * bool(verdicts)}.",
            *(self._scores() if self.targets is not None else ()),
            *(
                f"Warning, for {n:,} pair(s): {text}"
                for text, n in list(told["warnings"].items())[:3]
            ),
        ]
        for failure in self.failures[:_NAMED]:
            page = f", page {failure['page']}" if failure["page"] else ""
            name = " with ".join(
                filter(None, (failure["scene"] and failure["scene"] + page, failure["reference"]))
            )
            reason = failure["error"].partition(f"{name}: ")[2] or failure["error"]
            lines.append(f"Left out: {name}: {reason}")
        more = len(self.failures) - _NAMED
        return "\n".join(lines + [f"{more:,} more are left out; see summary.json."] * (more > 0))

    def _write(self, folder: Path, formats: Iterable[str]) -> None:
        for name in ("matches", "pairs", *_FROM_TRUTH[:-1]):
            if (table := getattr(self, name)) is not None:
                table = table.reset_index() if name == "confusion" else table
                with updating(folder, f"{name}.csv") as scratch:
                    write_csv(
                        scratch,
                        table,
                        table.convert_dtypes()
                        .astype(object)
                        .where(table.notna(), None)
                        .itertuples(index=False),
                    )
        with updating(folder, "summary.json") as scratch:
            scratch.write_text(json.dumps(self.summary, indent=1) + "\n", "utf-8")
        save_figures(folder, self.figures(), formats)
        if self.targets is None:  # what an earlier truth gave no longer holds
            for path in [path for path in folder.iterdir() if path.stem in _FROM_TRUTH]:
                if is_as_written(folder, path.name):
                    path.unlink()


def _failures(survey: Survey, tables: Tables) -> list[dict[str, Any]]:
    failed = tables.pairs.dropna(subset="error")[["scene", "page", "reference", "error"]]
    rows = [
        *((None, None, label, error) for label, error in survey.unread_references.items()),
        *((*key, None, error) for key, error in tables.failures.items()),
        *failed.itertuples(index=False),
    ]
    return [dict(zip(map(str, failed), row, strict=True)) for row in rows]
