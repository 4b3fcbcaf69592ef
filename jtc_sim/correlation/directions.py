"""The gradient's direction in place of the grey value: a code that lighting does not change."""

import numpy as np

from jtc_sim.schema.arrays import Array, Picture

REACH = 2  # pixels to each side that one gradient depends on
_SIGMA = 0.7
_FLAT = 8  # roundings of the grey value; a smaller gradient is none


def gradients(values: Array) -> tuple[Array, Array]:
    """Gaussian derivatives downwards and across, in grey values a pixel."""
    from scipy import ndimage

    dtype = np.result_type(values, np.float32)
    down, across = (
        ndimage.gaussian_filter(values, _SIGMA, order, dtype, mode="nearest", radius=REACH)
        for order in ((1, 0), (0, 1))
    )
    return down, across


def interior(picture: Picture, *, keep_border: bool) -> Array:
    """The pixels whose gradient depends on no masked pixel, nor on any outside the picture."""
    from scipy import ndimage

    if picture.valid is None and keep_border:
        return picture.mask
    return np.asarray(
        ndimage.minimum_filter(picture.mask, 2 * REACH + 1, mode="constant", cval=keep_border)
    )


def direction_codes(picture: Picture, count: int, *, keep_border: bool) -> Picture:
    """code = round(count·atan2(∂v/∂y, ∂v/∂x)/2π) mod count. Flat pixels have none, and are dark."""
    down, across = gradients(picture.values)
    turns = np.rint(np.arctan2(down, across) * (count / (2 * np.pi))).astype(np.int16) % count
    codes = Picture(turns.astype(np.uint8 if count <= 256 else np.uint16))
    rounding = np.finfo(down.dtype).eps * np.abs(picture.values, dtype=down.dtype)
    has_slope = np.abs(down) + np.abs(across) > _FLAT * rounding
    return codes.restricted(has_slope & interior(picture, keep_border=keep_border))
