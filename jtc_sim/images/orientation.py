"""The Orientation tag, 1 to 8, that TIFF and EXIF share."""

import numpy as np

from jtc_sim.schema.arrays import Array, Shape

_TRANSPOSED = (5, 6, 7, 8)
_FLIPPED_AXES = {2: (1,), 3: (0, 1), 4: (0,), 6: (1,), 7: (0, 1), 8: (0,)}


def upright_shape(stored: Shape, orientation: int | None) -> Shape:
    return (stored[1], stored[0]) if orientation in _TRANSPOSED else stored


def upright(values: Array, orientation: int | None) -> Array:
    turned = values.swapaxes(0, 1) if orientation in _TRANSPOSED else values
    return np.ascontiguousarray(np.flip(turned, _FLIPPED_AXES.get(orientation or 1, ())))
