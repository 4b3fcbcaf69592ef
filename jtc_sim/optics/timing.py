"""How long exposures can be, and how long a correlation takes on the table."""

from collections.abc import Sequence
from math import inf

from jtc_sim.optics.arm import Arm
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.plan import Plan


def exposure_limits(arm: Arm, on_chip: Sequence[list[float]] = ()) -> tuple[float, float]:
    """Of the exposure. `on_chip` holds the weights of each set of slices that share a read-out.

    There the camera limits their total time, and the SLM's frame rate that of the lightest.
    """
    totals = [sum(weights) / max(weights) for weights in on_chip] or [1.0]
    shortest = (arm.camera.shortest_exposure or 0.0) / min(totals)
    longest = (arm.camera.longest_exposure or inf) / max(totals)
    if on_chip and arm.slm.frame_rate:
        lightest = min(min(weights) / max(weights) for weights in on_chip)
        shortest = max(shortest, 1 / (arm.slm.frame_rate * lightest))
    return min(shortest, longest), longest


def first_limits(plan: Plan) -> tuple[float, float]:
    is_shared = plan.assembly.bench.accumulate == "on-chip"
    return exposure_limits(plan.assembly.first, list(plan.survey.weights.values()) * is_shared)


def _seconds(arm: Arm, dose: Dose | None, read_outs: list[list[float]]) -> float:
    """`read_outs` holds the dwells of each one's patterns."""
    show, read = (1 / part.frame_rate if part.frame_rate else 0.0 for part in (arm.slm, arm.camera))
    given = 0.0 if isinstance(arm.camera.exposure, str) else arm.camera.exposure
    return sum(
        max(sum(max(show, seconds * dwell) for dwell in dwells), read)
        for seconds in (dose.times if dose and read else (given,))
        for dwells in read_outs
    )


def correlation_time(
    plan: Plan, dose: Dose | None = None, output: Sequence[Dose] = ()
) -> float | None:
    """Seconds for one correlation on the real devices, or None if a frame rate is unknown.

    The SLM and camera are taken to work in step, so the slower sets the pace. A part of the
    second pass that is left out takes no time, and nor does an exposure that is not chosen yet.
    """
    assembly, bench = plan.assembly, plan.assembly.bench
    later = [part for part in (bench.output_slm, bench.output_camera) if not part.is_left_out]
    if not all(part.frame_rate for part in (bench.slm, bench.camera, *later)):
        return None
    read_outs = [[1.0]] * len(plan)
    if plan.on_chip:
        dwells = [[w / max(weights) for w in weights] for weights in plan.survey.weights.values()]
        read_outs = [[sum(d)] if term.is_dark else d for d in dwells for term in bench.terms]
        read_outs *= len(plan.tiles)
    doses: Sequence[Dose | None] = output or [None] * plan.channel_count
    second = sum(_seconds(assembly.second, each, [[1.0]]) for each in doses)
    return _seconds(assembly.first, dose, read_outs) + second
