"""One run of a bench: plan → rig → sum → filters → rig → scores."""

from dataclasses import dataclass, replace
from functools import cached_property

from jtc_sim.optics import resources
from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.correlator import JointTransformCorrelator
from jtc_sim.optics.first_pass import FirstPass, first_pass
from jtc_sim.optics.plan import Plan
from jtc_sim.optics.propagation.backend import Compute
from jtc_sim.optics.propagation.beam import Focus
from jtc_sim.optics.propagation.routes import is_separable
from jtc_sim.optics.reuse import Reuse
from jtc_sim.optics.rigs import Rig
from jtc_sim.optics.rigs.simulated import Known, SimulatedRig
from jtc_sim.optics.rules import Rule, check_rules, require_possible
from jtc_sim.optics.second_pass import SecondPass, second_pass
from jtc_sim.schema.arrays import Array, Slices
from jtc_sim.schema.streams import Streams
from jtc_sim.schema.threads import Progress


@dataclass(frozen=True)
class OpticalRun:
    plan: Plan
    first_pass: FirstPass
    second_pass: SecondPass
    is_measured: bool
    threads: int = 1

    @classmethod
    def of(cls, plan: Plan, first_rig: Rig, second_rig: Rig) -> "OpticalRun":
        return cls.after(plan, first_pass(plan, first_rig), second_rig, first_rig.is_measured)

    @classmethod
    def after(cls, plan: Plan, first: FirstPass, rig: Rig, is_measured: bool) -> "OpticalRun":
        second = second_pass(
            plan.assembly, first.spectra if rig.is_measured else first.on_device, rig
        )
        return cls(plan, first, second, is_measured or rig.is_measured)

    @property
    def plane(self) -> Array:
        return self.second_pass.plane

    @property
    def assembly(self) -> Assembly:
        return self.plan.assembly

    @cached_property
    def peak_tile(self) -> int:
        if len(tiling := self.assembly.tiling) == 1:
            return 0
        return tiling.giving(divmod(int(self.plane.argmax()), self.plane.shape[1]))

    @cached_property
    def rules(self) -> list[Rule]:
        return check_rules(self.plan)

    @property
    def is_exact(self) -> bool:
        """Whether the plane must equal the digital one."""
        is_ideal = self.assembly.is_ideal and not self.is_measured
        return is_ideal and all(rule.passed for rule in self.rules)

    @property
    def rounding(self) -> float:
        """On an ideal bench, a bound on the error of a score."""
        return resources.ROUNDING[self.first_pass.backend.double] * self.plan.survey.energy


def simulated_rigs(
    plan: Plan,
    compute: Compute,
    streams: Streams,
    progress: Progress | None = None,
    *,
    double: bool | None = None,
) -> tuple[SimulatedRig, SimulatedRig]:
    """For both passes, at a precision that does not show in the result."""
    assembly = plan.assembly
    require_possible(plan)
    double = resources.takes_double(plan, compute) if double is None else double
    backend, threads = compute.open(double), resources.threads_for(plan, compute, double=double)
    # An FFT of intensities spreads the zero order's rounding all over the window.
    arm = assembly.second
    sums = assembly.output_camera or any(arm.focus.beam.dispersion)
    focus = Focus(arm.slm.beam(assembly.camera.shape, arm.source), arm.lens.focal_length)
    sums = sums and not (
        arm.camera.has_shot_noise and is_separable(focus, arm.grid, arm.camera.aperture)
    )
    second = backend.in_double() if sums else backend
    return (
        SimulatedRig(assembly.first, backend, streams, "camera", threads, plan.on_chip, progress),
        SimulatedRig(assembly.second, second, streams, "output camera"),
    )


def merged(plan: Plan) -> Plan:
    """With one read-out for all slices, if that gives the same sum. It is much faster."""
    return replace(plan, on_chip=True) if plan.assembly.is_linear else plan


def simulate(
    bench: JointTransformCorrelator,
    pairs: Slices,
    compute: Compute,
    streams: Streams,
    progress: Progress | None = None,
    reuse: Reuse | None = None,
) -> OpticalRun:
    resources.keep_work_memory()
    plan = Plan.of(bench, pairs)

    def through(double: bool | None) -> OpticalRun:
        rig, second_rig = simulated_rigs(
            shown := merged(plan), compute, streams, progress, double=double
        )

        def summed(known: Known | None = None) -> FirstPass:
            return first_pass(shown, replace(rig, known=known))

        first = reuse.first_pass(shown, rig, summed) if reuse else summed()
        return replace(OpticalRun.after(plan, first, second_rig, False), threads=rig.threads)

    run = through(None)
    unsure = (
        compute.precision == "auto" and run.assembly.is_ideal and not run.first_pass.backend.double
    )
    if unsure and not resources.single_is_enough(plan.survey.energy, float(run.plane.max())):
        return through(double=True)
    return run
