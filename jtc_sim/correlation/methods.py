"""Correlation methods. g is the scene, f the reference, eᵢ the binary slice of level i."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import field_validator

from jtc_sim.correlation.baselines import Normalised, PhaseOnly
from jtc_sim.correlation.harmonics import RotationTolerant
from jtc_sim.correlation.levels import LevelImages
from jtc_sim.correlation.likelihood import Likelihood
from jtc_sim.correlation.likeness import Likeness, in_levels, without_gain
from jtc_sim.correlation.scoring import (
    Hints,
    Optical,
    Scale,
    Scoring,
    binary_pair,
    counting,
    has_whole_values,
    matching,
    pixelwise,
    reference_levels,
    rival_share,
    signed_pairs,
)
from jtc_sim.schema.arrays import Array, Channel, SlicePair, Slices
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import by_word, one_of, or_word
from jtc_sim.schema.quantities import NonNegative
from jtc_sim.storage.tables import Rows, Table


class Song(Optical):
    """The number of pixels with g = f: Σᵢ eᵢ[g] ⊗ eᵢ[f] (SONG paper, Eq. 7)."""

    name: Literal["song"] = "song"

    @property
    def takes_directions(self) -> bool:
        return True

    def scoring(self, images: LevelImages, hints: Hints) -> Scoring:
        return matching(images)


class Morphological(Optical):
    """Σ min(g, f), as the sum over thresholds t of (g ≥ t) ⊗ (f ≥ t)."""

    name: Literal["morphological"] = "morphological"
    normalise: bool = False
    """Divide by ½·Σ(g + f), so that a brighter patch no longer scores as much as the target."""

    @property
    def favours_bright(self) -> bool:
        return not self.normalise

    def likeness(self, images: LevelImages, row: int, col: int) -> Likeness:
        return in_levels(images, row, col, tolerance=None)

    def scoring(self, images: LevelImages, hints: Hints) -> Scoring:
        g, f = images.scene.values, images.reference.values
        if min(images.scene.samples().min(), images.reference.samples().min()) < 0:
            raise InputError(
                "morphological correlation needs values of 0 or more. Quantise with "
                "levels: {count: 8, range: [low, high]}, or add an offset to both images.",
                key="method",
            )
        levels = reference_levels(images)

        def thresholds() -> Iterator[SlicePair]:
            for level in range(1, int(levels[-1]) + 1):
                yield binary_pair(images, g >= level, f >= level, f"level ≥ {level}")

        def steps() -> Iterator[SlicePair]:
            below = 0.0
            for value in levels[levels > 0]:
                step = float(value) - below
                layer = np.clip((g - np.float64(below)) / step, 0, 1)
                yield binary_pair(images, layer, f >= value, f"value ≥ {value:g}", step)
                below = float(value)

        slices = Slices(steps if images.count is None else thresholds)
        most = None if images.count is None else float(images.reference.samples().sum(dtype=float))
        definition = pixelwise(images, np.minimum)
        overlap = Scoring(slices, definition, Scale(), has_whole_values(images), most_matches=most)
        return _normalised(images, overlap) if self.normalise else overlap


def _normalised(images: LevelImages, overlap: Scoring) -> Scoring:
    """The local Σg is one more channel: the scene's layers against the reference's support."""
    scene, support = images.scene.darkened(images.scene.values), images.reference.mask
    half_total, top = float(images.reference.samples().sum(dtype=float)) / 2, float(scene.max())
    if half_total == 0:
        return overlap  # which has no slices, and is refused for that
    channel = Channel("scene under the reference", divisor_offset=half_total)

    def pairs() -> Iterator[SlicePair]:
        yield from overlap.slices
        if images.count is None and top > 0:
            yield SlicePair(scene / top, support, top / 2, channel, "grey values, support")
        for level in range(1, int(top) + 1) if images.count else ():
            yield SlicePair(scene >= level, support, 0.5, channel, f"support ≥ {level}")

    scene_total = pixelwise(images, lambda g, f: g)

    def definition(row: int, col: int) -> float:
        return overlap.definition(row, col) / (scene_total(row, col) / 2 + half_total)

    rival = rival_share(
        images.reference, lambda g, f: 2 * np.minimum(g, f).sum() / (np.sum(g + f) or 1)
    )
    one_level = None if images.count is None else 1 / (4 * half_total)
    return Scoring(Slices(pairs), definition, Scale(1.0, rival, one_level))


class Linear(Optical):
    """Σ g·f (SONG paper, Eq. 4), from one grey pair."""

    name: Literal["linear"] = "linear"
    ignores_gain = True

    @property
    def favours_bright(self) -> bool:
        return True

    def scoring(self, images: LevelImages, hints: Hints) -> Scoring:
        g, f = images.scene.values, images.reference.values
        slices = Slices(lambda: signed_pairs(images, g, f, "grey values"))
        return Scoring(slices, pixelwise(images, np.multiply), Scale(), has_whole_values(images))


def _best_pairs(matrix: Array) -> tuple[float, Array]:
    """The scene levels that a matrix takes to agree with each reference level: width and middle.

    They are those that score most in both their row and their column, or else the level itself.
    """
    best = (matrix == matrix.max(axis=0)) & (matrix == matrix.max(axis=1, keepdims=True))
    best &= np.ptp(matrix, axis=0) > 0
    best |= np.diag(~best.any(axis=0))
    first, last = best.argmax(axis=0), len(best) - 1 - best[::-1].argmax(axis=0)
    return float(np.median(last - first)) / 2, (first + last) / 2


_NAMED = ("song", "morphological", "linear", "band")


class Weighted(Optical):
    """Σ W[g, f] for any matrix W (SONG paper, Eq. 5), as Σⱼ W[g, j] ⊗ eⱼ[f]."""

    name: Literal["weighted"] = "weighted"
    matrix: Annotated[
        Table | Literal["song", "morphological", "linear", "band"], or_word(Table, *_NAMED)
    ] = "band"
    """A name, a CSV file or rows: the row is the scene's level, the column the reference's."""
    tolerance: NonNegative = 1
    """`band` counts the pixels with |g − f| ≤ tolerance."""

    @field_validator("matrix")
    @classmethod
    def _is_square(cls, matrix: Rows | str) -> Rows | str:
        if not isinstance(matrix, str) and len(matrix) != len(matrix[0]):
            raise ValueError(
                f"has {len(matrix)} rows and {len(matrix[0])} columns. It must be square, one row "
                "and one column for each level, with no row or column of level numbers"
            )
        return matrix

    @property
    def favours_bright(self) -> bool:
        return self.matrix in ("morphological", "linear")

    @property
    def takes_directions(self) -> bool:
        return not self.favours_bright

    def likeness(self, images: LevelImages, row: int, col: int) -> Likeness:
        if self.matrix == "linear":
            return without_gain(images, row, col)
        if isinstance(self.matrix, str):
            tolerance = {"band": self.tolerance, "song": 0.0}.get(self.matrix)
            return in_levels(images, row, col, tolerance)
        return in_levels(images, row, col, *_best_pairs(np.array(self.matrix)))

    def _weight(self, images: LevelImages) -> Callable[[Array, Array], Array]:
        if self.matrix == "band" and images.are_directions:
            count = images.count or 0
            return lambda g, f: np.minimum((g - f) % count, (f - g) % count) <= self.tolerance
        if self.matrix == "band":
            return lambda g, f: np.abs(g - f) <= self.tolerance
        if isinstance(self.matrix, str):
            return {"song": np.equal, "morphological": np.minimum, "linear": np.multiply}[
                self.matrix
            ]
        matrix, size = np.array(self.matrix), len(self.matrix)
        pictures = images.scene, images.reference
        if images.count not in (None, size) or not all(
            np.isin(picture.samples(), np.arange(size)).all() for picture in pictures
        ):
            raise InputError(
                f"is {size} × {size}, so the images need levels 0 to {size - 1}. "
                f"Set levels: {{count: {size}, range: [low, high]}}.",
                key="method.matrix",
            )
        # Masked pixels may hold any value.
        return lambda g, f: matrix[np.clip(g, 0, size - 1).astype(int), np.asarray(f, int)]

    def scoring(self, images: LevelImages, hints: Hints) -> Scoring:
        weight, levels = self._weight(images), reference_levels(images)

        def pairs() -> Iterator[SlicePair]:
            scene = images.scene.values.astype(float)
            for level in levels:
                column, reference = weight(scene, level), images.reference.values == level
                yield from signed_pairs(images, column, reference, f"level {level:g}")

        counts = self.matrix in ("song", "band")
        scale = counting(images, weight) if counts else Scale()
        warnings: tuple[str, ...] = ()
        gaps = np.diff(levels.astype(float))
        if (
            self.matrix == "band"
            and images.count is None
            and (gaps > self.tolerance).all()
            and gaps.size
        ):
            warnings = (
                "The images are compared by value, "
                f"and the reference's values are {gaps.min():g} or more "
                f"apart, so a tolerance of {self.tolerance:g} reaches no other level. Raise it, "
                "or give levels a range.",
            )
        definition, most = pixelwise(images, weight), scale.perfect
        return Scoring(Slices(pairs), definition, scale, counts, warnings, most_matches=most)


_Any = (
    Song
    | Morphological
    | Linear
    | Likelihood
    | Weighted
    | RotationTolerant
    | PhaseOnly
    | Normalised
)
METHODS = by_word("name", _Any)
Method = Annotated[_Any, one_of("name", _Any)]
