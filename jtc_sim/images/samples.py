"""Scenes that need no file. Each brings its reference, grey levels and true position."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from jtc_sim.images.reading import ImageFile
from jtc_sim.images.textures import smooth_noise
from jtc_sim.images.thermal import thermal_scene
from jtc_sim.schema.arrays import Array, Picture, Shape


@dataclass(frozen=True)
class Sample:
    """A scene, and a reference whose top-left pixel belongs at `position`.

    `objects` marks the scene's pixels that clutter must not cover. `reference_frame` is the
    image that the reference was cut from, if that is not the scene, and `motion` is how far the
    target has moved since.
    """

    scene: Array
    reference: Picture
    position: Shape
    levels: Any
    objects: Array | None = None
    reference_frame: Array | None = None
    motion: Shape = (0, 0)


def _aircraft() -> Array:
    """An outline of about 4,600 pixels, seen from above."""
    y, x = np.abs(np.mgrid[-44:44, 0:112] + 0.5)
    body = ((x - 56) / 56) ** 2 + (y / 14) ** 2 < 1
    wings = (x < 82 - 0.85 * y) & (x > 38 - 0.28 * y)
    tail = (y < 25) & (x < 24 - 0.6 * y)
    return np.asarray(body | wings | tail)


def _two_objects() -> Sample:
    """After Fig. 1 of the SONG paper: one outline, two textures, the target below."""
    outline = _aircraft()
    rng = np.random.default_rng(2001)
    scene = np.zeros((256, 256), np.uint8)
    # The paper's images are lost. Brightness, contrast and grain are chosen to suit its Table 1.
    for (row, col), mean_level in (((22, 120), 2.78), ((146, 26), 2.4)):
        levels = np.clip(np.rint(mean_level + 1.5 * smooth_noise((88, 112), 1.05, rng)), 1, 7)
        scene[row : row + 88, col : col + 112] = 32 * levels * outline
    reference = Picture(scene[146:234, 26:138].copy(), outline)
    return Sample(scene, reference, (146, 26), "exact", scene > 0)


_GLYPHS = {
    "E": "##### #.... #.... ####. #.... #.... #####",
    "F": "##### #.... #.... ####. #.... #.... #....",
    "B": "####. #...# #...# ####. #...# #...# ####.",
    "L": "#.... #.... #.... #.... #.... #.... #####",
    "P": "####. #...# #...# ####. #.... #.... #....",
    "T": "##### ..#.. ..#.. ..#.. ..#.. ..#.. ..#..",
}


def glyph(dots: str, size: int) -> Array:
    """From rows such as `#..#`, with each dot `size` pixels square."""
    lit = np.array([[dot == "#" for dot in line] for line in dots.split()])
    return np.asarray(255 * np.kron(lit, np.ones((size, size), np.uint8)))


def _letters() -> Sample:
    """Find the F. An E contains it, so only a method that also matches the dark pixels can."""
    scene = np.zeros((96, 128), np.uint8)
    for index, letter in enumerate("EBLPFT"):
        row, col = 12 + 44 * (index // 3), 14 + 40 * (index % 3)
        scene[row : row + 28, col : col + 20] = glyph(_GLYPHS[letter], 4)
    return Sample(scene, Picture(scene[52:88, 50:78].copy()), (52, 50), "exact", scene > 0)


def _two_dots() -> Sample:
    """One lit pixel in each image, at its centre: Young's fringes."""
    scene = np.zeros((33, 33), np.uint8)
    scene[16, 16] = 1
    dot = scene[12:21, 12:21].copy()
    return Sample(scene, Picture(dot, dot > 0), (12, 12), "exact", scene > 0)


def _photograph() -> Sample:
    """Grace Hopper, from matplotlib's sample data, at half size."""
    from matplotlib import cbook

    path = Path(str(cbook.get_sample_data("grace_hopper.jpg", asfileobj=False)))
    photograph = ImageFile(path).page().values
    scene = np.rint(photograph.reshape(300, 2, 256, 2).mean(axis=(1, 3))).astype(np.uint8)
    return Sample(scene, Picture(scene[76:140, 98:162].copy()), (76, 98), 8)


def _thermal() -> Sample:
    """A vessel at sea with glare. The reference is from an earlier frame, at another gain."""
    now = thermal_scene(rng=1, position=(300, 180), glare=0.1, gain=1.25, offset=900)
    before = thermal_scene(rng=0)
    reference = Picture(before.frame, before.vessel).region(*before.position, before.vessel_shape)
    levels = {"range": "per-frame"}
    motion = now.position[0] - before.position[0], now.position[1] - before.position[1]
    return Sample(now.frame, reference, now.position, levels, now.vessel, before.frame, motion)


SAMPLES: dict[str, Callable[[], Sample]] = {
    "two-objects": _two_objects,
    "letters": _letters,
    "two-dots": _two_dots,
    "photograph": _photograph,
    "thermal": _thermal,
}
