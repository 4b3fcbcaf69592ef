"""The median of medians and the robust scale built on it (Palm, §2)."""

import functools
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from jtc_sim.schema.arrays import Array, nan_filled
from jtc_sim.schema.errors import InputError

Estimator = Literal["median-of-medians", "exact"]
Lengths = Literal["extend", "truncate"]
Seed = np.random.Generator | int

MAD_TO_SIGMA = 1.4826
SAMPLE_SIZE = 3**8


def _require_choice(name: str, value: str, choices: Any) -> None:
    if value not in get_args(choices):
        raise InputError(f"{name} must be one of {', '.join(get_args(choices))}, not {value!r}.")


def _power_of_three(values: Array, length: Lengths, rng: Seed) -> Array:
    """Cut or fill the last axis to a power of three."""
    count, power = values.shape[-1], 1
    while power * 3 <= count:
        power *= 3
    if power == count or length == "truncate":
        return values[..., :power]
    # Repeats beside their originals would outvote a triple, so everything is shuffled.
    generator = np.random.default_rng(rng)
    order = np.resize(generator.permutation(count), 3 * power)
    return values[..., generator.permutation(order)]


def _reduce_triples(values: Array) -> Array:
    while values.shape[-1] > 1:
        a, b, c = values[..., 0::3], values[..., 1::3], values[..., 2::3]
        upper = np.maximum(a, b)
        np.minimum(upper, c, out=upper)
        values = np.maximum(np.minimum(a, b), upper, out=upper)
    return values[..., 0]


def median_of_medians(
    values: ArrayLike, *, axis: int | None = None, length: Lengths = "extend", rng: Seed = 0
) -> Any:
    """Replace consecutive triples by their medians until one value is left.

    A length that is no power of three is extended with randomly picked repeats, or truncated.
    Masked and non-finite values are dropped; where nothing is left the result is NaN. The input is
    not changed. Give samples in random order: a run of outliers breaks the estimate early.
    """
    _require_choice("length", length, Lengths)
    array = nan_filled(values)
    array = array.ravel() if axis is None else np.moveaxis(array, axis, -1)
    if array.dtype.kind == "f" and not np.isfinite(array).all():
        return np.apply_along_axis(
            lambda row: median_of_medians(row[np.isfinite(row)], length=length, rng=rng), -1, array
        )[()]
    if array.shape[-1] == 0:
        return np.full(array.shape[:-1], np.nan)[()]
    return _reduce_triples(_power_of_three(array, length, rng)).copy()[()]


def _exact_median(rows: Array) -> Any:
    """Of finite values. It equals numpy's, which partitions three times and is far slower."""
    index, is_even = divmod(rows.shape[-1] - 1, 2)
    upper = np.partition(rows, index)[..., index:]
    return (upper[..., 0] + upper[..., 1:].min(axis=-1)) / 2 if is_even else upper.take(0, axis=-1)


def location_and_scale(
    values: ArrayLike,
    *,
    axis: int | None = None,
    estimator: Estimator = "median-of-medians",
    length: Lengths = "extend",
    rng: Seed = 0,
) -> tuple[Any, Any]:
    """The median and σ̂ = 1.4826·med|x − med x| (Palm, Eq. 5) of the finite, unmasked values."""
    _require_choice("estimator", estimator, Estimator)
    _require_choice("length", length, Lengths)
    sample = nan_filled(values).astype(float, copy=False)  # unsigned differences would wrap
    sample = sample.ravel() if axis is None else np.moveaxis(sample, axis, -1)

    def estimate(rows: Array) -> Any:
        if rows.shape[-1] == 0:
            return np.full((2, *rows.shape[:-1]), np.nan)
        centre = middle(rows)
        return centre, MAD_TO_SIGMA * middle(np.abs(rows - centre[..., None]))

    def middle(rows: Array) -> Any:
        if estimator == "exact":
            return _exact_median(rows)
        return _reduce_triples(_power_of_three(rows, length, rng)).copy()[()]

    if np.isfinite(sample).all():
        centre, sigma = estimate(sample)
    else:
        pairs = np.apply_along_axis(lambda row: estimate(row[np.isfinite(row)]), -1, sample)
        centre, sigma = np.moveaxis(pairs, -1, 0)
    return centre, sigma


def mad_sigma(
    values: ArrayLike,
    *,
    axis: int | None = None,
    estimator: Estimator = "median-of-medians",
    length: Lengths = "extend",
    rng: Seed = 0,
) -> Any:
    """σ̂ = 1.4826·MAD, which estimates a Gaussian's standard deviation."""
    return location_and_scale(values, axis=axis, estimator=estimator, length=length, rng=rng)[1]


def _places(count: int, size: int, rng: Seed) -> Array:
    return np.random.default_rng(rng).integers(count, size=size)


# With one seed, every frame of a film is sampled at the same places.
_seeded_places = functools.lru_cache(maxsize=2)(_places)


def draw_places(pixels: Array, size: int, rng: Seed) -> Array:
    """Indices of finite values, in random order: `size` of them, or all if there are fewer."""
    if size < 1:
        raise InputError(f"samples must be at least 1, not {size}.")
    if pixels.size > size:
        places = (_seeded_places if isinstance(rng, int) else _places)(pixels.size, size, rng)
        if pixels.dtype.kind != "f" or np.isfinite(pixels.take(places)).all():
            return places
    finite = np.flatnonzero(np.isfinite(pixels))
    return np.random.default_rng(rng).choice(finite, min(size, finite.size), replace=False)


def draw_sample(image: Array, size: int, rng: Seed) -> Array:
    """The values at `draw_places`, as floats."""
    pixels = image.ravel()
    return np.asarray(pixels.take(draw_places(pixels, size, rng)), float)
