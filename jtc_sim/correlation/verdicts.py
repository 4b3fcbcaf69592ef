"""The light proposes a placement, and the images there confirm it or do not."""

from typing import Literal, get_args

import numpy as np

from jtc_sim.correlation.likeness import Comparison, Likeness
from jtc_sim.correlation.neighbours import DIRECTIONS, STEP, beside
from jtc_sim.schema.arrays import Array

Verdict = Literal["none", "unconfirmed", "partial", "found"]
"""From worst to best."""

_SURE = 5.0  # standard deviations above chance
_LIKELY = 3.5  # standard deviations of clustering; a doubt needs less proof than a claim
_WELL_ABOVE_CHANCE = 0.15  # of the way from chance to a perfect match
# Autocorrelations of a mismatch map.
_NOISE_LIKE = 0.45  # JPEG's stays under this
_FAINT_PATCHES = 0.1
_FEW_PATCHES = 0.15


def _chances(pool: Array, values: Array, tolerance: float) -> Array:
    """For each value, the share of `pool` that agrees with it."""
    ordered, (distinct, index) = np.sort(pool), np.unique(values, return_inverse=True)
    first = np.searchsorted(ordered, distinct - tolerance, "left")
    last = np.searchsorted(ordered, distinct + tolerance, "right")
    return np.asarray(((last - first) / len(pool))[index])


def _clustering(agrees: Array, expected: Array, lag: int) -> tuple[float, float]:
    """The largest autocorrelation of agreement beyond what is expected, and its significance."""
    left, variance = agrees - expected, expected * (1 - expected)
    products, spreads = (
        np.array([np.einsum("ij,ij", *beside(a, a, lag * y, lag * x)) for y, x in DIRECTIONS])
        for a in (left, variance)
    )
    energy = float(np.einsum("ij,ij", left, left))
    return products.max() / (energy or 1), float(np.max(products / np.sqrt(spreads + 0.25)))


class _Agreement:
    """A comparison against the model of a true target whose pixels survive with one probability.

    A pixel of value f then agrees with probability s + c(f) − s·F(f), whatever replaces the
    others: s is that probability, and c and F are the shares of the scene's patch and of the
    reference that agree with f.
    """

    def __init__(self, comparison: Comparison) -> None:
        self._valid, self._agrees, self._lag = comparison.valid, comparison.agrees, comparison.grain
        g, f = comparison.scene[self._valid], comparison.reference[self._valid]
        in_scene, in_reference = (_chances(pool, f, comparison.tolerance) for pool in (g, f))
        self.excess = float(np.count_nonzero(self._agrees) - in_scene.sum())
        self.significance = self.excess / (self._lag * np.sum(in_scene * (1 - in_scene)) + 1) ** 0.5
        self.survival = self.excess / float(np.sum(1 - in_reference) or np.inf)
        self._expected = np.zeros(self._valid.shape)
        self._expected[self._valid] = np.clip(in_scene + self.survival * (1 - in_reference), 0, 1)

    def clustering(self) -> tuple[float, float]:
        return _clustering(self._agrees, self._expected, self._lag)


def _fits_better_nearby(comparison: Comparison) -> bool:
    """Whether moving the reference a few pixels makes more of it agree."""
    for down, across in np.concatenate([DIRECTIONS, np.negative(DIRECTIONS)]) * STEP:
        f, g = beside(comparison.reference, comparison.scene, down, across)
        here, there = beside(comparison.valid, comparison.valid, down, across)
        agreeing = beside(comparison.agrees, comparison.agrees, down, across)[0] & there
        moved = Comparison(g, f, here & there, comparison.tolerance)
        if np.count_nonzero(moved.agrees) > np.count_nonzero(agreeing):
            return True
    return False


def _lie_together(marked: Array, valid: Array, least: float) -> bool:
    share = np.count_nonzero(marked) / np.count_nonzero(valid)
    correlation, significance = _clustering(marked, share * valid, 1)
    # Noise that spares some grey values gathers them a little, in proportion to their share.
    return bool(correlation > least + share and significance > _LIKELY)


def _has_plain_patches(lenient: Comparison) -> bool:
    """Whether there are plain differences, and they or some kind of them lie together."""
    differs, valid = lenient.valid & ~lenient.agrees, lenient.valid
    if not differs.any():
        return False
    if _lie_together(differs, valid, _FEW_PATCHES):
        return True
    # A small letter differs plainly in few pixels, and faintly in those beside them.
    faintly = valid & (np.abs(lenient.scene - lenient.reference) > lenient.tolerance / 3)
    if _lie_together(faintly, valid, 2 * _FEW_PATCHES):
        return True
    for extreme in (lenient.reference[valid].min(), lenient.reference[valid].max()):
        is_extreme = np.abs(lenient.scene - extreme) <= lenient.tolerance / 2
        if _lie_together(differs & is_extreme, valid, 2 * _FEW_PATCHES):
            return True
    correlation, significance = _Agreement(lenient).clustering()
    return correlation > _FAINT_PATCHES and significance > _LIKELY


def _grade(strict: Comparison, lenient: Comparison) -> Verdict:
    if not strict.agrees.any():
        return "unconfirmed"
    agreement = _Agreement(strict)
    if agreement.significance < _SURE or _fits_better_nearby(strict):
        return "unconfirmed"
    correlation, significance = agreement.clustering()
    # Only faint noise is correlated, as JPEG's is; what leaves few pixels alike must be white.
    limit = min(_FAINT_PATCHES + 0.6 * strict.grain * agreement.survival, _NOISE_LIKE)
    if not (correlation > limit and significance > _LIKELY) and not _has_plain_patches(lenient):
        return "found"
    return "partial" if agreement.survival >= _WELL_ABOVE_CHANCE else "unconfirmed"


def match_of(likeness: Likeness) -> float:
    """The share of the reference that agrees."""
    return int(np.count_nonzero(likeness.strict.agrees)) / max(likeness.pixels, 1)


def _is_copy(likeness: Likeness) -> bool:
    strict, lenient = likeness.strict, likeness.lenient
    if match_of(likeness) < 1 or (lenient.agrees != lenient.valid).any():
        return False
    # Where one level agrees with the whole reference, so does any blank patch of that level.
    has_levels = np.ptp(strict.reference[strict.valid]) > 2 * strict.tolerance
    return bool(has_levels or (lenient.scene == lenient.reference)[lenient.valid].all())


def confirm(likeness: Likeness) -> Verdict:
    """The verdict on a detection. Glare in either image is held against neither."""
    strict, lenient = likeness.strict, likeness.lenient
    if _is_copy(likeness):
        return "found"
    verdict = _grade(strict, lenient)
    if verdict != "found" and strict.valid.any() and not (seen := likeness.unsaturated()).all():
        without_glare = _grade(strict.within(seen), lenient.within(seen))
        return max(verdict, without_glare, key=get_args(Verdict).index)
    return verdict
