"""Correlation methods. g is the scene, f the reference, eᵢ the binary slice of level i."""

from collections.abc import Callable, Iterator
from typing import Annotated, Literal

import numpy as np
from pydantic import field_validator

from jtc_sim.correlation.harmonics import RotationTolerant
from jtc_sim.correlation.levels import LevelImages
from jtc_sim.correlation.likelihood import Likelihood
from jtc_sim.correlation.scoring import (
    Counting,
    Knowledge,
    Scoring,
    binary_pair,
    has_whole_values,
    matching,
    pixelwise,
    reference_levels,
    signed_pairs,
)
from jtc_sim.schema.arrays import Array, SlicePair, Slices
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import Model, one_of, or_word
from jtc_sim.schema.quantities import NonNegative
from jtc_sim.schema.tables import Rows, Table


class Song(Model):
    """The number of pixels with g = f: Σᵢ eᵢ[g] ⊗ eᵢ[f] (SONG paper, Eq. 7)."""

    name: Literal["song"] = "song"

    def scoring(self, images: LevelImages, knowledge: Knowledge) -> Scoring:
        return matching(images)


class Morphological(Model):
    """Σ min(g, f), as the sum over thresholds t of (g ≥ t) ⊗ (f ≥ t)."""

    name: Literal["morphological"] = "morphological"

    def scoring(self, images: LevelImages, knowledge: Knowledge) -> Scoring:
        g, f = images.scene.values, images.reference.values
        if min(images.scene.samples().min(), images.reference.samples().min()) < 0:
            raise InputError(
                "method: morphological correlation needs values of 0 or more. Quantise with "
                "levels: {count: 8, range: [low, high]}, or add an offset to both images."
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
        return Scoring(slices, pixelwise(images, np.minimum), None, has_whole_values(images))


class Linear(Model):
    """Σ g·f (SONG paper, Eq. 4), from one grey pair."""

    name: Literal["linear"] = "linear"

    def scoring(self, images: LevelImages, knowledge: Knowledge) -> Scoring:
        g, f = images.scene.values, images.reference.values
        slices = Slices(lambda: signed_pairs(images, g, f, "grey values"))
        return Scoring(slices, pixelwise(images, np.multiply), None, has_whole_values(images))


_NAMED = ("song", "morphological", "linear", "band")


class Weighted(Model):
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

    def _weight(self, images: LevelImages) -> Callable[[Array, Array], Array]:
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
                f"method.matrix: is {size} × {size}, so the images need levels 0 to {size - 1}. "
                f"Set levels: {{count: {size}, range: [low, high]}}."
            )
        # Masked pixels may hold any value.
        return lambda g, f: matrix[np.clip(g, 0, size - 1).astype(int), np.asarray(f, int)]

    def scoring(self, images: LevelImages, knowledge: Knowledge) -> Scoring:
        weight, levels = self._weight(images), reference_levels(images)

        def pairs() -> Iterator[SlicePair]:
            scene = images.scene.values.astype(float)
            for level in levels:
                column, reference = weight(scene, level), images.reference.values == level
                yield from signed_pairs(images, column, reference, f"level {level:g}")

        counts = self.matrix in ("song", "band")
        counting = Counting(1.0, images.reference.samples().size) if counts else None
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
        return Scoring(Slices(pairs), pixelwise(images, weight), counting, counts, warnings)


class PhaseOnly(Model):
    """|IFT(G·F*/|F|)|, the phase-only matched filter: a digital baseline with no optical pass."""

    name: Literal["phase-only"] = "phase-only"


Method = Annotated[
    Song | Morphological | Linear | Likelihood | Weighted | RotationTolerant | PhaseOnly,
    one_of("name", Song, Morphological, Linear, Likelihood, Weighted, RotationTolerant, PhaseOnly),
]
