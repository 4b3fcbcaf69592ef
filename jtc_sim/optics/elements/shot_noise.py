"""Counts of electrons. A skew-corrected normal draw stands in for Poisson's where it can.

That draw has the right mean, variance and skew. The excess kurtosis that it lacks is under 1/30.
"""

from math import inf

import numpy as np

from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.optics.propagation.draws import POISSON_BELOW

# Electrons of read noise.
SMOOTHING = 1.0  # hides the steps between counts, to 1e-8
LOUD = 3.0  # also hides how the smallest counts differ from a skewed normal draw


def with_shot_noise(
    mean: Tensor, draw: Tensor, rng: np.random.Generator, backend: Backend
) -> Tensor:
    """Whole counts: mean + z·√mean + (z² − 1)/6, and Poisson's own for small ones. z is `draw`."""
    xp, counts = backend.xp, draw / 6
    counts += xp.sqrt(mean)
    counts *= draw
    counts += mean
    counts -= 1 / 6
    counts, means = (xp.reshape(each, (-1,)) for each in (xp.round(counts), mean))
    faint = backend.indices(means < POISSON_BELOW)  # a scattered mask is slow to index by
    counts[faint] = backend.poisson(means[faint], rng)
    return xp.reshape(counts, mean.shape)


def with_both_noises(
    mean: Tensor, read_noise: float, draw: Tensor, backend: Backend, well: float | None
) -> Tensor:
    """mean + z·σ + (z² − 1)·mean/(6σ²), with σ² = mean + read_noise², for a `LOUD` camera,
    or for larger counts on a `SMOOTHING` one.

    z is the normal `draw`. A mean over the `well` is taken to fill it every time.
    """
    shot = mean
    if well is not None:
        mean = backend.xp.clip(mean, 0.0, well)
        shot = mean * (mean < well)
    variance = shot + read_noise**2
    skew = shot / variance
    skew *= 1 / 6
    signal = skew * draw
    signal += backend.xp.sqrt(variance)
    signal *= draw
    signal -= skew
    signal += mean
    return signal


def count_faint(
    signal: Tensor,
    mean: Tensor,
    read_noise: float,
    draw: Tensor,
    well: float | None,
    rng: np.random.Generator,
    backend: Backend,
) -> None:
    """Put Poisson's counts and the read noise in place of `signal` wherever the mean is small."""
    signal, mean, draw = (backend.xp.reshape(each, (-1,)) for each in (signal, mean, draw))
    faint = backend.indices(mean < POISSON_BELOW)
    counts = backend.poisson(mean[faint], rng)
    signal[faint] = backend.xp.clip(counts, 0.0, well or inf) + read_noise * draw[faint]


def doubtful_means(well: float) -> tuple[float, float]:
    """Outside these, a count is on the other side of the `well` less than once in 10⁹ times."""
    return float(max(well**0.5 - 4, 0) ** 2 - 1), float((well**0.5 + 4) ** 2)
