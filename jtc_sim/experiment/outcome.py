"""One run: the optical plane, the digital check, and what they say."""

from dataclasses import dataclass, replace

from jtc_sim.correlation import digital as digitally
from jtc_sim.correlation import metrics
from jtc_sim.correlation.detections import Detection
from jtc_sim.correlation.methods import PhaseOnly
from jtc_sim.correlation.scoring import Scoring
from jtc_sim.experiment.preparation import Setup
from jtc_sim.optics.rules import Rule, check_rules
from jtc_sim.optics.simulation import OpticalRun, Simulator
from jtc_sim.schema.arrays import Array, Shape, shape_of
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.threads import Progress

FOUND_WITHIN = 2.0  # pixels from the true position
_DIGITAL_ROUNDING = 1e-10  # of the largest score


@dataclass(frozen=True)
class Peak:
    """The scene pixel under the reference's top-left pixel, and the score there."""

    row: int
    col: int
    value: float


@dataclass(frozen=True)
class Agreement:
    """The digital plane's peak, and how the optical plane compares. None with no optical plane."""

    peak: Peak
    same_peak: bool | None
    max_error: float | None
    similarity: float | None


@dataclass(frozen=True)
class Truth:
    """Where the target really is, and the peak's distance from there in pixels."""

    row: int
    col: int
    error: float
    found: bool


@dataclass(frozen=True)
class Findings:
    peak: Peak
    detections: list[Detection]
    digital: Agreement
    metrics: metrics.Metrics
    truth: Truth | None
    ties: int
    warnings: list[str]


@dataclass(frozen=True)
class Outcome:
    setup: Setup
    scoring: Scoring | None
    run: OpticalRun | None
    digital: Array
    rules: list[Rule]
    findings: Findings
    measured: bool

    @property
    def optical(self) -> Array | None:
        return None if self.run is None else self.run.plane


def _target(setup: Setup, shape: Shape) -> Shape | None:
    """The true position, as an index into the plane."""
    if (position := setup.inputs.position) is None:
        return None
    row, col = position[0] - setup.origin[0], position[1] - setup.origin[1]
    if not (0 <= row < shape[0] and 0 <= col < shape[1]):
        raise InputError(
            f"true_position: {list(position)} puts the reference outside the scene. Correct it, "
            "or set search.overlap below 1."
        )
    return row, col


def judge(
    setup: Setup, scoring: Scoring | None, run: OpticalRun | None, *, measured: bool = False
) -> Outcome:
    """Compare the optical plane with the digital one. `measured` light is never ideal."""
    config, size, (top, left) = setup.config, setup.images.reference.shape, setup.origin
    warnings, rules = list(setup.warnings), []
    if scoring is None or run is None:
        plane = digital = digitally.phase_only(setup.images)
    else:
        plane, digital = (
            run.plane,
            digitally.correlate_digitally(setup.images, scoring, run.bench.threads),
        )
        rules = check_rules(config.bench, run.bench.geometry, run.plan.survey)
        warnings += [*scoring.warnings, *(str(rule) for rule in rules if not rule.passed)]
    exact = config.bench.is_ideal and not measured and all(rule.passed for rule in rules)
    digital_rounding = _DIGITAL_ROUNDING * max(float(digital.max()), -float(digital.min()))
    rounding = min(run.rounding, 1e-5 * abs(float(plane.max()))) if run and exact else 0.0

    def peak_at(scores: Array, place: Shape) -> Peak:
        return Peak(place[0] + top, place[1] + left, float(scores[place]))

    place = metrics.find_peak(plane, max(rounding, digital_rounding if run is None else 0))
    digital_place = metrics.find_peak(digital, digital_rounding)
    agreement = Agreement(peak_at(digital, digital_place), None, None, None)
    if scoring is not None:
        same = bool(digital[place] >= digital[digital_place] - digital_rounding)
        agreement = Agreement(
            agreement.peak,
            same,
            metrics.max_error(plane, digital),
            metrics.similarity(plane, digital),
        )
        if digitally.definition_error(digital, scoring, place) > 1e4 * digital_rounding + 1e-9:
            warnings.append(
                "The slices do not add up to the method's definition. This is a fault in jtc-sim."
            )
        if not same and config.bench.keeps_pedestal:
            warnings.append(
                "Light leaking through the SLM's dark pixels puts a pedestal under the "
                "plane. Use a "
                "camera that saturates (give it bits), or add 'subtract' to bench.spectrum."
            )
    ties = max(
        metrics.count_ties(plane, place, size, rounding),
        metrics.count_ties(digital, digital_place, size, digital_rounding)
        if agreement.same_peak
        else 0,
    )
    if ties:
        warnings.append(f"The peak is not unique: {ties:,} separate placement(s) tie with it.")
    target, truth = _target(setup, shape_of(plane)), None
    if target is not None:
        error = float(abs(complex(place[0] - target[0], place[1] - target[1])))
        truth = Truth(target[0] + top, target[1] + left, error, error <= FOUND_WITHIN)
    detections = [
        replace(
            d,
            row=d.row + top,
            col=d.col + left,
            subpixel_row=d.subpixel_row + top,
            subpixel_col=d.subpixel_col + left,
        )
        for d in config.search.detect(plane, size, scoring.counting if scoring and exact else None)
    ]
    scores = metrics.measure(plane, place, target or place, size)
    findings = Findings(peak_at(plane, place), detections, agreement, scores, truth, ties, warnings)
    return Outcome(setup, scoring, run, digital, rules, findings, measured)


def evaluate(setup: Setup, simulator: Simulator, progress: Progress | None = None) -> Outcome:
    config = setup.config
    if isinstance(config.method, PhaseOnly):
        return judge(setup, None, None)
    scoring = setup.scoring(simulator)
    return judge(
        setup,
        scoring,
        simulator.run(config.bench, scoring.slices, config.compute, setup.streams, progress),
    )
