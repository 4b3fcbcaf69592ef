"""All that the page shows of one state."""

from dataclasses import dataclass, field

from jtc_sim.experiment import Result, Workspace
from jtc_sim.experiment.causes import causes_of
from jtc_sim.experiment.planes import View
from jtc_sim.experiment.preparation import Setup
from jtc_sim.experiment.summary import agreement, bench_lines, tiles_line
from jtc_sim.lab.advice import exposure_rule, side_effects
from jtc_sim.lab.state import State
from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.rules import Rule
from jtc_sim.schema.arrays import Array, Plane
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.threads import Progress


@dataclass(frozen=True)
class Light:
    """The optical planes once `step` patterns are added; 0 is the whole run."""

    step: int
    label: str
    slm: Plane
    spectrum: Plane
    running_sum: Plane
    output: Plane
    scores: Array


@dataclass(frozen=True)
class Snapshot:
    """A digital baseline has no light. A state with an `obstacle` has no result either."""

    state: State
    setup: Setup | None = None
    assembly: Assembly | None = None
    rules: list[Rule] = field(default_factory=list)
    result: Result | None = None
    view: View | None = None
    light: Light | None = None
    dose: Dose | None = None
    remarks: list[str] = field(default_factory=list)
    facts: list[str] = field(default_factory=list)
    obstacle: InputError | None = None
    effects: dict[str, list[str]] = field(default_factory=dict)
    """The rules that each rule's fix would break."""

    @property
    def step(self) -> int:
        return self.light.step if self.light else 0

    @property
    def step_count(self) -> int:
        return self.view.step_count if self.view else 0

    @classmethod
    def run(cls, state: State, workspace: Workspace, progress: Progress) -> "Snapshot":
        result = state.experiment.run(workspace=workspace, progress=progress)
        if result.optical is None:
            return cls(
                state,
                result.setup,
                result=result,
                remarks=[agreement(result) + ".", *result.warnings],
            )
        run, view = result.run, View(result.setup, result.run)
        first, (label, spectrum) = view.first_pass(), view.first_spectrum()
        planes = view.input(), spectrum, view.spectrum(first), view.output(first)
        tiling, as_rules = run.assembly.tiling, set(map(str, run.rules))
        facts = [tiles_line(len(tiling), tiling.shape)] * (len(tiling) > 1)
        if run.assembly.is_ideal:
            causes = [cause.message for cause in causes_of(result)]
        else:
            causes = [cause["message"] for cause in result.report["causes"]]
            facts += bench_lines(result.report["optics"], result.report["bench"])
        return cls(
            state,
            result.setup,
            run.assembly,
            [*run.rules, *exposure_rule(run)],
            result,
            view,
            Light(0, label, *planes, run.plane),
            run.first_pass.dose,
            [*causes, *(warning for warning in result.warnings if warning not in as_rules)],
            facts,
            effects=side_effects(state, run.rules, workspace),
        )

    @classmethod
    def blocked(cls, state: State, workspace: Workspace, obstacle: InputError) -> "Snapshot":
        """With as much as can be known without light."""
        setup = None
        try:
            check = (setup := state.experiment.setup(workspace)).check()
        except InputError:
            return cls(state, setup, obstacle=obstacle)
        assembly, effects = check.plan.assembly, side_effects(state, check.rules, workspace)
        return cls(state, setup, assembly, check.rules, obstacle=obstacle, effects=effects)
