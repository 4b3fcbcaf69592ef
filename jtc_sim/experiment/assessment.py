"""From a setup to a result: the optical plane, the digital check, and what they say."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from math import dist, prod

import numpy as np

from jtc_sim.correlation import metrics
from jtc_sim.correlation.digital import correlate_digitally, definition_error
from jtc_sim.correlation.scoring import Scale, Scoring
from jtc_sim.correlation.verdicts import match_of
from jtc_sim.experiment.findings import FOUND_WITHIN, Agreement, Truth, distance
from jtc_sim.experiment.preparation import Setup
from jtc_sim.experiment.result import Result
from jtc_sim.experiment.scores import Scores, baseline_scores, second_look
from jtc_sim.optics.bench import OpticalRun
from jtc_sim.schema.arrays import Array, Position, Shape, SlicePair, Slices
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.threads import Aside, Progress, one_blas_thread

_SMALL_SCENE = 1_000_000  # pixels
_OVEREXPOSED = 0.05  # the share of saturated pixels


@one_blas_thread()
def evaluate(setup: Setup, progress: Progress | None = None) -> Result:
    if not setup.config.method.is_optical:
        scores = baseline_scores(setup)
        return _result(scores, lambda: scores, setup.warnings)
    scoring = setup.scoring(Setup.simulate)
    if prod(setup.images.scene.shape) > _SMALL_SCENE:  # its light and check are not held at once
        return assess(setup, scoring, setup.simulate(scoring, progress))

    def digital(pairs: Callable[[], Iterator[SlicePair]]) -> Array:
        return _digital(setup, replace(scoring, slices=Slices(pairs)))

    def after_each_frame(done: int, total: int) -> None:
        if done == total:  # what follows the first pass leaves all threads idle but this one
            check.begin()
        if progress:
            progress(done, total)

    threads = setup.config.compute.thread_count
    with closing(Aside(digital, scoring.slices, threads)) as check:
        if threads > 2:  # then the first pass can spare one
            check.begin()
        return assess(setup, scoring, setup.simulate(scoring, after_each_frame), check)


def _digital(setup: Setup, scoring: Scoring, threads: int = 1) -> Array:
    work = partial(correlate_digitally, setup.images, scoring, threads)
    if setup.reuse is None:
        return work()
    return setup.reuse.aside(scoring.slices, scoring.whole_numbers, work)


def assess(
    setup: Setup, scoring: Scoring, run: OpticalRun, check: Aside[Array] | None = None
) -> Result:
    """`check` gives the digital plane, if that has been begun."""
    optical, warnings = optical_scores(setup, scoring, run), warnings_of(setup, scoring, run)

    @cache
    def digital() -> Scores:
        plane = check.result() if check else _digital(setup, scoring, run.threads)
        return Scores.digital(setup, plane, scoring.scale)

    result = _result(optical, digital, warnings)
    result.scoring, result.run = scoring, run
    if definition_error(result.digital, scoring, optical.place) > 1e4 * digital().rounding + 1e-9:
        result.warnings.append(
            "The slices do not add up to the method's definition. This is a fault in jtc-sim."
        )
    if not result.agreement.same_peak and setup.config.bench.keeps_pedestal:
        result.warnings.append(
            "Light leaking through the SLM's dark pixels puts a pedestal under the plane. Use a "
            "camera that saturates (give it bits, and no bracket), "
            "or add 'subtract' to bench.spectrum."
        )
    return result


def warnings_of(setup: Setup, scoring: Scoring, run: OpticalRun) -> list[str]:
    failed = [str(rule) for rule in run.rules if not rule.passed]
    return [*setup.warnings, *scoring.warnings, *failed, *_exposure_warnings(run)]


def _exposure_warnings(run: OpticalRun) -> Iterator[str]:
    doses = (
        ("camera", "source", run.first_pass.dose),
        ("output camera", "second_source", run.second_pass.dose),
    )
    bench = run.assembly.bench
    if bench.counts and bench.slm.dark and not bench.spectrum:
        yield "The dark pixels' light spoils a bracket's count. Add 'subtract' to bench.spectrum."
    if run.second_pass.is_clipped and run.is_measured:
        yield "The output camera saturates in the window, which clips the scores. Dim it."
    elif run.second_pass.is_clipped:
        yield (
            "The output camera saturates in the window, which clips the scores. Set "
            "bench.output_camera.exposure and bench.second_source.attenuation to auto."
        )
    for camera, source, dose in doses:
        if dose.excess > 1.001 and run.is_measured:
            yield (
                f"At its shortest exposure the {camera} gets too much light. Add a neutral-density "
                "filter, or turn the laser down."
            )
        elif dose.excess > 1.001:
            yield (
                f"At its shortest exposure the {camera} gets {dose.excess:.3g} times too much "
                f"light. Set bench.{source}.attenuation to auto."
            )
        elif dose.excess < 0.5:
            yield (
                f"At its longest exposure the {camera} gets {1 / dose.excess:.3g} times too little "
                f"light. Give bench.{source} more power, or less attenuation."
            )


def optical_scores(setup: Setup, scoring: Scoring, run: OpticalRun) -> Scores:
    if run.is_exact:
        rounding = min(run.rounding, 1e-5 * abs(float(run.plane.max())))
        return Scores(setup, run.plane, scoring.scale, rounding)
    scale, channels = Scale(is_grey=run.plan.survey.kind != "binary"), run.plan.survey.weights
    if run.is_measured:  # which cannot be shown again
        return Scores(setup, run.plane, scale, 0.0, lambda rim: None)
    # An imperfect bench's scores stay near the digital range, unless it is overexposed.
    is_ratio = any(channel.divisor_offset for channel in channels)
    if not (scale.is_grey or is_ratio or run.first_pass.saturated > _OVEREXPOSED):
        lightest = min(min(weights) for weights in channels.values())
        scale = Scale(pixel=lightest * (run.assembly.blaze_gain if run.assembly.has_dmd else 1))
    again = second_look(setup, lambda s: s.simulate(s.scoring(Setup.simulate)).plane)
    return Scores(setup, run.plane, scale, 0.0, again)


def _is_outside(scores: Scores, position: Position, slack: float) -> bool:
    index = np.subtract(position, scores.setup.origin)
    return bool(((index < -slack) | (index > np.subtract(scores.plane.shape, 1) + slack)).any())


def _truth(scores: Scores) -> tuple[Truth | None, Shape]:
    """And the target's index in the plane; the peak's, if the target is not known."""
    setup = scores.setup
    if (position := setup.position) is None or (clean := setup.inputs.position) is None:
        return None, scores.place
    if _is_outside(scores, clean, 0.99):
        is_cut = setup.config.scene.crop is not None
        raise InputError(
            f"{list(setup.config.scene.in_file(clean))} puts the reference outside the scene. "
            f"{'Widen the crop' if is_cut else 'Correct it'}, or set search.overlap below 1.",
            key="scene.crop" if is_cut else "true_position",
        )
    index = np.rint(np.subtract(position, setup.origin)).astype(int)
    row, col = index.clip(0, np.subtract(scores.plane.shape, 1)).tolist()
    error = dist((scores.peak.row, scores.peak.col), position)
    is_found = error <= FOUND_WITHIN
    fine = dist(scores.tip, position) if is_found else None
    return Truth(*position, error, is_found, fine), (row, col)


def _agreement(scores: Scores, digital: Scores) -> Agreement:
    if scores is digital:
        return Agreement(digital.peak, None, None, None)
    return Agreement(
        digital.peak,
        bool(digital.plane[scores.place] >= digital.peak.value - digital.rounding),
        metrics.max_error(scores.plane, digital.plane),
        metrics.similarity(scores.plane, digital.plane),
    )


def _result(scores: Scores, checked: Callable[[], Scores], warnings: list[str]) -> Result:
    """`checked` gives the digital plane, which is `scores` for a method with no optical one."""
    setup, peak, (truth, target) = scores.setup, scores.peak, _truth(scores)
    (detections, left_out), ties = scores.detected, scores.ties
    measured = metrics.measure(scores.plane, scores.place, target, setup.images.reference.shape)
    digital = checked()  # last, since another thread may be at it
    agreement = _agreement(scores, digital)
    ties = max(ties, digital.ties if agreement.same_peak else 0)
    tied = [f"The peak is not unique: {ties:,} separate placement(s) tie with it."] if ties else []
    if setup.position and _is_outside(scores, setup.position, FOUND_WITHIN):
        tied.append("The view takes the target out of the scene. Lower search.overlap.")
    at_peak = next((found for found in detections if distance(found, peak) == 0), None)
    result = Result(
        optical=None if scores is digital else scores.plane,
        digital=digital.plane,
        document=setup.document.portable(),
        verdict=at_peak.verdict if at_peak else "none",
        match=at_peak.match
        if at_peak
        else match_of(setup.config.method.likeness(setup.images, *scores.place)),
        peak=peak,
        detections=detections,
        detections_left_out=left_out,
        agreement=agreement,
        metrics=measured,
        truth=truth,
        ties=ties,
        warnings=[*warnings, *tied],
    )
    result.setup = setup
    return result
