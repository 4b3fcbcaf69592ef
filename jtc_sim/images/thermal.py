"""A synthetic 16-bit thermal frame: sea, a vessel and sun glare, with the true masks."""

from dataclasses import dataclass

import numpy as np

from jtc_sim.images.textures import smooth_noise
from jtc_sim.schema.arrays import Array, Shape
from jtc_sim.schema.errors import InputError

SATURATED = 65535
_SEA_MEAN, _SEA_SIGMA = 8000.0, 60.0


@dataclass(frozen=True)
class ThermalScene:
    """`position` is the top-left corner of the vessel's box, of `vessel_shape`."""

    frame: Array
    vessel: Array
    saturated: Array
    position: Shape
    vessel_shape: Shape


def _vessel() -> Array:
    """Warmth above the sea, in the sea's standard deviations; 0 outside the outline."""
    y, x = np.mgrid[0:40, 0:104]
    warmth = np.zeros(y.shape)
    warmth[(y >= 26) & (x >= 0.5 * (y - 26)) & (x < 104 - 1.3 * (y - 26))] = 7.0  # hull
    warmth[15:26, 18:62] = 8.5  # deckhouse
    warmth[18:21, 22:58][:, (np.arange(36) % 6) < 3] = 6.5  # windows
    warmth[8:15, 42:60] = 9.0  # bridge
    warmth[4:15, 24:32] = 14.0  # funnel
    warmth[0:8, 50:53] = warmth[12:26, 80:83] = 7.5  # masts
    return warmth


def _glitter(shape: Shape, fraction: float, rng: np.random.Generator) -> Array:
    """Glints on wave crests, densest in a path that widens towards the viewer."""
    y, x = np.mgrid[0 : 1 : shape[0] * 1j, 0 : 1 : shape[1] * 1j]
    path = np.exp(-0.5 * ((x - 0.7) / (0.08 + 0.12 * y)) ** 2)
    glint = smooth_noise(shape, (0.4, 1.2), rng) + 2.0 * path
    return np.asarray(glint > np.quantile(glint, 1 - fraction))


def thermal_scene(
    *,
    shape: Shape = (512, 640),
    position: Shape = (210, 120),
    glare: float = 0.0,
    salt: float = 0.0,
    gain: float = 1.0,
    offset: float = 0.0,
    rng: np.random.Generator | int = 0,
) -> ThermalScene:
    """A vessel about 8σ above the sea. `glare` and `salt` are the fractions that saturate."""
    generator = np.random.default_rng(rng)
    vessel = _vessel()
    height, width = vessel.shape
    if not (0 <= position[0] <= shape[0] - height and 0 <= position[1] <= shape[1] - width):
        raise InputError(f"a {height} × {width} vessel at {position} is outside the frame.")
    warmth = np.zeros(shape)
    warmth[position[0] : position[0] + height, position[1] : position[1] + width] = vessel
    sea = 0.75 * smooth_noise(shape, (1.2, 7), generator)
    sea += 0.45 * smooth_noise(shape, (8, 50), generator)
    sea += np.linspace(0.6, -0.6, shape[0])[:, None]  # warmer towards the horizon
    signal = np.where(warmth > 0, warmth, sea) + 0.33 * generator.standard_normal(shape)
    frame = np.clip(np.rint(gain * (_SEA_MEAN + _SEA_SIGMA * signal) + offset), 0, SATURATED)
    saturated = generator.random(shape) < salt
    if glare:
        saturated |= _glitter(shape, glare, generator)
    frame[saturated] = SATURATED
    return ThermalScene(frame.astype(np.uint16), warmth > 0, saturated, position, (height, width))
