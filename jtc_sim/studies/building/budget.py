"""The error budget: what each imperfection costs, and how much misalignment is survived."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from jtc_sim.experiment import Experiment, Workspace
from jtc_sim.experiment.experiment import as_experiment
from jtc_sim.optics import FourierLens, JointTransformCorrelator, SquareLawDetector
from jtc_sim.optics.reuse import Reuse
from jtc_sim.plots.budget import budget_chart
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.quantities import with_unit
from jtc_sim.schema.threads import Progress, shared_map
from jtc_sim.storage.outputs import new_folder
from jtc_sim.studies.building.margin import margin, stressed, with_goal
from jtc_sim.studies.tally import Standing

_EXPOSURE = "bench.camera.exposure"
_TOLERANCE_COLUMNS = ["key", "tolerance", "unit", "beyond_search"]

Changes = dict[str, Any]


@dataclass(frozen=True)
class Fault:
    """`removal` makes it ideal. Even "alone" it is tried with the faults that it `needs`."""

    name: str
    removal: Changes
    needs: tuple[str, ...] = ()


def _faults(bench: JointTransformCorrelator, diagonal: float) -> Iterator[Fault]:
    for part, element in bench.elements.items():
        present = element.imperfections
        # Zernike terms are defined over the aperture, so it stays unless it cuts the images.
        if (
            isinstance(element, FourierLens)
            and element.aberrations
            and (element.aperture or 0) >= diagonal
        ):
            del present["aperture"]
        if part == "output_camera":  # its well sets its exposure, and then clips nothing
            present.pop("full_well", None)
        names = {key: f"{part}.{how.name or key}" for key, how in present.items()}
        for key, how in present.items():
            needs = tuple(names[other] for other in how.needs if other in names)
            if part == "second_slm" and how.limits_range:
                needs = ("camera.saturation",)  # else the default clip would be charged to it
            removal = {f"bench.{part}.{k}": element.ideal(k) for k in (key, *how.implied_by)}
            yield Fault(names[key], removal, needs)
        if isinstance(element, SquareLawDetector) and element.capacity:
            source = "source" if part == "camera" else "second_source"
            is_filtered = getattr(bench, source).given_attenuation > 1 and element.shortest_exposure
            removal = {f"bench.{source}.attenuation": "auto"}
            if not isinstance(element.exposure, str):
                removal[f"bench.{part}.exposure"] = "auto"
            if is_filtered or len(removal) > 1:
                yield Fault(f"{part}.exposure", removal)


def _size(value: float, unit: str) -> str:
    if unit == "waves":
        return f"{value:.2g} waves rms"
    return (
        f"{value * 1e9:.2g} nm" if unit == "m" and 0 < value < 1e-7 else with_unit(value, unit, 2)
    )


@dataclass(frozen=True)
class Budget:
    """Costs are losses: positive where the imperfection harms. Tolerances are in SI."""

    imperfections: pd.DataFrame
    tolerances: pd.DataFrame
    discrimination: float
    similarity: float
    experiment: Experiment
    margin: float
    """In dB. It and the costs are of a scene with the share `stress` of its pixels substituted."""
    stress: float

    def tolerance_lines(self) -> list[str]:
        return [
            f"{key}: the target is lost even with none"
            if math.isnan(value)
            else f"{key}: {'over ' * bool(open_ended)}{_size(value, unit)}"
            for key, value, unit, open_ended in self.tolerances.itertuples(index=False)
        ]

    def summary(self) -> str:
        lines = [
            f"The whole bench has discrimination {self.discrimination:.3f} and similarity "
            f"{self.similarity:.2f}. With {self.stress:.0%} of the scene substituted, as for the "
            f"costs, its margin is {self.margin:.1f} dB.",
            "Costs are losses; a negative one is a help. 'removed' is the whole bench against the "
            "bench without it; 'alone' is a flawless bench against one with only it.",
            "The target stays found, with half its discrimination or more, up to:",
        ]
        return "\n".join(lines + [f"  {line}" for line in self.tolerance_lines()])

    def save(self, folder: str | Path, *, force: bool = False) -> None:
        with new_folder(Path(folder), "budget", force=force) as scratch:
            self.experiment.document.portable().write(scratch)
            budget_chart(
                self.imperfections, self.margin, self.stress, self.tolerance_lines()
            ).settled().savefig(scratch / "budget.png")
            self.tolerances.to_csv(scratch / "tolerances.csv", index=False)
            self.imperfections.to_csv(scratch / "budget.csv", index=False)


class _Figures(NamedTuple):
    """Means over the trials; and the worst standing among them."""

    margin: float
    discrimination: float
    similarity: float
    standing: Standing


class _Runs:
    """Variants of one bench, all on the same layout and the same noisy scenes."""

    def __init__(self, experiment: Experiment, trials: int, progress: Progress | None) -> None:
        self._local, self._trials, self._progress = threading.local(), trials, progress
        threads, self.is_stopped = experiment.config.compute.thread_count, False
        self.lanes = min(threads, 2)
        self.assembly, self.expected = experiment.check().plan.assembly, 30
        pinned: Changes = dict(self.assembly.pinned_layout)
        for part, camera in experiment.config.bench.elements.items():
            if isinstance(camera, SquareLawDetector) and not camera.is_left_out:
                # Or removing one key would change another.
                pinned |= {f"bench.{part}.{key}": value for key, value in camera.implied.items()}
        plain = with_goal(experiment, self._workspace).with_values(pinned)
        noisy, self.stress = stressed(plain, self._workspace, on_its_bench=True)
        shared = {"compute.threads": threads // self.lanes}
        self._bases = {False: plain.with_values(shared), True: noisy.with_values(shared)}
        self._known: dict[str, _Figures] = {}
        auto = (
            noisy.with_values({_EXPOSURE: "auto", "bench.source.attenuation": "auto"})
            .run(workspace=self._workspace)
            .run
        )
        dose = auto.first_pass.dose
        self._unfiltered_seconds = dose.seconds / 10 ** auto.assembly.first.density(dose)

    @property
    def _workspace(self) -> Workspace:
        """One for each thread."""
        workspace: Workspace = vars(self._local).setdefault("workspace", Workspace(reuse=Reuse()))
        return workspace

    def once(self, changes: Changes) -> _Figures:
        """For a step of a search, whose light no other run shares."""
        if reuse := self._workspace.reuse:
            reuse.forget_light()
        return self(changes)

    def __call__(self, changes: Changes, *, under_stress: bool = False) -> _Figures:
        variant = self._bases[under_stress].with_values(changes)
        camera = variant.config.bench.camera
        if camera.capacity is None and camera.exposure == "auto":  # keep the photon count
            seconds = self._unfiltered_seconds * variant.config.bench.source.given_attenuation
            variant = variant.with_values({_EXPOSURE: min(max(seconds, 1e-12), 3600)})
        if (key := repr(variant.config)) not in self._known:
            if self.is_stopped:  # after Ctrl-C, or an error in another search
                raise CancelledError
            rows, standings = [], []
            for trial in range(variant.config.trial, variant.config.trial + self._trials):
                result = variant.with_values({"trial": trial}).run(workspace=self._workspace)
                figures = result.metrics.discrimination or 0, result.agreement.similarity or 0
                rows.append((margin(result), *figures))
                standings.append(Standing.of(result))
            worst = Standing._make(np.min(standings, axis=0).tolist())
            self._known[key] = _Figures._make([*np.mean(rows, axis=0).tolist(), worst])
            if self._progress:
                self._progress(len(self._known), max(self.expected, len(self._known) + 1))
        return self._known[key]


def _costs(runs: _Runs, faults: list[Fault]) -> pd.DataFrame:
    def without(removed: Iterable[Fault]) -> Array:
        changes = {key: value for fault in removed for key, value in fault.removal.items()}
        return np.array(runs(changes, under_stress=True)[:3])

    def only(*names: str) -> Array:
        return without(fault for fault in faults if fault.name not in names)

    ideal = np.array(runs({"bench": {}}, under_stress=True)[:3])
    rows = {"geometry": [*np.full(3, math.nan), *(ideal - only())]}
    exposures = [fault for fault in faults if fault.name.endswith(".exposure")]
    for fault in faults:
        if fault in exposures:  # on the scene that it was set for; a flawless bench needs another
            gain = np.subtract(runs(fault.removal)[:3], runs({})[:3])
            rows[fault.name] = [*gain, *np.full(3, math.nan)]
        else:  # with a better part the exposure would be set again
            alone = only(*fault.needs) - only(*fault.needs, fault.name)
            rows[fault.name] = [*(without([*exposures, fault]) - without(exposures)), *alone]
    figures = _Figures._fields[:3]
    columns = [f"{figure}_{way}" for way in ("removed", "alone") for figure in figures]
    costs = pd.DataFrame.from_dict(rows, "index", columns=columns).round(4).replace(-0.0, 0.0)
    # Two faults that are each fatal hide one another; then what each does alone decides.
    order = np.lexsort((-costs["margin_alone"], -costs["margin_removed"].fillna(0).round(1)))
    margins_last = sorted(columns, key=lambda column: column.startswith("margin"))
    return costs.iloc[order][margins_last].reset_index(names="imperfection")


def _tolerance(survives: Callable[[float], bool], good: float, bad: float) -> tuple[float, bool]:
    """The largest size seen to survive, to about 10%, and whether the search ended at its top."""
    if not survives(0.0):
        return math.nan, False
    least, most = good, bad
    while bad > 1.1 * good:
        middle = math.sqrt(good * bad)
        good, bad = (middle, bad) if survives(middle) else (good, middle)
    if bad == most and survives(most):
        return most, True
    return (good if good > least or survives(least) else 0.0), False


def _searches(runs: _Runs) -> list[tuple[str, str, Callable[[], tuple[float, bool]]]]:
    """Each key that has a tolerance, its unit, and what finds it."""

    def survives(key: str, is_pair: bool, specimens: list[Changes], size: float) -> bool:
        with_none = runs({key: [0.0, 0.0] if is_pair else 0.0})
        tries = (
            runs.once({key: [0.0, size] if is_pair else size} | each)
            for each in specimens[: None if size else 1]
        )
        return all(each.standing.survives(with_none.standing) for each in tries)

    assembly, searches = runs.assembly, list[tuple[str, str, Callable[[], tuple[float, bool]]]]()
    parts = [(1, part, part) for part in ("lens", "camera", "source")]
    if (second := assembly.bench.second_slm) != "computer":
        parts.append((2, "slm", "slm" if second == "same" else "second_slm"))
    for in_pass, kind, part in parts:
        arm = assembly.first if in_pass == 1 else assembly.second
        for name, how in (element := getattr(arm, kind)).declared().items():
            if (search := how.tolerance) and search.in_pass == in_pass and search.applies(assembly):
                key = f"bench.{part}.{name}"
                most = search.most(arm.grid) if callable(search.most) else search.most
                others = [
                    {f"bench.{part}.specimen": element.specimen + n}
                    for n in range(1, search.specimens)
                ]
                test = partial(
                    survives, key, isinstance(getattr(element, name), tuple), [{}, *others]
                )
                searches.append((key, search.unit, partial(_tolerance, test, search.least, most)))
    return searches


def _two_at_a_time(runs: _Runs, jobs: list[Callable[[], Any]]) -> list[Any]:
    """Most runs prepare a new bench, which only one thread can do."""

    def done(job: Callable[[], Any]) -> Any:
        try:
            return job()
        except CancelledError:  # the other job's error is the one to show
            return None
        except BaseException:
            runs.is_stopped = True
            raise

    try:
        return shared_map(done, jobs, runs.lanes, is_long=True)
    finally:
        runs.is_stopped = True


def budget(
    experiment: Experiment | str | Path,
    *,
    trials: int = 1,
    tolerances: bool = True,
    progress: Progress | None = None,
) -> Budget:
    """Run the bench with each imperfection alone and with each removed, costliest first.

    Parameters
    ----------
    experiment
        Or the path of its config.
    trials
        How many noisy scenes each figure is the mean of.
    tolerances
        Whether also to seek the largest misalignments that are survived.
    progress
        Told the runs done and their total.

    Examples
    --------
    >>> flawed = Experiment(scene={"sample": "letters"}, bench={"lens": {"defocus": "40 mm"}})
    >>> budget(flawed, tolerances=False).imperfections["imperfection"][0]
    'lens.defocus'
    """
    experiment = as_experiment(experiment)
    runs = _Runs(experiment, trials, progress)
    faults = list(_faults(experiment.config.bench, runs.assembly.images_diagonal))
    runs.expected = 2 * len(faults) + 4 + 45 * tolerances
    plain, noisy = runs({}), runs({}, under_stress=True)
    searches = _searches(runs) if tolerances else []
    # The costs go first, most often to this thread, which has the whole bench's light.
    jobs: list[Callable[[], Any]] = [partial(_costs, runs, faults), *(job for *_, job in searches)]
    costs, *found = _two_at_a_time(runs, jobs)
    rows = [
        (key, value, unit, is_open)
        for (key, unit, _), (value, is_open) in zip(searches, found, strict=True)
    ]
    limits = pd.DataFrame(rows, columns=_TOLERANCE_COLUMNS)
    return Budget(
        costs, limits, plain.discrimination, plain.similarity, experiment, noisy.margin, runs.stress
    )
