"""Whether scene and reference are on the same grey scale at all."""

import numpy as np

from jtc_sim.schema.arrays import Picture, quantile
from jtc_sim.schema.errors import InputError

_REMEDY = (
    "Cut the reference from an image at the scene's depth and gain, or give its whole frame "
    "(reference: {file: ..., crop: ...}) with levels: {range: per-frame}."
)


def _ceiling(picture: Picture) -> float:
    """The largest value that this kind of image can hold."""
    if picture.values.dtype == np.uint8:
        return 255
    return 1 if picture.values.dtype.kind == "f" and picture.values.max() <= 1 else np.inf


def _describe(picture: Picture) -> str:
    dtype, pixels = picture.values.dtype, picture.samples()
    depth = "floating-point" if dtype.kind == "f" else f"{8 * dtype.itemsize}-bit"
    return f"{depth} with values {pixels.min():.6g} to {pixels.max():.6g}"


def compare_scales(scene: Picture, reference: Picture) -> list[str]:
    """Refuse depths that cannot match, and return a warning if a match is unlikely."""
    pixels, wanted = scene.samples(), reference.samples()

    def seen() -> str:
        return f"the reference is {_describe(reference)}, the scene {_describe(scene)}. {_REMEDY}"

    if scene.values.dtype != reference.values.dtype:
        shallow, deep = sorted((scene, reference), key=_ceiling)
        above = np.mean(deep.samples() > _ceiling(shallow))
        if above > 0.5:
            raise InputError(f"The bit depths differ, so grey levels cannot match: {seen()}")
        if above > 0:
            return [f"The bit depths differ: {seen()}"]
    # Even one whole copy of the target would put half its pixels between its quartiles.
    some = wanted[:: 1 + wanted.size // 2000].astype(float)
    low, high, least = quantile(some, 0.25), quantile(some, 0.75), 0.05 * wanted.size
    for part in (pixels[: wanted.size], pixels):  # a first part most often has enough
        if np.count_nonzero((part >= low) & (part <= high)) >= least:
            return []
    return [f"The grey ranges barely overlap: {seen()}"]
