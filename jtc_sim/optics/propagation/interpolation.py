"""From samples of a band-limited function to its means over pixels, along one axis.

The sampling theorem gives it everywhere, through a windowed sinc. With samples a little closer
than they need be the window is short, so the matrix is banded, and a few small products apply it.
Their error is that of the back end's rounding, and it stays near the bright pixel that causes it.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from math import ceil, pi

import numpy as np

from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.schema.arrays import Array

OVERSAMPLING = 1.22
_DEPTH = {False: 15.5, True: 28.0}  # the window's fall to its ends, in nepers, by precision
_BLOCK = 32  # pixels in one product


def _reach(period: int, band: int, depth: float) -> float:
    """Of a window whose spectrum fits in the gap between a band and its next copy."""
    return depth / (pi * (1 - band / period))


def _window(places: Array, depth: float) -> Array:
    """exp(depth·(√(1 − z²) − 1)), which is as compact as Kaiser's (Barnett et al. 2019)."""
    inside = 1 - places**2
    return np.asarray(np.exp(depth * (np.sqrt(np.abs(inside)) - 1)) * (inside > 0))


def rise(period: int, highest: int, backend: Backend) -> Array:
    """From 0 to 1, so smoothly that samples with harmonics up to `highest` stay band-limited."""
    reach = _reach(period, 2 * highest, depth := _DEPTH[backend.double])
    steps = _window(np.arange(-ceil(reach), ceil(reach) + 1) / reach, depth)
    return np.asarray(np.cumsum(steps) / steps.sum())


@dataclass(frozen=True)
class Line:
    """A row or column of pixels, at frequencies `centres` and `width` wide, in cycles a sample.

    What is integrated over them has harmonics up to `highest`.
    """

    centres: Array
    width: float
    highest: int
    backend: Backend

    @cached_property
    def nodes(self) -> tuple[Array, Array]:
        """Gauss's offsets from a pixel's centre, and their weights in its mean."""
        count = ceil(3.3 * self.width * self.highest + _DEPTH[self.backend.double] / 4)
        offsets, weights = np.polynomial.legendre.leggauss(count if self.width else 1)
        return offsets * (self.width / 2), weights / 2

    def kernel(self, period: int, band: tuple[int, int], factor: Array | None = None) -> "Kernel":
        """For a sum of exp(−2πi·k·ν) with k in `band`, sampled `period` times in a cycle.

        It is multiplied first by any `factor`, which is given at each pixel's nodes.
        """
        (offsets, weights), depth = self.nodes, _DEPTH[self.backend.double]
        reach = _reach(period, band[1] - band[0], depth)
        half, centres = ceil(reach + self.width * period / 2), self.centres * period
        taps = np.floor(centres).astype(int)[:, None] + np.arange(1 - half, half + 1)
        at = (centres - np.floor(centres))[:, None] + period * offsets
        nearest, steps = np.rint(at), np.arange(1 - half, half + 1)
        # Whole steps change only the sine's sign.
        sines = np.sin(pi * (at - nearest)) * (1 - 2 * (nearest % 2)) / pi
        gaps = at[..., None] - steps
        values = np.divide(
            sines[..., None], gaps, out=1.0 - 2 * (steps % 2) + 0 * gaps, where=gaps != 0
        )
        values *= _window(gaps / reach, depth)
        values *= 1 - 2 * (steps % 2)
        shares = np.broadcast_to(weights, (len(centres), len(weights)))
        if factor is None:
            return Kernel(taps, np.einsum("pnt,pn->pt", values, shares), period)
        middle = -1j * pi * sum(band)  # the band is shifted to zero, and back
        shares = shares * factor * np.exp(middle * offsets)
        turns = np.exp(middle * (centres[:, None] - taps) / period)
        return Kernel(taps, turns * np.einsum("pnt,pn->pt", values, shares), period)


@dataclass(frozen=True)
class Kernel:
    """Each pixel is Σ weights·samples[taps]. The samples repeat after `period`."""

    taps: Array
    weights: Array
    period: int

    @property
    def needed(self) -> Array:
        """The samples that any pixel needs, in order."""
        first, last = int(self.taps.min()), int(self.taps.max())
        return np.arange(first, min(last + 1, first + self.period)) % self.period

    def for_real_part(self) -> "Kernel":
        """Of the result, for samples whose real and imaginary parts take turns."""
        taps = np.stack([2 * self.taps, 2 * self.taps + 1], axis=-1).reshape(len(self.taps), -1)
        parts = np.stack([self.weights.real, -self.weights.imag], axis=-1)
        return Kernel(taps, parts.reshape(taps.shape), 2 * self.period)


class Banded:
    """A kernel's matrix, for samples that start with number `first`."""

    def __init__(self, kernel: Kernel, first: int, backend: Backend) -> None:
        self._backend, self._count, period = backend, len(kernel.taps), kernel.period
        self._products: list[tuple[slice, list[tuple[slice, Tensor]]]] = []
        for block in backend.blocks(self._count, 1, _BLOCK):
            taps = kernel.taps[block]
            matrix = np.zeros((np.ptp(taps) + 1, len(taps)), kernel.weights.dtype)
            matrix[taps - taps.min(), np.arange(len(taps))[:, None]] = kernel.weights[block]
            at, parts = (int(taps.min()) - first) % period, []
            while len(matrix):  # in parts, where it runs past the end of the period
                part, matrix = matrix[: period - at], matrix[period - at :]
                parts.append((slice(at, at + len(part)), backend.array(part.T.copy())))
                at = 0
            self._products.append((block, parts))

    def down(self, samples: Tensor) -> Iterator[tuple[slice, Tensor]]:
        """Along each column, a block of rows at a time."""
        for block, ((taken, matrix), *others) in self._products:
            means = matrix @ samples[taken, :]
            for taken, matrix in others:
                means += matrix @ samples[taken, :]
            yield block, means

    def across(self, samples: Tensor) -> Tensor:
        """Along each row, transposed: a row for each pixel."""
        backend = self._backend
        means = backend.empty((self._count, samples.shape[0]), backend.is_complex(samples))
        for block, part in self.down(samples.T):
            means[block, :] = part
        return means
