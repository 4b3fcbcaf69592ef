"""What a method makes of two level images: slice pairs, and the definition that they must equal."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, ClassVar

import numpy as np

from jtc_sim.correlation.levels import LevelImages
from jtc_sim.correlation.likeness import Likeness, in_levels, without_gain
from jtc_sim.correlation.neighbours import DIRECTIONS, STEP, beside
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array, Channel, Picture, Shape, SlicePair, Slices
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import Model

POSITIVE, NEGATIVE = Channel(), Channel("negative", -1)
_FIRST_LOOK = 250_000  # pixels


@dataclass(frozen=True)
class Scale:
    """What is known of a method's scores before any is measured."""

    perfect: float | None = None
    """The score of an exact copy, if nothing else can reach it."""
    rival: float | None = None
    """The most that a blank patch scores, or the reference itself a few pixels out of place."""
    unit: float | None = None
    """For a score that counts matches, what one typically adds."""
    pixel: float = 0.0
    """For any other score, what one pair of bright pixels in binary slices adds, if known."""
    is_grey: bool = False
    """Whether grey images are correlated, whose edges outshine their detail behind a filter."""


@dataclass(frozen=True)
class Scoring:
    slices: Slices
    definition: Callable[[int, int], float]
    """The score of one placement, worked out with no slices and no transform."""
    scale: Scale = field(default_factory=Scale)
    whole_numbers: bool = False
    warnings: tuple[str, ...] = ()
    details: dict[str, Any] = field(default_factory=dict)
    most_matches: float | None = None
    """The reference's bright pixels in all slices, if each pair holds 0 and 1 and counts once."""


@dataclass(frozen=True)
class Hints:
    """What the experiment can tell a method besides the images."""

    locate: Callable[[Scoring], Shape]
    """The best placement of another scoring, found on the same bench."""
    probability: float | None = None
    noise_table: tuple[Array, Array] | None = None
    """The substitutive noise's values and their probabilities, before quantising."""


class _Method(Model):
    is_optical: ClassVar[bool]
    uses_levels: ClassVar[bool] = True
    ignores_gain: ClassVar[bool] = False
    """Whether a change of gain scales all scores alike."""

    @property
    def takes_directions(self) -> bool:
        return False

    @property
    def favours_bright(self) -> bool:
        """Whether a brighter patch scores at least as much as the target."""
        return False

    def likeness(self, images: LevelImages, row: int, col: int) -> Likeness:
        """The two images at one placement, compared in this method's terms."""
        return (without_gain if self.ignores_gain else in_levels)(images, row, col)

    def scoring(self, images: LevelImages, hints: Hints) -> Scoring:
        """What the bench is to show."""
        raise InputError(
            "this is a digital baseline with no optical pass. Choose another method.", key="method"
        )

    def baseline(self, images: LevelImages) -> tuple[Array, Scale]:
        """The scores of a method with no optical pass."""
        raise NotImplementedError


class Optical(_Method):
    """A method that the bench computes. It supplies `scoring`."""

    is_optical = True


class Baseline(_Method):
    """A method with no optical pass. It supplies `baseline`."""

    is_optical = False
    ignores_gain = True


def pixelwise(
    images: LevelImages, weight: Callable[[Array, Array], Array]
) -> Callable[[int, int], float]:
    """The definition Σ weight(g, f) over the valid pixels of a placement."""

    def score(row: int, col: int) -> float:
        patch = images.scene.region(row, col, images.reference.shape)
        valid = patch.mask & images.reference.mask
        g, f = patch.values[valid].astype(float), images.reference.values[valid].astype(float)
        return float(np.sum(weight(g, f)))

    return score


def rival_share(reference: Picture, similarity: Callable[[Array, Array], float]) -> float:
    """`Scale.rival` as a share of a perfect score, by a `similarity` that is 1 for equal pixels."""
    pixels = reference.samples().astype(float)
    values, counts = np.unique(pixels, return_counts=True)
    blanks = {values[counts.argmax()], values[np.searchsorted(counts.cumsum(), len(pixels) / 2)]}
    shares = [similarity(np.full(len(pixels), blank), pixels) for blank in blanks]
    for down, across in DIRECTIONS:
        both = np.logical_and(*beside(reference.mask, reference.mask, STEP * down, STEP * across))
        g, f = beside(reference.values, reference.values, STEP * down, STEP * across)
        shares.append(similarity(g[both].astype(float), f[both].astype(float)) if both.any() else 1)
    return max(shares)


def counting(images: LevelImages, weight: Callable[[Array, Array], Array]) -> Scale:
    """For a score that adds `weight` for each pixel that matches."""
    pixels = images.reference.samples().astype(float)
    each = weight(pixels, pixels).astype(float)
    rival = rival_share(images.reference, lambda g, f: weight(g, f).sum() / weight(f, f).sum())
    perfect = float(each.sum())
    return Scale(perfect, rival * perfect, float(each @ each) / perfect)


def reference_levels(images: LevelImages, orders: int = 1) -> Array:
    """The levels that the reference holds. A slice that is empty in it would add nothing."""
    pixels = images.reference.samples()
    # A first part is often enough to refuse a large reference, without sorting all of it.
    levels = np.unique(pixels[:_FIRST_LOOK])
    if pixels.size > _FIRST_LOOK and len(levels) * orders <= limits.SLICES:
        levels = np.unique(pixels)
    if len(levels) * orders > limits.SLICES:
        each = f", each with {orders} harmonic orders" if orders > 1 else ""
        raise InputError(
            f"the reference has {len(levels):,} or more distinct values{each}, past the "
            f"limit of {limits.SLICES} slices. Quantise it with, say, levels: 16.",
            key="levels",
        )
    return levels


def has_whole_values(images: LevelImages) -> bool:
    return all(picture.values.dtype.kind in "iu" for picture in (images.scene, images.reference))


def binary_pair(
    images: LevelImages, scene: Array, reference: Array, label: str, weight: float = 1.0
) -> SlicePair:
    return SlicePair(
        images.scene.darkened(scene), images.reference.darkened(reference), weight, label=label
    )


def _parts(image: Array) -> Iterator[tuple[int, Array, float]]:
    """Sign, amplitudes in 0 … 1 and scale of an image's positive and negative parts."""
    low, high = float(image.min()), float(image.max())
    if high > 0 or low == 0:
        yield 1, np.maximum(image, 0) / (high or 1), high or 1
    if low < 0:
        yield -1, np.minimum(image, 0) / low, -low


def signed_pairs(
    images: LevelImages, scene: Array, reference: Array, label: str
) -> Iterator[SlicePair]:
    """Light is never negative: products of either sign go to channels of their own."""
    for scene_sign, scene_part, scene_scale in _parts(images.scene.darkened(scene)):
        for sign, part, scale in _parts(images.reference.darkened(reference)):
            if part.any():
                channel = POSITIVE if sign == scene_sign else NEGATIVE
                yield SlicePair(scene_part, part, scene_scale * scale, channel, label)


def matching(images: LevelImages, weights: Array | None = None) -> Scoring:
    """Σ δ(g − f)·G(f), with G given for each of the reference's levels; 1 if left out."""
    levels = reference_levels(images)
    gains = np.ones(len(levels)) if weights is None else weights

    def pairs() -> Iterator[SlicePair]:
        g, f = images.scene.values, images.reference.values
        for level, gain in zip(levels, gains, strict=True):
            yield binary_pair(images, g == level, f == level, f"level {level:g}", float(gain))

    def weight(g: Array, f: Array) -> Array:
        same = np.asarray(g == f)
        return same if weights is None else same * weights[np.searchsorted(levels, f)]

    scale = counting(images, weight)
    most = scale.perfect if weights is None else None
    return Scoring(
        Slices(pairs), pixelwise(images, weight), scale, weights is None, most_matches=most
    )
