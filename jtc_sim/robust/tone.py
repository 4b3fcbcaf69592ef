"""Conversion of 16-bit and float frames to 8 bits (Palm, §3.1)."""

import numpy as np
from numpy.typing import ArrayLike

from jtc_sim.robust.medians import SAMPLE_SIZE, Estimator, Seed, draw_sample, location_and_scale
from jtc_sim.schema.arrays import Array, nan_filled
from jtc_sim.schema.errors import InputError

_BLOCK = 1 << 17  # pixels converted at a time, so that the float copy stays in cache


def _extreme(frame: Array, pick: np.ufunc) -> float:
    value = float(pick.reduce(frame, axis=None))
    return value if np.isfinite(value) else _extreme(frame[np.isfinite(frame)], pick)


def robust_limits(
    image: ArrayLike,
    *,
    alpha: float = 5.0,
    samples: int = SAMPLE_SIZE,
    estimator: Estimator = "median-of-medians",
    rng: Seed = 0,
) -> tuple[float, float]:
    """median ± α·σ̂ of a random sample, kept within the frame's own extremes.

    Where most pixels share one value σ̂ is zero, and the extremes are used. A constant frame
    gets limits half a unit to either side.
    """
    if not 0 < alpha < np.inf:
        raise InputError(f"alpha must be a positive number, not {alpha}.")
    frame = nan_filled(image)
    sample = draw_sample(frame, samples, rng)
    if sample.size == 0:
        return 0.0, 1.0
    centre, sigma = location_and_scale(sample, estimator=estimator, rng=rng)
    low, high = (
        (float(centre - alpha * sigma), float(centre + alpha * sigma))
        if sigma > 0
        else (-np.inf, np.inf)
    )
    # The frame is searched only if the sample leaves room for its extreme to be the limit.
    low = low if sample.min() <= low else max(low, _extreme(frame, np.minimum))
    high = high if sample.max() >= high else min(high, _extreme(frame, np.maximum))
    margin = max(0.5, abs(low) * 1e-6)
    return (low, high) if high > low else (low - margin, high + margin)


def tonemap(
    image: ArrayLike,
    *,
    limits: tuple[float, float] | None = None,
    alpha: float = 5.0,
    samples: int = SAMPLE_SIZE,
    estimator: Estimator = "median-of-medians",
    rng: Seed = 0,
) -> Array:
    """b = 255·(clip(B, low, high) − low)/(high − low), rounded to uint8.

    Masked pixels and NaN become black.
    """
    frame = nan_filled(image)
    low, high = limits or robust_limits(
        frame, alpha=alpha, samples=samples, estimator=estimator, rng=rng
    )
    if not high > low:
        raise InputError(f"limits must rise, not go from {low} to {high}.")
    pixels = frame.ravel()
    result = np.empty(pixels.size, np.uint8)
    scale = 255 / (high - low)
    origin = low - 0.5 / scale  # the cast truncates, so this rounds
    # Single precision must resolve a small part of one output level.
    is_coarse = max(abs(low), abs(high)) * scale > 2**14 or not 1e-30 < scale < 1e30
    work = np.empty(_BLOCK, np.float64 if is_coarse else np.result_type(frame.dtype, np.float32))
    # Clipping whole numbers is twice as fast, and exact if half a count is under half a level.
    counts = None
    if frame.dtype.kind in "iu" and scale < 0.99:
        span = np.iinfo(frame.dtype)
        if span.min <= low and high <= span.max:
            counts = frame.dtype.type(round(low)), frame.dtype.type(round(high))
    for start in range(0, pixels.size, _BLOCK):
        source = pixels[start : start + _BLOCK]
        block = work[: source.size]
        block[...] = source.clip(*counts) if counts else source
        if not counts:
            np.copyto(block.clip(low, high, out=block), low, where=np.isnan(block))
        block -= origin
        block *= scale
        result[start : start + _BLOCK] = block
    return result.reshape(frame.shape)
