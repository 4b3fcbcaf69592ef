"""Fourier sums on lattices, against the sum as it is written."""

import numpy as np
import pytest

from jtc_sim.optics.propagation.axis_sums import AxisSum
from jtc_sim.optics.propagation.backend import Backend
from jtc_sim.optics.propagation.fourier import FourierSum, Indices


@pytest.mark.parametrize("double", [False, True])
@pytest.mark.parametrize("seed", range(12))
def test_any_lattice_gets_the_brute_force_sum(seed, double):
    rng, backend, axis = np.random.default_rng(seed), Backend(double), seed % 2
    count, outputs = [1, 2, 7, 64, 301, 1000][seed // 2], rng.integers(1, 400)
    n, j = np.arange(count) - rng.integers(count), np.arange(outputs) + rng.integers(-500, 500)
    lattices = [(rng.uniform(0.01, span) / outputs, rng.uniform(-2, 2)) for span in (0.2, 1, 3)]
    for step, offset in [*lattices, (1 / (count + 3), 0.0)]:
        # A pedestal makes a zero order, which must not leak into the faint outputs.
        real = 1 + rng.random((count, 5))
        for values in (real, real * np.exp(1j * rng.random(real.shape))):
            exact = np.exp(-2j * np.pi * np.outer(step * j + offset, n)) @ values
            given = backend.array(values.T if axis else values)
            sums = AxisSum(n, j, step, offset, axis, backend)(given)
            error = np.abs((sums.T if axis else sums) - exact).max() / np.abs(values).sum(0).max()
            assert error < (1e-10 if double else 1e-6)


@pytest.mark.parametrize("shape", [(5, 9), (3, 6000), (1500, 4)])
def test_a_skewed_lattice_gets_it_in_double_precision_at_any_size(shape, rng):
    inputs, outputs = Indices((-2, -3), shape), Indices((4, -1), (3, 2))
    matrix, offset = np.array([[0.011, 0.002], [0.001, 0.013]]), np.array([0.1, -0.2])
    values = rng.random(shape)
    sums = FourierSum(inputs, outputs, matrix, offset, Backend(True))(values)
    for row, col in np.ndindex(outputs.shape):
        down, across = matrix @ np.add(outputs.first, (row, col)) + offset
        turns = down * inputs.mesh()[0] + across * inputs.mesh()[1]
        exact = np.sum(values * np.exp(-2j * np.pi * turns))
        assert abs(sums[row, col] - exact) < 1e-11 * values.sum()
