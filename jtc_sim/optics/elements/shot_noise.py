"""Counts of electrons. A skew-corrected normal draw stands in for Poisson's where it can.

That draw has the right mean, variance and skew. The excess kurtosis that it lacks is under 1/30.
"""

import numpy as np

from jtc_sim.optics.propagation.backend import Backend, Tensor

LOUD = 3.0  # electrons of read noise, which hide the steps between counts
_NORMAL_ABOVE = 30.0  # electrons


def with_shot_noise(mean: Tensor, rng: np.random.Generator, backend: Backend) -> Tensor:
    """Whole counts: mean + z·√mean + (z² − 1)/6, and Poisson's own for small ones."""
    xp, draw = backend.xp, backend.normal(mean, rng)
    counts = draw / 6
    counts += xp.sqrt(mean)
    counts *= draw
    counts += mean
    counts -= 1 / 6
    counts = xp.round(counts)
    faint = mean < _NORMAL_ABOVE
    counts[faint] = backend.poisson(mean[faint], rng)
    return counts


def with_both_noises(
    mean: Tensor, read_noise: float, rng: np.random.Generator, backend: Backend
) -> Tensor:
    """mean + z·σ + (z² − 1)·mean/(6σ²), with σ² = mean + read_noise², for a `LOUD` camera."""
    draw, variance = backend.normal(mean, rng), mean + read_noise**2
    skew = mean / variance
    skew *= 1 / 6
    signal = skew * draw
    signal += backend.xp.sqrt(variance)
    signal *= draw
    signal -= skew
    signal += mean
    return signal


def nearly(full: float) -> float:
    """The mean under which a count reaches `full` less than once in 10⁹ times."""
    return float(max(full**0.5 - 4, 0) ** 2 - 1)
