"""Random textures for sample scenes and clutter."""

import numpy as np

from jtc_sim.schema.arrays import Array, Shape


def smooth_noise(
    shape: Shape, grain: float | tuple[float, float], rng: np.random.Generator
) -> Array:
    """White noise blurred by a Gaussian of σ = `grain` pixels, scaled to mean 0 and variance 1."""
    down, across = np.broadcast_to(grain, 2)
    squared = (down * np.fft.fftfreq(shape[0])[:, None]) ** 2 + (
        across * np.fft.rfftfreq(shape[1])
    ) ** 2
    spectrum = np.fft.rfft2(rng.standard_normal(shape)) * np.exp(-2 * np.pi**2 * squared)
    field = np.fft.irfft2(spectrum, shape)
    return np.asarray((field - field.mean()) / (field.std() or 1))
