"""What one trial adds to the three rates."""

from collections.abc import Sequence
from typing import NamedTuple

from jtc_sim.experiment.findings import Place, coincide
from jtc_sim.experiment.result import Result


class Tally(NamedTuple):
    """The first two are None where there is no target."""

    located: bool | None
    detected: bool | None
    false_alarm: bool


def targets_of(result: Result) -> Sequence[Place]:
    """The true position, or else the digital plane's confirmed detections."""
    truth = result.truth
    if result.setup.inputs.is_absent:
        return []
    return [truth] if truth else result.digital_targets


def tally(result: Result) -> Tally:
    targets = targets_of(result)
    places = {(target.row, target.col) for target in targets}

    def is_on_target(place: Place) -> bool:
        return (place.row, place.col) in places or any(coincide(place, at) for at in targets)

    hits = [is_on_target(detection) for detection in result.detections]
    if not targets:
        return Tally(None, None, bool(hits))
    return Tally(is_on_target(result.peak), any(hits), not all(hits))
