"""A finished sweep: its tables, figures and description."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import pandas as pd

from jtc_sim.experiment import Result
from jtc_sim.plots.sensitivity import sensitivity_figure
from jtc_sim.plots.style import Sheet
from jtc_sim.plots.sweep import QUANTITIES, sweep_figures
from jtc_sim.schema.quantities import with_unit
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.trials import FLAGS

_TEXTS = ("verdict", "warning", "error")


@dataclass
class SweepResult:
    """`computed` trials were run by this call, in `seconds`; the folder holds `stored`."""

    study: Study
    folder: Path
    summary: pd.DataFrame
    thresholds: pd.DataFrame
    sensitivity: pd.DataFrame
    computed: int
    seconds: float
    stored: int
    notes: list[str]

    @cached_property
    def trials(self) -> pd.DataFrame:
        """One row for each trial. Read when first asked for, since it can be large."""
        types = dict.fromkeys(FLAGS, "boolean") | dict.fromkeys(_TEXTS, "string")
        table = pd.read_csv(self.folder / "trials.csv", dtype=types)
        for key in self.study.keys:  # the file guards text against spreadsheets; this need not
            table[key] = self.summary[key].repeat(self.summary["trials"].tolist()).to_numpy()
        return table

    def rerun(self, row: int) -> Result:
        """One row of `trials`, with all its planes."""
        return self.study.row(row).run()

    def _least_yield(self) -> tuple[int, pd.DataFrame, str]:
        """The point with the lowest yield, its rows of `sensitivity`, and a sentence on both."""
        point, count = int(self.summary["yield"].argmin()), len(self.study.varied)
        row, ranking = self.summary.iloc[point], self.sensitivity[point * count :][:count]
        where = ", ".join(f"{key} = {row[key]}" for key in self.study.keys)
        text = (
            f"{f'The lowest yield, at {where},' if where else 'The yield'} is {row['yield']:.0%} "
            f"({row['yield_low']:.0%} to {row['yield_high']:.0%})."
        )
        return point, ranking, text

    @property
    def _has_yield(self) -> bool:
        return "yield" in self.summary and bool(self.summary["yield"].notna().any())

    def figures(self) -> dict[str, Sheet]:
        """Matplotlib figures by name, drawn afresh."""
        dimensions = self.study.dimensions()
        figures = {
            name: figure
            for quantity in QUANTITIES
            if quantity in self.summary
            for name, figure in sweep_figures(self.summary, dimensions, quantity)
        }
        if self._has_yield:
            point, ranking, title = self._least_yield()
            first = self.summary["trials"][:point].sum()
            trials = self.trials[first:][: self.summary["trials"][point]].dropna(subset="kept")
            figures["sensitivity"] = sensitivity_figure(trials, ranking, self.study.varied, title)
        return figures

    def brief(self) -> pd.DataFrame:
        rates = [
            "location_rate",
            "detection_rate",
            "false_alarm_rate",
            *["yield"] * self._has_yield,
        ]
        is_moved = any(step.kind == "view" for step in self.study.experiment.config.noise)
        means = ["discrimination", *["subpixel_rms"] * is_moved]
        return self.summary[[*self.study.keys, *rates, *means, "warned", "failed"]]

    def crossings(self) -> pd.DataFrame:
        """The thresholds that there are, as text with their units."""
        table = self.thresholds.dropna(subset="value")
        texts = {
            name: [
                "" if math.isnan(value) else with_unit(value, unit, 3)
                for value, unit in zip(table[name], table["unit"], strict=True)
            ]
            for name in ("value", "low", "high")
        }
        return table.assign(**texts).drop(columns="unit")

    def describe(self) -> str:
        text = (
            f"{self.summary['trials'].sum():,} trials at {len(self.summary):,} point(s); "
            f"{self.computed:,} computed now."
        )
        if self.stored > self.study.size:
            text += (
                f"\nThe folder keeps {self.stored:,} trials; raise sweep.trials to use them all."
            )
        for column, remark in (("failed", "error"), ("warned", "warning")):
            if count := int(self.summary[column].sum()):
                text += (
                    f"\n{count:,} {column}, for example: {self.summary[remark].dropna().iloc[0]}"
                )
        present = self.summary[[not point.is_absent for point in self.study.points]]
        if unknown := int((present.trials - present.failed - present.with_target).sum()):
            text += (
                f"\nIn {unknown:,} trial(s) digital correlation confirms no target, so they count "
                "only for false alarms. If there is one, give true_position."
            )
        if self._has_yield:
            _, ranking, sentence = self._least_yield()
            first = ranking.iloc[0]
            text += f"\n{sentence} " + (
                f"{first['varied']} matters most, with {first['explains']:.0%} of the variance."
                if first["matters"]
                else "No varied key stands out from chance; more trials may tell."
            )
        return "\n".join([text, *self.notes])
