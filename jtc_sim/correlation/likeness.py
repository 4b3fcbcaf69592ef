"""The reference and the scene under it, side by side on one scale, in each method's own terms."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from jtc_sim.correlation import directions
from jtc_sim.correlation.levels import LevelImages
from jtc_sim.robust.saturation import glare_value
from jtc_sim.schema.arrays import Array, Picture

# Shares of the reference's span of grey values.
_NEAR = 1 / 16  # as strict as sharing one of the default levels
_FAR = 0.3
_REFITS = 3
_ROTATION_PIXELS = 1500


@dataclass(frozen=True)
class Comparison:
    """Pixels agree where |scene − reference| ≤ tolerance. Only the `valid` ones count.

    Noise is independent between pixels `grain` apart.
    """

    scene: Array
    reference: Array
    valid: Array
    tolerance: float
    grain: int = 1

    @cached_property
    def agrees(self) -> Array:
        return np.asarray((np.abs(self.scene - self.reference) <= self.tolerance) & self.valid)

    def within(self, keep: Array) -> "Comparison":
        return replace(self, valid=self.valid & keep)


@dataclass(frozen=True)
class Likeness:
    """`strict` is the method's own test of a pixel. What fails `lenient` is plainly different.

    `pixels` is the reference's size, of which a masked scene may hide some.
    """

    strict: Comparison
    lenient: Comparison
    pixels: int
    grey: tuple[Picture, Picture]

    def unsaturated(self) -> Array:
        scene, reference = (
            picture.values < glare_value(picture.samples()) for picture in self.grey
        )
        return np.asarray(scene & reference)


def _grey_at(images: LevelImages, row: int, col: int) -> tuple[Picture, Picture]:
    scene, reference = images.grey
    return scene.region(row, col, reference.shape), reference


def _span(pixels: Array) -> float:
    """Of the grey values, without glare or a few hot pixels."""
    ordered = np.sort(pixels[pixels < glare_value(pixels)].astype(float))  # bytes sort slowly
    spared = len(ordered) // 200
    return float(ordered[-1 - spared] - ordered[spared] or ordered[-1] - ordered[0])


def _on_reference_scale(images: LevelImages, values: Array) -> Array:
    values = values.astype(float)
    if images.scene_range is None or images.reference_range is None:
        return values
    (low, high), (to_low, to_high) = images.scene_range, images.reference_range
    return (
        values
        if (low, high) == (to_low, to_high)
        else (to_low + (values - low) * ((to_high - to_low) / (high - low)))
    )


def in_levels(
    images: LevelImages,
    row: int,
    col: int,
    tolerance: float | None = 0.0,
    expected: Array | None = None,
) -> Likeness:
    """Levels agree within `tolerance`; with None, exact values need only be near each other.

    `expected` is the scene level that agrees with each reference level, if not the level itself.
    """
    if images.are_directions:
        return _in_directions(images, row, col)
    grey = patch, reference = _grey_at(images, row, col)
    valid, span = patch.mask & reference.mask, _span(reference.samples())
    if tolerance is None:
        tolerance = _NEAR * span if images.count is None else 0.0
    g = images.scene.region(row, col, reference.shape).values.astype(float)
    f = images.reference.values.astype(float)
    if expected is None:
        level_width = 1.0
        if images.count and images.reference_range:
            level_width = float(np.ptp(images.reference_range)) / images.count
        lenient = Comparison(
            _on_reference_scale(images, patch.values),
            reference.values.astype(float),
            valid,
            _FAR * span + tolerance * level_width,
        )
    else:
        f = expected[images.reference.darkened(f).astype(int)]
        lenient = Comparison(g, f, valid, tolerance + _FAR * float(np.ptp(f[reference.mask])))
    return Likeness(Comparison(g, f, valid, tolerance), lenient, int(reference.mask.sum()), grey)


def _fitted(patch: Picture, reference: Picture, *terms: Array) -> Array:
    """Gain, offset and weights for which most pixels lie near g = gain·f + offset + Σ weight·term.

    The gain is above 0: a negative is not the target.
    """
    valid = patch.mask & reference.mask
    g = patch.values[valid].astype(float)
    columns = np.column_stack(
        [reference.values[valid], np.ones(len(g)), *(t[valid] for t in terms)]
    )
    near = _NEAR * _span(reference.samples())

    def close(fit: Array, tolerance: float) -> Array:
        return np.asarray(np.abs(g - columns @ fit) <= fit[0] * tolerance)

    fits, kept = [np.eye(columns.shape[1])[0]], np.ones(len(g), bool)
    for refit in range(_REFITS + 1):
        fit = np.linalg.lstsq(columns[kept], g[kept])[0]
        if not fit[0] * near > 1e-9 * np.abs(g).max(initial=0):
            break
        fits.append(fit)
        kept = close(fit, near * 2 ** (_REFITS - refit))
    return np.asarray(max(fits, key=lambda fit: np.count_nonzero(close(fit, near))))


def gain_and_offset(images: LevelImages, row: int, col: int) -> tuple[float, float]:
    gain, offset = _fitted(*_grey_at(images, row, col)).tolist()
    return gain, offset


def without_gain(images: LevelImages, row: int, col: int, *terms: Array) -> Likeness:
    """Grey values agree if they are near each other once the gain and offset are removed."""
    grey = patch, reference = _grey_at(images, row, col)
    gain, offset, *weights = _fitted(patch, reference, *terms)
    lighting = offset + sum(weight * term for weight, term in zip(weights, terms, strict=True))
    span = _span(reference.samples())
    strict = Comparison(
        (patch.values.astype(float) - lighting) / gain,
        reference.values.astype(float),
        patch.mask & reference.mask,
        _NEAR * span,
    )
    return Likeness(strict, replace(strict, tolerance=_FAR * span), int(reference.mask.sum()), grey)


def _in_directions(images: LevelImages, row: int, col: int) -> Likeness:
    """Codes say nothing of the reference's flat parts, so plain differences are sought in grey."""
    reference = images.reference
    codes = images.scene.region(row, col, reference.shape)
    in_grey = without_gain(images, row, col, *np.indices(reference.shape))  # light may fall off
    strict = Comparison(
        np.where(codes.mask, codes.values, -1.0),
        reference.values.astype(float),
        reference.mask & directions.interior(in_grey.grey[0], keep_border=True),
        0.0,
        directions.REACH + 1,
    )
    return replace(in_grey, strict=strict, pixels=int(reference.mask.sum()))


def _turned(picture: Picture, y: Array, x: Array, angle: Array | float, order: int) -> Picture:
    """The picture's values at (y, x) from its centre, once it is turned by `angle`."""
    from scipy import ndimage

    down, across = (np.array(picture.shape) - 1) / 2
    cos, sin = np.cos(angle), np.sin(angle)
    places = np.array([down + cos * y - sin * x, across + sin * y + cos * x])
    values = ndimage.map_coordinates(picture.values, places, float, order, mode="nearest")
    if picture.valid is None:
        return Picture(values)
    cover = ndimage.map_coordinates(picture.valid, places, float, order, mode="nearest")
    return Picture(values, cover > 0.999)


def at_best_rotation(images: LevelImages, row: int, col: int) -> Likeness:
    """Grey values, on the largest disc that fits, with the reference turned to agree most."""
    patch, reference = _grey_at(images, row, col)
    scene, span = _on_reference_scale(images, patch.values), _span(reference.samples())
    y, x = np.indices(reference.shape) - (np.array(reference.shape)[:, None, None] - 1) / 2
    radius = min(reference.shape) / 2
    disc = np.hypot(y, x) <= radius
    some = np.flatnonzero(disc & patch.mask)[:: 1 + int(disc.sum()) // _ROTATION_PIXELS]

    def best_of(angles: Array) -> float:
        turned = _turned(reference, y.flat[some], x.flat[some], angles[:, None], order=1)
        gaps = np.minimum(np.abs(turned.values - scene.flat[some]), 2 * _NEAR * span)
        return float(angles[np.argmax(turned.darkened(2 * _NEAR * span - gaps).sum(axis=1))])

    angles, step = np.linspace(0, 2 * np.pi, 4 * int(np.ceil(radius)), endpoint=False, retstep=True)
    angle = best_of(best_of(angles) + step * np.linspace(-1, 1, 17))
    turned = _turned(reference, y, x, angle, order=1).restricted(disc)
    strict = Comparison(scene, turned.values, turned.mask & patch.mask, _NEAR * span)
    pixels = int(turned.mask.sum())
    return Likeness(strict, replace(strict, tolerance=_FAR * span), pixels, (patch, turned))
