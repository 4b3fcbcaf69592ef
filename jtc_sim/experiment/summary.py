"""A result in plain words."""

import math
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from jtc_sim.schema.arrays import Shape, size_text
from jtc_sim.schema.quantities import with_unit

if TYPE_CHECKING:
    from jtc_sim.experiment.result import Result

_LISTED = 10  # detections


def percentage(share: float) -> str:
    """Rounded down, so that 100% means every pixel."""
    return f"{math.floor(100 * share + 1e-9)}%"


def claim(result: "Result") -> str:
    """The verdict and its place. Only a confirmed detection is called found."""
    place = f"row {result.peak.row}, column {result.peak.col}"
    return {
        "found": f"Target found at {place}",
        "partial": f"Partial match at {place}",
        "unconfirmed": f"Unconfirmed peak at {place}",
        "none": f"No detection at the best placement, {place}",
    }[result.verdict]


def headline(result: "Result") -> str:
    peak, truth = result.peak, result.truth
    share = f"{percentage(result.match)} of the reference matches"
    if truth is not None and not truth.found:
        what = {"found": "another copy", "partial": "a look-alike"}.get(result.verdict, "the peak")
        return (
            f"Target missed: it is at row {round(truth.row, 1)}, column {round(truth.col, 1)}, "
            f"but {what} is at row {peak.row}, column {peak.col}, where {share}"
        )
    reason = {
        "found": "",
        "partial": ", and the rest differs in patches",
        "unconfirmed": ", which does not bear it out",
        "none": ", but the peak does not stand out",
    }[result.verdict]
    elsewhere = [found for found in result.detections if found.verdict == "found"]
    if result.verdict != "found" and elsewhere:
        reason += (
            f". A lower peak is confirmed at row {elsewhere[0].row}, column {elsewhere[0].col}"
        )
    return f"{claim(result)}: {share}{reason}"


def _detections(result: "Result") -> str:
    detections, left_out = result.detections, result.detections_left_out
    counts = Counter(detection.verdict for detection in detections)
    kinds = [f"{count:,} {verdict}" for verdict, count in counts.most_common()]
    kinds += [f"{left_out:,} more left out of the list"] if left_out else []
    places = ", ".join(
        f"({d.row}, {d.col})" + f" {d.verdict}" * (len(counts) > 1) for d in detections[:_LISTED]
    )
    more = " …" * (len(detections) > _LISTED)
    return f"{len(detections) + left_out:,} detection(s), {', '.join(kinds)}: {places}{more}."


def agreement(result: "Result") -> str:
    digital = result.agreement
    if digital.same_peak is None:
        return "This is a digital baseline: no light was simulated"
    if digital.same_peak and (digital.max_error or 0) <= 1e-5:
        return (
            "Optical and digital agree: same peak, "
            f"largest difference {digital.max_error or 0:.0e} of the peak"
        )
    if digital.same_peak and (digital.max_error or 0) <= 0.05:
        return (
            "Optical and digital agree: same peak, "
            f"largest difference {100 * (digital.max_error or 0):.2g}% of the peak"
        )
    alike = "" if digital.similarity is None else f" (similarity {digital.similarity:.2f})"
    if digital.same_peak:
        return (
            f"Optical and digital agree on the peak; elsewhere this bench changes the plane{alike}"
        )
    return (
        f"Optical and digital disagree: the digital peak is at row {digital.peak.row}, "
        f"column {digital.peak.col}{alike}"
    )


def _seconds(value: float) -> str:
    return with_unit(value, "s", 3)


def tiles_line(count: int, shape: Shape) -> str:
    return f"The scene is shown in {count:,} overlapping tiles of {size_text(shape)} pixels."


def _cameras(optics: dict[str, Any]) -> Iterator[str]:
    """A report from version 0.1 lacks the keys that are taken with `get`."""
    first, second = (f" behind OD {d:.3g}" * (d > 0) for d in optics.get("neutral_density", (0, 0)))
    exposure = f"exposure {_seconds(optics['exposure'])}"
    if times := optics.get("bracket"):
        exposure = (
            f"{len(times)} read-outs a pattern, from {_seconds(times[0])} to {_seconds(times[-1])}"
        )
    yield (
        f"Camera: {exposure}{first}, {optics['saturated_fraction']:.1%} of pixels saturated, "
        f"{optics['empty_fraction']:.1%} empty."
    )
    wells = optics.get("overexposure")
    if optics["saturated_fraction"] > 0 if wells is None else wells > 1.001:
        centre = f" Its brightest pixel is overexposed {float(f'{wells or 0:.2g}'):,.10g} times."
        yield (
            "The camera saturates, so this is a nonlinear correlator and its scores are not "
            f"counts.{centre * bool(wells)}"
        )
    if optics.get("output_exposure"):
        yield f"Output camera: exposure {_seconds(optics['output_exposure'])}{second}."


def bench_lines(optics: dict[str, Any], bench: dict[str, Any]) -> Iterator[str]:
    """What real parts do to the light, from those entries of a report."""
    for name, dmd in zip(("DMD", "Second DMD"), optics.get("dmd", (None, None)), strict=True):
        if dmd and (name == "DMD" or dmd != optics["dmd"][0]):
            yield (
                f"{name}: lit at {with_unit(dmd['incidence'], 'rad', 3)}; order {dmd['order']} has "
                f"{dmd['efficiency']:.0%} of the light that it would have on blaze."
            )
    yield from _cameras(optics)
    if bench["second_slm"] != "computer" and bench["second_slm"]["flatness"] and "aim" in optics:
        y, x = (round(1e6 * offset) for offset in optics["aim"])
        focus = bench["second_lens"]["defocus"] * 1e3
        side = "before" if focus < 0 else "behind"
        yield f"Second pass: aimed at [{y}, {x}] µm, {abs(focus):.2f} mm {side} the focal plane."
    light = optics["light"]
    yield (
        f"Light, first slice: {with_unit(light['source'], 'W', 3)} from the source, "
        f"{with_unit(light['through_lens'], 'W', 3)} through the lens, "
        f"{with_unit(light['on_camera'], 'W', 3)} on the camera "
        f"({light['photons_per_frame']:.2g} photons)."
    )
    if optics["correlation_time"]:
        yield f"On the real devices one correlation takes {_seconds(optics['correlation_time'])}."
    elif bench["slm"]["device"] or bench["camera"]["device"]:
        yield "The time on the real devices is unknown, since a part has no frame_rate."


def summary(result: "Result") -> str:
    metrics, report = result.metrics, result.report
    named = {"discrimination": metrics.discrimination, "PSR": metrics.psr, "PCE": metrics.pce}
    figures = "".join(f", {name} {value:.3g}" for name, value in named.items() if value is not None)
    lines = [
        f"{headline(result)}.",
        *(f"Why: {cause['message']}" for cause in report["causes"]),
        f"{agreement(result)}.",
        f"Method {report['method']}: score {result.peak.value:.6g}{figures}.",
    ]
    if len(result.detections) > (result.verdict != "none"):  # any besides the peak
        lines.append(_detections(result))
    if place := report.get("peak_in_file"):
        lines.append(f"In the scene's whole file the peak is at row {place[0]}, column {place[1]}.")
    if estimate := report.get("likelihood"):
        lines.append(
            f"Noise model: p = {estimate['probability']:.3g} ({estimate['probability_from']}), "
            f"histogram: {estimate['histogram_from']}."
        )
    if (optics := report.get("optics")) and optics.get("tiles", 1) > 1:
        lines.append(tiles_line(optics["tiles"], report["bench"]["layout"]["tile"]))
    if optics and not optics["ideal"]:
        lines += bench_lines(optics, report["bench"])
    return "\n".join(lines + [f"Warning: {warning}" for warning in result.warnings])
