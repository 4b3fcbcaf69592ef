"""Grey values to levels, on one scale for scene and reference."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self
from weakref import WeakKeyDictionary

import numpy as np
from pydantic import Field, ValidationInfo, model_validator

from jtc_sim.correlation.directions import direction_codes
from jtc_sim.robust import Estimator, location_and_scale, robust_limits
from jtc_sim.robust.medians import draw_sample
from jtc_sim.robust.saturation import glare_value
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array, Picture
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import AnyCase, Model, or_word
from jtc_sim.schema.quantities import Number, Positive, Whole

Range = tuple[float, float]
_Count = Annotated[Whole, Field(ge=2, le=limits.SLICES)]
_Limits = tuple[Number, Number]

_WIDENING = 0.3  # of the reference's span: brighter and darker pixels get levels of their own
_FRAME_SAMPLES = 3**11
_RANGES: WeakKeyDictionary[Picture, Range] = WeakKeyDictionary()  # a study reuses its references


def quantise(values: Array, count: int, limits: Range) -> Array:
    """floor(Q·(v − lo)/(hi − lo)), clipped to 0 … Q − 1."""
    if values.dtype in (np.uint8, np.uint16) and values.size > np.iinfo(values.dtype).max:
        table = quantise(np.arange(np.iinfo(values.dtype).max + 1), count, limits)
        return np.asarray(table.take(values))
    low, high = limits
    levels = np.floor(count * (values.astype(float) - low) / (high - low))
    return np.asarray(np.clip(levels, 0, count - 1), np.uint8 if count <= 256 else np.uint16)


@dataclass(frozen=True)
class LevelImages:
    """Scene and reference in levels 0 … count − 1, or, with no count, in their own values.

    `grey` is the scene and the reference as they were before.
    """

    scene: Picture
    reference: Picture
    grey: tuple[Picture, Picture]
    count: int | None = None
    scene_range: Range | None = None
    reference_range: Range | None = None
    are_directions: bool = False

    def scene_levels_of(self, values: Array) -> Array:
        if self.count is None or self.scene_range is None:
            return values
        return quantise(values, self.count, self.scene_range)


def _reference_range(reference: Picture) -> Range:
    """The reference's own span, so that glare in the scene cannot move the levels."""
    from scipy import ndimage  # slow to import

    reference = reference.restricted(reference.values < glare_value(reference.samples()))
    pixels = reference.samples()
    filled = np.where(reference.mask, reference.values, np.median(pixels)).astype(float)
    smooth = ndimage.median_filter(filled, 3, mode="nearest")[reference.mask]
    spanned = smooth if smooth.max() > smooth.min() else pixels
    low, high = float(spanned.min()), float(spanned.max())
    margin = _WIDENING * (high - low) or max(0.5, 1e-6 * abs(low))
    return low - margin, high + margin


def _few_values(count: int, *pictures: Picture) -> bool:
    def distinct(stride: int) -> int:
        return len(np.unique(np.concatenate([np.unique(p.samples()[::stride]) for p in pictures])))

    def span() -> float:
        """Of whole numbers. It bounds their count, and is much quicker to find."""
        if any(picture.values.dtype.kind == "f" for picture in pictures):
            return np.inf
        ends = [int(end(picture.values)) for picture in pictures for end in (np.min, np.max)]
        return max(ends) - min(ends) + 1

    return distinct(97) <= count and (span() <= count or distinct(1) <= count)


class Levels(Model):
    """level = floor(count·(v − low)/(high − low)), clipped.

    Write a count, `exact`, `direction`, or keys.
    """

    shorthand = "count"

    of: Annotated[Literal["grey", "direction"], AnyCase] = "grey"
    """What is sliced: the grey value, or its gradient's direction, which lighting leaves alone."""
    count: Annotated[_Count | Literal["exact"], or_word(_Count, "exact")] = 8
    """The number of levels, or `exact` to compare the values themselves."""
    range: Annotated[
        _Limits | Literal["auto", "robust", "per-frame"],
        or_word(_Limits, "auto", "robust", "per-frame"),
    ] = "auto"
    """[low, high]; `auto`, from the reference; `robust`, from the scene; or `per-frame`."""
    alpha: Positive = 5.0
    """`robust` and `per-frame` span the median ± alpha·σ̂."""
    estimator: Annotated[Estimator, AnyCase] = "exact"
    """The median behind `robust` and `per-frame`."""

    @classmethod
    def expand(cls, written: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        if str(written.get("count")).strip().lower() in ("direction", "directions"):
            return {"of": "direction"} | {k: v for k, v in written.items() if k != "count"}
        return written

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if self.of == "direction" and (self.count == "exact" or self.range != "auto"):
            raise ValueError("directions take a count of levels, and no range")
        if isinstance(self.range, tuple) and not 1e-30 < self.range[1] - self.range[0] < 1e30:
            raise ValueError("range must rise: [low, high]")
        if self.count == "exact" and self.range != "auto":
            raise ValueError("exact levels have no range; give a count, or leave the range out")
        return self

    def _frame_range(self, frame: Picture) -> Range:
        sample = draw_sample(frame.samples(), _FRAME_SAMPLES, rng=0)
        centre, sigma = location_and_scale(sample, estimator=self.estimator)
        if sigma > 0:
            sample = sample[np.abs(sample - centre) <= 4 * sigma]
            centre, sigma = location_and_scale(sample, estimator=self.estimator)
        half_span = self.alpha * (sigma or sample.std()) or max(0.5, 1e-6 * abs(centre))
        return float(centre - half_span), float(centre + half_span)

    def _directions(self, scene: Picture, reference: Picture) -> LevelImages:
        count = int(self.count)
        codes = direction_codes(reference, count, keep_border=False)
        if not codes.mask.any():
            raise InputError(
                "the reference has no gradient 2 or more pixels inside its edge and its "
                "mask. Use a larger reference, or grey levels.",
                key="levels",
            )
        seen = direction_codes(scene, count, keep_border=True)
        return LevelImages(seen, codes, (scene, reference), count, are_directions=True)

    def apply(
        self, scene: Picture, reference: Picture, reference_frame: Picture | None = None
    ) -> LevelImages:
        """`reference_frame` is the whole image that the reference was cut from."""
        if self.of == "direction":
            return self._directions(scene, reference)
        if self.count == "exact" or (
            self.range == "auto" and _few_values(self.count, reference, scene)
        ):
            return LevelImages(scene, reference, (scene, reference))
        if self.range == "per-frame":
            ranges = self._frame_range(scene), self._frame_range(reference_frame or reference)
        else:
            shared: Any = self.range
            if self.range == "auto":
                shared = _RANGES.get(reference) or _RANGES.setdefault(
                    reference, _reference_range(reference)
                )
            elif self.range == "robust":
                shared = robust_limits(scene.samples(), alpha=self.alpha, estimator=self.estimator)
            ranges = shared, shared
        return LevelImages(
            Picture(quantise(scene.values, self.count, ranges[0]), scene.valid),
            Picture(quantise(reference.values, self.count, ranges[1]), reference.valid),
            (scene, reference),
            self.count,
            *ranges,
        )
