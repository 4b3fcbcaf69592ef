"""What to buy and set: a whole bench of stock lenses, for given images and devices."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from jtc_sim.experiment import Experiment, Result, Workspace
from jtc_sim.experiment.experiment import as_experiment
from jtc_sim.experiment.findings import coincide
from jtc_sim.optics.reuse import Reuse
from jtc_sim.plots.table import table_drawing
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.quantities import with_unit
from jtc_sim.schema.threads import Progress
from jtc_sim.storage.tables import csv_text
from jtc_sim.studies.building.candidates import (
    SEPARATION,
    Candidate,
    Choices,
    Search,
    obstacle,
)
from jtc_sim.studies.building.margin import margin, stressed, with_goal
from jtc_sim.studies.building.parts import parts_list, trains
from jtc_sim.studies.building.stock import BEAMS_MM, has_room, next_size

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_LENSES_SIMULATED = 4
_USUAL_SHORTEST = "20 us"
_CONFIRMED = 3
_MORE_TILES = 1.5  # times the fewest that any lens needs
_SETS_SIMULATED = 3  # of devices and remedies, before it is given up
_OTHER_SATURATIONS = (0.003, 0.03)


@dataclass(frozen=True)
class Design:
    """The best bench and its `result`, or None and the `obstacle`.

    `candidates` were simulated, best first. `added` is what the config had left out.
    """

    experiment: Experiment | None
    candidates: pd.DataFrame
    obstacle: str = ""
    result: Result | None = None
    added: dict[str, Any] = field(default_factory=dict)

    def _result(self) -> Result:
        if self.result is None:
            raise InputError(self.summary())
        return self.result

    @property
    def parts(self) -> pd.DataFrame:
        return parts_list(trains(self._result().run))

    def plot(self) -> "Figure":
        """The table from above, to scale."""
        run = self._result().run
        assembly, source = run.assembly, run.assembly.first.source
        placement, slm = assembly.placement, assembly.first.slm
        images = zip(
            ("scene", "reference"),
            placement.corners,
            (placement.scene, placement.reference),
            strict=True,
        )
        blaze = slm.blaze(source.wavelength)
        margins = np.floor_divide(assembly.panel.shape, 2) - np.floor_divide(placement.shape, 2)
        boxes = {name: (*(margins + corner).tolist(), *shape) for name, corner, shape in images}
        return table_drawing(
            trains(run), assembly.panel.shape, boxes, blaze.corner if blaze else None
        )

    def summary(self) -> str:
        if self.result is None:
            return f"No bench with these devices can work. {self.obstacle}"
        bench, optics = self.result.setup.config.bench, self.result.report["optics"]
        second = f"second lens {with_unit(bench.output_lens.focal_length, 'm')}"
        second = "a computer for the second transform" if bench.second_slm == "computer" else second
        lines = [
            f"Best: focal length {with_unit(bench.lens.focal_length, 'm')} "
            f"({second}), "
            f"separation {list(bench.layout.separation or ())} pixels, exposure "
            f"{with_unit(optics['exposure'], 's', 3)}. Every rule passes.",
            *(f"Added: {key}: {value}." for key, value in self.added.items()),
        ]
        assembly = self.result.run.assembly
        cramped = [
            f"Warning: the {name} lens is too short for its diameter, or for the light to reach "
            "the panel past its mount, and no longer one passes the rules. Use a camera of more "
            "pixels, or relay the panel's image."
            for index, name in enumerate(("first", "second")[: len(assembly.panels)])
            if not has_room(assembly, index)
        ]
        return "\n".join([*lines, self.result.summary(), *cramped])

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """Write the config, and beside it NAME-parts.csv, NAME-layout.png and any input files."""
        path, picture, parts = Path(path), io.BytesIO(), self.parts
        self.plot().savefig(picture, format="png")
        others = {
            f"{path.stem}-parts.csv": csv_text(parts, parts.itertuples(index=False)).encode(
                "utf-8-sig"
            ),
            f"{path.stem}-layout.png": picture.getvalue(),
        }
        assert self.experiment is not None
        document = self.experiment.document.portable(f"{path.stem}-inputs/")
        document.save(path, force=force, command="design", others=others)


def _freed(experiment: Experiment) -> Experiment:
    """With all that `design` chooses set back to its default."""
    bench = experiment.config.bench
    changes: Choices = {"bench.layout": {}}
    changes["bench.camera.exposure"] = "bracket" if bench.counts else "auto"
    if bench.output_camera.exposure != "auto":
        changes["bench.output_camera.exposure"] = "auto"
    for part, element in bench.elements.items():
        for key in {"attenuation", "incidence"} & element.model_fields_set:
            changes[f"bench.{part}.{key}"] = "auto"
    return experiment.with_values(changes)


def _settled(result: Result) -> Choices:
    """The exposures and filters that a run chose. A bracket's stay with `auto`."""
    bench, optics, choices = result.setup.config.bench, result.report["optics"], Choices()
    passes = ("camera", "source", "exposure"), ("output_camera", "second_source", "output_exposure")
    for (camera, source, key), density in zip(passes, optics["neutral_density"], strict=True):
        if optics[key] and getattr(bench, camera).exposure == "auto":
            choices[f"bench.{camera}.exposure"] = with_unit(optics[key], "s")
            choices[f"bench.{source}.attenuation"] = f"OD {density:g}"
    return choices


def _assumed(candidate: Candidate) -> Choices:
    """A shortest exposure for any real camera that states none."""
    bench = candidate.plan.assembly.bench
    cameras = {"camera": bench.camera, "output_camera": bench.output_camera}
    return {
        f"bench.{part}.shortest_exposure": _USUAL_SHORTEST
        for part, camera in cameras.items()
        if camera.capacity and not camera.shortest_exposure
    }


def _variations(search: Search, best: Candidate) -> Iterator[Candidate]:
    """Other exposures, a wider layout and a wider beam round the best lens."""
    bench, placement = best.plan.assembly.bench, best.plan.assembly.placement
    options: list[Choices] = []
    if bench.camera.capacity and not bench.counts:
        options += [{"bench.camera.saturated_fraction": share} for share in _OTHER_SATURATIONS]
    options.append({SEPARATION: [round(1.15 * length) for length in placement.separation]})
    if "bench.source.waist" in best.choices and bench.source.waist:  # for a scene of look-alikes
        wider = next_size(BEAMS_MM, 6 * bench.source.waist[0]) / 2
        options += [{"bench.source.waist": f"{wider:g} mm"}] * (
            wider > 1e3 * bench.source.waist[0] + 1e-6
        )
    variations = (search.checked(best.choices | option, best.output) for option in options)
    return (variation for variation in variations if not variation.failed)


class _Ranking:
    """Candidates by their margin. They are compared without the output camera, which is slow."""

    def __init__(self, base: Experiment, workspace: Workspace, progress: Progress | None) -> None:
        self._noisy, self._workspace = stressed(base, workspace)[0], workspace
        self._progress = progress
        self.rows: list[tuple[Candidate, dict[str, Any]]] = []

    def add(self, candidate: Candidate) -> None:
        changes = candidate.choices | candidate.output | {"bench.output_camera": None}
        result = self._noisy.with_values(changes).run(workspace=self._workspace)
        bench, first = candidate.plan.assembly.bench, result.run.first_pass
        row = {
            "focal_length": with_unit(bench.lens.focal_length, "m"),
            "second_lens": with_unit(bench.output_lens.focal_length, "m"),
            "separation": candidate.choices[SEPARATION],
            "tiles": len(candidate.plan.tiles),
            "waist": with_unit(bench.source.waist[0], "m") if bench.source.waist else "",
            "subtracts": bench.cancels_zero_order,
            "exposure": with_unit(first.dose.seconds, "s"),
            "saturated": first.saturated,
            "found": bool(result.truth and result.truth.found),
            "margin": round(margin(result), 2),
            "discrimination": result.metrics.discrimination or 0.0,
            "similarity": result.agreement.similarity,
        }
        self.rows.append((candidate, row))
        self.rows.sort(key=lambda pair: (pair[1]["found"], _merit(*pair)), reverse=True)
        if self._progress:
            self._progress(len(self.rows), max(_LENSES_SIMULATED + 5, len(self.rows) + 1))

    def confirmed(self, experiment: Experiment) -> tuple[Choices, Result]:
        """The first of the best few that finds the target whole, on the scene as it is given.

        If none does, one whose peak is at least in the right place.
        """
        tried = []
        for candidate, _ in self.rows[:_CONFIRMED]:
            choices = candidate.choices | candidate.output | _assumed(candidate)
            result = experiment.with_values(choices).run(workspace=self._workspace)
            is_located = bool(result.truth and result.truth.found)
            if is_located and (result.verdict == "found" or not result.digital_targets):
                return choices, result
            tried.append((is_located, choices, result))
        return max(tried, key=lambda each: each[0])[1:]

    def table(self) -> pd.DataFrame:
        return pd.DataFrame([row for _, row in self.rows])


def _merit(candidate: Candidate, row: dict[str, Any]) -> float:
    """A bench that counts has the digital plane's margin at best, so it is judged by likeness."""
    return float(
        (row["similarity"] or 0) if candidate.plan.assembly.bench.counts else row["margin"]
    )


def design(experiment: Experiment | str | Path, *, progress: Progress | None = None) -> Design:
    """Keep the config's images and devices, and choose all the rest of both passes.

    Parameters
    ----------
    experiment
        Or the path of its config.
    progress
        Told the candidates simulated and their total.

    Examples
    --------
    >>> camera = {"device": "imx174", "shape": (400, 560)}
    >>> bench = {"slm": {"pitch": "8 um"}, "camera": camera, "second_slm": "computer"}
    >>> design(Experiment(scene={"sample": "letters"}, bench=bench)).parts["part"].iloc[-1]
    'Camera'
    """
    base, workspace = as_experiment(experiment), Workspace(reuse=Reuse())
    base.setup(workspace)  # reads the images once, for every candidate and for saving
    base = _freed(base)
    search, aimed = Search(base, workspace), with_goal(base, workspace)
    ranking, reason, tried = _Ranking(aimed, workspace, progress), "", 0
    for checked in search.sets():
        passing = [candidate for candidate in checked if not candidate.failed]
        if not passing:
            reason = reason or obstacle(checked)
            continue
        fewest = min(len(each.plan.tiles) for each in passing)
        passing = [each for each in passing if len(each.plan.tiles) <= _MORE_TILES * fewest]
        passing = [each for each in passing if has_room(each.plan.assembly, 0)] or passing
        ranking.rows.clear()
        for index in np.unique(np.linspace(0, len(passing) - 1, _LENSES_SIMULATED).round()):
            ranking.add(passing[int(index)])
        for variation in _variations(search, ranking.rows[0][0]):
            ranking.add(variation)
        choices, result = ranking.confirmed(aimed)
        assert result.truth is not None
        if result.truth.found:
            chosen = base.with_values(choices | _settled(result))
            added = {
                key: value
                for key, value in choices.items()
                if key.endswith(("device", "spectrum", "exposure"))
            }
            return Design(chosen, ranking.table(), result=chosen.run(), added=added)
        reason = "The rules pass, but the devices' imperfections lose the target; "
        reason += "`jtc-sim budget` ranks them."
        if aimed is not base and not result.digital_targets:
            reason = (
                "Digital correlation confirms no target in this scene, so there is none to design "
                "for. Give a scene that holds the reference, or a true_position."
            )
            break
        if not coincide(result.agreement.peak, result.truth):
            reason = (
                "The obstacle is the method or the noise: "
                "digital correlation misses the target too."
            )
            break
        if (tried := tried + 1) == _SETS_SIMULATED:
            break
    return Design(None, ranking.table(), reason)
