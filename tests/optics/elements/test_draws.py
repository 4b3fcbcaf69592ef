"""The fast draws of noise, against the exact distributions."""

import numpy as np
import pytest
from scipy import stats

from jtc_sim import Grid, SquareLawDetector
from jtc_sim.optics.elements.read_out import Image
from jtc_sim.optics.propagation.backend import Backend

SINGLE = Backend(double=False)
GRID = Grid((500, 600), (5e-6, 5e-6))


def test_normal_draws_are_normal_far_into_their_tails(rng):
    draws = SINGLE.normal(np.empty((2000, 2001), np.float32), rng).ravel()
    edges = np.array(
        [-np.inf, -4.4, -4, -3.5, -3.2, *np.linspace(-3, 3, 25), 3.2, 3.5, 4, 4.4, np.inf]
    )
    expected = np.diff(stats.norm.cdf(edges)) * draws.size
    assert stats.chisquare(np.histogram(draws, edges)[0], expected).pvalue > 0.01
    assert abs(np.mean(draws[1:] * draws[:-1])) < 2e-3


@pytest.mark.parametrize("read_noise", [1, 3, 7])
@pytest.mark.parametrize("mean", [0, 0.5, 9, 80, 950, 1000, 1100, 5000])
def test_shot_and_read_noise_have_their_joint_distribution(mean, read_noise):
    camera = SquareLawDetector(full_well=1000, read_noise=read_noise)
    light = np.full(GRID.shape, mean / camera.electron_rate(GRID, 633e-9), np.float32)
    frame = camera.detect(Image(light, 1, GRID, 633e-9, SINGLE), 5, seconds=1).ravel()
    counts = np.arange(1001)
    chances = np.r_[stats.poisson.pmf(counts[:-1], mean), stats.poisson.sf(999, mean)]
    shares = np.array([0.001, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 0.999])
    exact = stats.norm.cdf(np.quantile(frame, shares)[:, None], counts, read_noise) @ chances
    assert (np.abs(exact - shares) < 4.5 * np.sqrt(shares * (1 - shares) / frame.size)).all()


def test_a_few_full_wells_are_read_as_many_are():
    camera = SquareLawDetector(full_well=1000, read_noise=5, prnu=0.02)
    light = np.zeros(GRID.shape, np.float32)
    light[:10] = 3000 / camera.electron_rate(GRID, 633e-9)
    full = camera.detect(Image(light, 1, GRID, 633e-9, SINGLE), 5, seconds=1)[:10]
    assert (full.mean(), full.std()) == pytest.approx((1000, 5), abs=0.25)
