"""Why a run missed, where that can be told, and what to set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from jtc_sim.correlation.baselines import Normalised
from jtc_sim.correlation.detections import SMALL_PLANE
from jtc_sim.correlation.digital import correlate_digitally
from jtc_sim.correlation.levels import Levels
from jtc_sim.correlation.likeness import gain_and_offset
from jtc_sim.correlation.methods import Morphological, Song
from jtc_sim.correlation.verdicts import Verdict, confirm
from jtc_sim.experiment.findings import Peak, Place, coincide, distance
from jtc_sim.experiment.preparation import Setup
from jtc_sim.experiment.scores import Scores, baseline_scores
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.quantities import with_unit

if TYPE_CHECKING:
    from jtc_sim.experiment.result import Result

_CHANGED = 0.03  # of the reference's span of grey values
FLOODED = 0.25  # of the camera's pixels, saturated
_SAME_PLANE = 0.99  # the similarity of a bench that has lost nothing
_SAME_OBJECT = 0.9  # the normalised correlation of a target under any smooth change of light


@dataclass(frozen=True)
class Cause:
    """`row` and `col` are where the target was seen, as gain·reference + offset."""

    kind: Literal["bench", "brightness", "bright-patch", "small-plane"]
    message: str
    row: int | None = None
    col: int | None = None
    gain: float | None = None
    offset: float | None = None


def _at(place: Place) -> str:
    return f"row {place.row}, column {place.col}"


def _bench_remedy(result: "Result") -> str:
    bench = result.setup.config.bench
    if failed := [rule for rule in result.run.rules if not rule.passed]:
        return f"A design rule fails ({failed[0].name}). {failed[0].remedy}"
    if result.run.is_measured and not bench.calibrated:
        return (
            "The bench may be misaligned, and it is not calibrated. Record the alignment patterns "
            "that `jtc-sim export` writes, and give their frames as --calibration."
        )
    if (saturated := result.run.first_pass.saturated) > FLOODED:
        return f"{saturated:.0%} of the camera saturates. Shorten bench.camera.exposure."
    if result.run.is_measured:
        return "Check the focus and the exposure, and that the frames are of these patterns."
    offsets = {
        "camera.rotation": bench.camera.rotation and f"{np.degrees(bench.camera.rotation):.3g}°",
        "output_camera.rotation": (turn := bench.output_camera.rotation)
        and f"{np.degrees(turn):.3g}°",
        "output_camera.shift": any(shift := bench.output_camera.shift)
        and with_unit(float(np.hypot(*shift)), "m", 3),
        "camera.foreshortening": (cosine := bench.camera.foreshortening[0]) < 1 and f"{cosine:.4g}",
    }
    offsets = ({} if bench.calibrated else offsets) | {
        f"{part}.defocus": with_unit(lens.defocus, "m", 3)
        for part, lens in (("lens", bench.lens), ("second_lens", bench.second_lens))
        if lens.defocus and lens.defocus != "auto"
    }
    if named := [f"bench.{key} is {size}" for key, size in offsets.items() if size]:
        return (
            f"The bench is misaligned: {' and '.join(named)}. Reduce that; `jtc-sim budget` "
            "gives the tolerances."
        )
    return "The bench's imperfections lose it; `jtc-sim budget` ranks them."


def _bench(result: "Result") -> Cause | None:
    """Digital correlation has the target as its peak, and the light has not."""
    best, peak = result.agreement.peak, result.peak
    if result.is_exact or not any(distance(best, t) == 0 for t in result.digital_targets):
        return None
    gap = distance(best, peak)
    light = f"the light's peak is {gap:.0f} pixel(s) away" if gap else "the light's peak is faint"
    remedy = _bench_remedy(result)
    if not gap and (result.agreement.similarity or 0) > _SAME_PLANE:
        light = "the same peak in the light does not stand out enough"
        remedy = "Only an ideal bench knows a perfect score, by which to tell so weak a peak."
    message = f"Digital correlation finds the target at {_at(best)}, but {light}. {remedy}"
    return Cause("bench", message, best.row, best.col)


def _seen_by_baseline(result: "Result") -> tuple[Peak, Verdict, bool] | None:
    """The target as normalised correlation sees it, and whether that detects it.

    An undetected peak counts only if the true position bears it out.
    """
    method, truth = Normalised(), result.truth
    setup = replace(result.setup, config=result.setup.config.model_copy(update={"method": method}))
    scores = baseline_scores(setup)
    verdict = confirm(method.likeness(setup.images, *scores.place))
    is_detected = any(distance(found, scores.peak) == 0 for found in scores.detected[0])
    is_alike = verdict == "found" or (verdict == "partial" and scores.peak.value > _SAME_OBJECT)
    if is_alike and (coincide(scores.peak, truth) if truth else is_detected):
        return scores.peak, verdict, is_detected
    return None


def _change_of_light(setup: Setup, place: Place) -> tuple[float, float] | None:
    """The gain and offset there, if they are large and explain more than noise or blur would."""
    at, (scene, reference) = np.subtract((place.row, place.col), setup.origin), setup.images.grey
    gain, offset = gain_and_offset(setup.images, *at)
    patch = scene.region(at[0], at[1], reference.shape)
    g, f = (p.values[patch.mask & reference.mask].astype(float) for p in (patch, reference))
    ends = np.quantile(f, [0.02, 0.98])
    is_large = np.abs((gain - 1) * ends + offset).max() > _CHANGED * np.ptp(ends)
    # A low quantile, so that substituted pixels do not count.
    before, after = (np.quantile(np.abs(g - line), 0.35) for line in (f, gain * f + offset))
    digits = 2 - int(np.floor(np.log10(np.ptp(ends) or 1)))
    return (gain, round(offset, digits) + 0.0) if is_large and after < before / 2 else None


def _total_grey(setup: Setup, place: Peak) -> float:
    scene, reference = setup.images.grey
    patch = scene.region(place.row - setup.origin[0], place.col - setup.origin[1], reference.shape)
    return float(np.sum(patch.darkened(patch.values)[reference.mask], dtype=float))


def _would_find(setup: Setup, method: Song | Morphological, levels: Levels, place: Place) -> bool:
    """Whether these settings have their peak there, detected, in digital correlation."""
    try:
        images = levels.apply(*setup.images.grey, setup.inputs.reference_frame)
        setup = replace(
            setup, config=setup.config.model_copy(update={"method": method}), images=images
        )
        scoring = setup.scoring()
    except InputError:
        return False
    scores = Scores.digital(setup, correlate_digitally(images, scoring), scoring.scale)
    return coincide(scores.peak, place) and any(
        found.verdict != "unconfirmed" for found in scores.detected[0] if coincide(found, place)
    )


def _remedy(setup: Setup, place: Place, *, is_relit: bool, baseline_detects: bool) -> str:
    """The first setting that is seen to find the target, the nearest to the present one first."""
    method, levels = setup.config.method, setup.config.levels or setup.inputs.levels or Levels()
    options: dict[str, tuple[Song | Morphological, Levels]] = {}
    if method.name == "morphological" and not is_relit:
        normalised = Morphological(normalise=True)
        options["method: {name: morphological, normalise: true}"] = normalised, levels
    if not is_relit:
        options["method: song"] = Song(), levels
    directions = "method: song with " * (method.name != "song") + "levels: direction"
    options[directions] = Song(), Levels(of="direction")
    for setting, (other, other_levels) in options.items():
        if _would_find(setup, other, other_levels, place):
            return f"Set {setting}."
    if baseline_detects:
        return "Set method: normalised."
    return "The noise is too strong for directions or normalised correlation to detect it."


def _lighting(result: "Result") -> Iterator[Cause]:
    setup, peak, method = result.setup, result.peak, result.setup.config.method
    if method.name == "normalised" or (sighting := _seen_by_baseline(result)) is None:
        return
    seen, verdict, is_detected = sighting
    change = _change_of_light(setup, seen)
    is_outshone = not coincide(peak, seen) and _total_grey(setup, peak) >= _total_grey(setup, seen)
    is_outshone &= method.favours_bright and verdict == "found"
    is_misled = change and not method.ignores_gain and not setup.images.are_directions
    if not (is_outshone or is_misled):
        return
    remedy = _remedy(setup, seen, is_relit=bool(change), baseline_detects=is_detected)
    if change and is_misled:
        gain, offset = change
        message = (
            f"The brightness has changed. Normalised correlation sees the target at {_at(seen)}, "
            f"with a gain of {gain:.2f} and an offset of {offset:g}. {remedy}"
        )
        yield Cause("brightness", message, seen.row, seen.col, gain, offset)
    if is_outshone:
        message = (
            f"A brighter patch wins, since {method.name} correlation adds up brightness. "
            f"Normalised correlation sees the target at {_at(seen)}. {remedy}"
        )
        yield Cause("bright-patch", message, seen.row, seen.col)


def causes_of(result: "Result") -> list[Cause]:
    """Digital correlation is consulted here, after the verdict, and changes nothing of it."""
    if result.verdict == "found":
        return []
    rows, cols = result.digital.shape
    if result.verdict == "none" and max(rows, cols) < SMALL_PLANE and result.match > 0.5:
        message = (
            f"There are only {rows} × {cols} placements, too few for a peak to stand out from. "
            "Use a larger scene."
        )
        return [Cause("small-plane", message)]
    bench = _bench(result)
    return [bench] if bench else list(_lighting(result))
