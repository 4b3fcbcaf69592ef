"""A picture on other pixels: binned, or seen from another view; or with its target taken out."""

import numpy as np

from jtc_sim.schema.arrays import Array, Picture


def stored_like(values: Array, scene: Array) -> Array:
    """Round and clip as the scene's own sensor would."""
    if scene.dtype.kind == "f":
        return values.astype(scene.dtype)
    info = np.iinfo(scene.dtype)
    return np.clip(np.rint(values), max(info.min, -(2**53)), min(info.max, 2**53)).astype(
        scene.dtype
    )


def _blocks(values: Array, size: int) -> Array:
    rows, cols = np.floor_divide(values.shape, size)
    return values[: rows * size, : cols * size].reshape(rows, size, cols, size)


def binned(picture: Picture, size: int) -> Picture:
    """The mean of each whole block. One with a masked pixel is masked."""
    if size == 1:
        return picture
    means = _blocks(picture.values, size).mean(axis=(1, 3), dtype=float)
    return Picture(stored_like(means, picture.values)).restricted(
        np.asarray(_blocks(picture.mask, size).all(axis=(1, 3)))
    )


def _nearest_in(kept: Array) -> Array:
    """For each pixel, the row and column of the nearest that is kept."""
    from scipy import ndimage  # slow to import

    return np.asarray(ndimage.distance_transform_edt(~kept, None, False, True))


def moved(picture: Picture, motion: Array, blur: float) -> Picture:
    """`motion` takes (row, col, 1) to its new place. What comes from outside is masked."""
    from scipy import ndimage

    values, valid = picture.values.astype(float), picture.mask
    if picture.valid is not None:  # or a masked pixel's value would spread to its neighbours
        values = values[tuple(_nearest_in(valid))]
    if not np.array_equal(motion, np.eye(3)):
        back = np.linalg.inv(motion)
        values = ndimage.affine_transform(values, back, order=3, mode="nearest")
        valid = ndimage.affine_transform(valid, back, order=0, mode="grid-constant")
    values = ndimage.gaussian_filter(values, blur, mode="nearest")
    return Picture(stored_like(values, picture.values)).restricted(valid)


def without(picture: Picture, target: Array) -> Picture:
    """With the `target` pixels filled by a mirror image of their surroundings.

    A blank would leave an edge just where the reference has one, and a real bench would see it.
    """
    nearest = _nearest_in(~target)
    last = np.subtract(picture.shape, 1)[:, None, None]
    mirrored = (2 * nearest - np.indices(picture.shape)).clip(0, last)
    source = tuple(np.where(target[tuple(mirrored)], nearest, mirrored))
    return Picture(picture.values[source]).restricted(picture.mask[source])
