"""What one trial adds to the rates, and whether its bench has survived a misalignment."""

from collections.abc import Sequence
from typing import NamedTuple

from jtc_sim.correlation.metrics import find_peak, measure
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


class Standing(NamedTuple):
    """The discrimination at the peak, or −1 if the target is lost; and whether it is `found`."""

    discrimination: float
    is_found: bool

    @classmethod
    def of(cls, result: Result) -> "Standing":
        """A peak that has moved by a pixel or two is still the target's."""
        if not tally(result).located:
            return cls(-1.0, False)
        plane = result.digital if result.optical is None else result.optical
        peak = find_peak(plane)
        kept = measure(plane, peak, peak, result.setup.images.reference.shape).discrimination
        return cls(1.0 if kept is None else kept, result.verdict == "found")

    def survives(self, nominal: "Standing") -> bool:
        """With the verdict of the nominal bench, and half of its discrimination."""
        is_kept = self.discrimination >= max(nominal.discrimination / 2, 0)
        return is_kept and self.is_found >= nominal.is_found

    def share_of(self, nominal: "Standing") -> float:
        """Of its discrimination, from 0 to 1. Nothing is kept if the verdict is lost."""
        if self.discrimination < 0 or self.is_found < nominal.is_found:
            return 0.0
        is_less = self.discrimination < nominal.discrimination
        return self.discrimination / nominal.discrimination if is_less else 1.0
