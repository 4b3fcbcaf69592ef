"""Zernike polynomials in Noll's order, each of unit rms on the unit disc."""

from collections.abc import Sequence
from math import factorial, isqrt, sqrt

import numpy as np
from numpy.polynomial.chebyshev import chebpts1, chebvander

from jtc_sim.schema.arrays import Array

_LARGE = 50  # rows and columns, from which a few values and two products are faster


def noll_orders(index: int) -> tuple[int, int]:
    """Radial order n and azimuthal order m; m is negative for the sine terms (odd indices)."""
    n = (isqrt(8 * index - 7) - 1) // 2
    place = index - n * (n + 1) // 2
    m = 2 * (place // 2) if n % 2 == 0 else 2 * ((place - 1) // 2) + 1
    return n, -m if index % 2 else m


def _from_nodes(places: Array, degree: int) -> tuple[Array, Array]:
    """Chebyshev's nodes over some places, and what takes a polynomial from those to these."""
    middle, half = (places.max() + places.min()) / 2, np.ptp(places) / 2 or 1.0
    nodes = chebpts1(degree + 1)
    matrix = chebvander((places - middle) / half, degree) @ np.linalg.inv(chebvander(nodes, degree))
    return middle + half * nodes, matrix


def wavefront(terms: Sequence[tuple[int, float]], y: Array, x: Array) -> Array:
    """Σ coefficient·Z_index, with y and x in units of the pupil's radius."""
    is_grid = y.shape == (y.size, 1) and x.shape[-1:] == (x.size,)
    if not is_grid or min(y.size, x.size) < _LARGE:
        return _summed(terms, y, x)
    degree = max(noll_orders(index)[0] for index, _ in terms)
    (rows, down), (cols, across) = (_from_nodes(axis.ravel(), degree) for axis in (y, x))
    return np.asarray(down @ _summed(terms, rows[:, None], cols) @ across.T)


def _summed(terms: Sequence[tuple[int, float]], y: Array, x: Array) -> Array:
    squared = y**2 + x**2
    total = np.zeros(squared.shape)
    for index, coefficient in terms:
        n, signed_m = noll_orders(index)
        m = abs(signed_m)
        powers = [
            (-1) ** s
            * factorial(n - s)
            / (factorial(s) * factorial((n + m) // 2 - s) * factorial((n - m) // 2 - s))
            for s in range((n - m) // 2 + 1)
        ]
        term = np.polyval(powers, squared) * sqrt((n + 1) * (2 if m else 1))
        if m:
            harmonic = (x + 1j * y) ** m
            term = term * (harmonic.imag if signed_m < 0 else harmonic.real)
        total += coefficient * term
    return total
