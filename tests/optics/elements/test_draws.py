"""The fast draws of noise, against the exact distributions."""

import numpy as np
import pytest
from scipy import stats

from jtc_sim import Grid, SquareLawDetector
from jtc_sim.optics.elements.read_out import Image, Recall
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


@pytest.mark.parametrize("read_noise", [0.4, 1, 2.3, 3, 7])
@pytest.mark.parametrize("mean", [0, 0.5, 9, 29, 31, 80, 950, 1000, 1100, 5000])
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


@pytest.mark.parametrize("mean", [0.004, 1 / 32, 0.7, 3, 11.49, 29.999])
def test_small_counts_have_poissons_distribution_into_its_tail(mean, rng):
    means = np.full(2_000_000, mean, np.float32)
    means[1::2] = 0  # which no neighbour's count may reach
    counts = SINGLE.poisson(means, rng)
    assert not counts[1::2].any()
    exact = stats.poisson(mean)
    edges = np.r_[-1, np.arange(exact.ppf(1e-5), exact.isf(1e-5)), np.inf] + 0.5
    seen = np.histogram(counts[::2], edges)[0]
    assert stats.chisquare(seen, np.diff(exact.cdf(edges)) * seen.sum()).pvalue > 0.001


@pytest.mark.parametrize("bits", [np.random.MT19937, np.random.Philox, np.random.SFC64])
def test_any_of_numpys_generators_gives_the_same_noise(bits):
    camera = SquareLawDetector(read_noise=2, quantum_efficiency=1)
    light = np.full(GRID.shape, 5 / camera.electron_rate(GRID, 633e-9), np.float32)
    rng = np.random.Generator(bits(0))
    frame = camera.detect(Image(light, 1, GRID, 633e-9, SINGLE), rng, seconds=1)
    assert (frame.mean(), frame.std()) == pytest.approx((5, 3), abs=0.03)
    image, recall = Image(light, 1, GRID, 633e-9, SINGLE), Recall()
    for _ in range(3):
        again = camera.detect(image, np.random.Generator(bits(0)), seconds=1, recall=recall)
        assert np.array_equal(again, frame)
    draws = SINGLE.normal(light, rng)
    assert (draws.mean(), draws.std()) == pytest.approx((0, 1), abs=0.01)
