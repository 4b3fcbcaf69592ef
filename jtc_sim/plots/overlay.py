"""A segmentation drawn on its frame, pixel for pixel."""

import numpy as np

from jtc_sim import robust
from jtc_sim.schema.arrays import Array

_ANOMALY, _SATURATED, _BOX = (230, 60, 30), (90, 170, 255), (255, 215, 0)
_SMALLEST_BOXED = 20  # pixels


def overlay(found: robust.Segmentation, regions: list[robust.Region]) -> Array:
    """RGB: anomalies tinted red, saturated pixels blue, and a box round each sizeable region."""
    picture = np.repeat(robust.tonemap(found.image)[..., None], 3, axis=2)
    picture[found.mask] = 0.35 * picture[found.mask] + 0.65 * np.array(_ANOMALY)
    picture[found.saturated] = _SATURATED
    for region in regions:
        if region.area >= _SMALLEST_BOXED:
            rows = slice(max(region.row - 3, 0), region.row + region.height + 3)
            box = picture[rows, max(region.col - 3, 0) : region.col + region.width + 3]
            box[[0, -1], :] = box[:, [0, -1]] = _BOX
    return picture
