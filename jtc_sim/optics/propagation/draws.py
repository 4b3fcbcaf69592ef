"""Normal and Poisson draws from tables, several times as fast as numpy's own."""

import functools

import numpy as np
import scipy.special

from jtc_sim.schema.arrays import Array

POISSON_BELOW = 30.0  # the mean
_TAIL = 32  # of 2¹⁶ quantiles, which is beyond 3.3σ
_MEANS = 32  # in the table, from one whole number to the next
_BINS = 512  # equally likely, for each mean
_MOST = 90  # counts, which a mean of 30 passes less than once in 10¹⁸ times


def _random_words(count: int, rng: np.random.Generator) -> Array:
    """Of 16 bits. `random_raw` would leave half of them zero for a generator of 32-bit words."""
    return rng.integers(2**64, size=-(-count // 4), dtype=np.uint64).view(np.uint16)[:count]


@functools.cache
def _quantiles() -> Array:
    """2¹⁶ equally likely normal values, with both tails first."""
    return np.asarray(
        np.roll(scipy.special.ndtri((np.arange(2**16) + 0.5) / 2**16), _TAIL), np.float32
    )


def normal(count: int, rng: np.random.Generator) -> Array:
    picks = _random_words(count, rng)
    draws = _quantiles().take(picks, mode="wrap")
    far = np.flatnonzero(picks < 2 * _TAIL)  # where the table's steps would show
    sizes = scipy.special.ndtri((1 - rng.random(len(far))) * (_TAIL / 2**16))
    draws[far] = np.copysign(sizes, draws[far])
    return draws


@functools.cache
def _poisson_tables() -> tuple[Array, Array]:
    """Each mean's distribution function, one above the other, in bins; and each bin's count.

    A bin in which the count changes holds −1.
    """
    rows = np.arange(round(POISSON_BELOW * _MEANS))[:, None]
    steps = ((rows + scipy.special.pdtr(np.arange(_MOST), rows / _MEANS)) * _BINS).ravel()
    bins = np.bincount(steps.astype(int), minlength=len(rows) * _BINS + 1)[:-1]
    has_step = np.bincount(steps[steps % 1 > 0].astype(int), minlength=len(bins)) > 0
    return steps, np.where(has_step, -1, np.cumsum(bins) % _MOST).astype(np.int8)


def poisson(means: Array, rng: np.random.Generator) -> Array:
    """Exact counts, for a row of means under `POISSON_BELOW`.

    Poisson counts add. One is for the table's mean just below, by inverting its distribution. For
    what is left, events are scattered at the table's step, and each is kept with its pixel's share.
    """
    (steps, table), scaled = _poisson_tables(), means * _MEANS
    bins = scaled.astype(np.intp) * _BINS
    bins += _random_words(len(means), rng) & (_BINS - 1)
    counts = table.take(bins)
    unsure = np.flatnonzero(counts < 0)
    within = bins[unsure] + rng.random(len(unsure))
    counts[unsure] = np.searchsorted(steps, within, "right") % _MOST
    events = rng.integers(len(means), size=rng.poisson(len(means) / _MEANS))
    np.add.at(counts, events[rng.random(len(events)) < np.fmod(scaled[events], 1)], np.int8(1))
    return counts
