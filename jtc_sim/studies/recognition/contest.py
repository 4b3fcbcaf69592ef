"""Which of the references' peaks in one scene become matches. Only the light's scores decide."""

from dataclasses import dataclass

import numpy as np

from jtc_sim.correlation.detections import Proposal
from jtc_sim.schema.arrays import Array, Shape

SAME_PLACE = 0.5  # of the smaller of two boxes, which the other covers
_FREE_PLACE = 0.3  # of a faint peak's box, which all matches together may cover
_CROWD = 10  # sure matches
_ALIKE = 2.0  # standard deviations, within which half of the crowd's scores must lie
_AS_HIGH = 4.5  # standard deviations, that a faint peak's score may lie from the crowd's


@dataclass(frozen=True)
class Claim:
    """One reference's peak. `corner` is in the scene, and `score` is 1 for a perfect copy.

    For a count, `pixels` is how many add to it and `rival` is the score of a blank patch.
    """

    reference: int
    at: Proposal
    corner: Shape
    size: Shape
    score: float
    pixels: float | None = None
    rival: float = 1.0

    def spread(self, level: float) -> float:
        """σ of its score, if each pixel matches with that probability."""
        return float(np.sqrt(max(level * (1 - level), 0) / self.pixels)) if self.pixels else 0.0


def overlaps(boxes: Array, box: Array) -> Array:
    """The area that each of some boxes shares with one. A box is row, col, height and width."""
    ends = np.minimum(boxes[:, :2] + boxes[:, 2:], box[:2] + box[2:])
    return np.asarray(np.maximum(ends - np.maximum(boxes[:, :2], box[:2]), 0).prod(axis=1))


def is_same_place(boxes: Array, box: Array) -> Array:
    smaller = np.minimum(boxes[:, 2:].prod(axis=1), box[2:].prod())
    return np.asarray(overlaps(boxes, box) > SAME_PLACE * smaller)


def _winners(claims: list[Claim]) -> list[Claim]:
    """The highest score takes a place, and of equal scores the larger reference."""
    kept: list[Claim] = []
    boxes = np.empty((len(claims), 4))
    for claim in sorted(claims, key=lambda c: (-round(c.score, 4), -c.size[0] * c.size[1])):
        boxes[len(kept)] = *claim.corner, *claim.size
        others, box = boxes[: len(kept)], boxes[len(kept)]
        is_taken = is_same_place(others, box).any()
        if claim.at.is_faint:
            is_taken |= overlaps(others, box).sum() > _FREE_PLACE * box[2:].prod()
        if not is_taken:
            kept.append(claim)
    return kept


def decide(claims: list[Claim]) -> list[Claim]:
    """The matches, best first.

    On a page of text every peak has others round it, and few stand out. But a crowd of sure
    matches whose counts agree shows what a copy scores under this scene's noise, and a faint peak
    that scores as much is then a match too.
    """
    sure = _winners([claim for claim in claims if not claim.at.is_faint])
    crowd = [claim for claim in sure if claim.pixels]
    if len(crowd) < _CROWD:
        return sure
    level = float(np.median([claim.score for claim in crowd]))
    if np.median([abs(c.score - level) - _ALIKE * c.spread(level) for c in crowd]) > 0:
        return sure
    return _winners(
        [
            claim
            for claim in claims
            if not claim.at.is_faint
            or (
                abs(claim.score - level) < _AS_HIGH * claim.spread(level)
                and claim.score > level * claim.rival
            )
        ]
    )
