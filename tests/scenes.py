"""Scenes with and without the target, of the kinds that verdicts are measured on."""

import functools
import io
import string
from pathlib import Path

import matplotlib
import numpy as np
from photographs import NAMES, crop
from PIL import Image, ImageDraw, ImageFont
from skimage import data

# No threshold was chosen on these.
OTHER_NAMES = (
    "cell",
    "hubble_deep_field",
    "immunohistochemistry",
    "retina",
    "motorcycle",
    "clock",
    "page",
    "text",
)
FONTS = ("DejaVuSans", "DejaVuSerif", "DejaVuSansMono-Bold", "STIXGeneral", "cmss10")


def jpeg(image, quality=75):
    stream = io.BytesIO()
    Image.fromarray(image).save(stream, "JPEG", quality=quality)
    return np.asarray(Image.open(stream))


def substituted(image, share, rng):
    noise = rng.integers(256, size=image.shape, dtype=np.uint8)
    return np.where(rng.random(image.shape) < share, noise, image)


def noisy(image, sigma, rng):
    return np.clip(np.rint(image + rng.normal(0, sigma, image.shape)), 0, 255).astype(np.uint8)


def with_target(rng, names=NAMES, side=160, size=None):
    """A part of a photograph, a reference with some detail cut from it, and its place."""
    size = size or int(rng.choice([32, 40, 48]))
    while True:
        scene = crop(rng.choice(names), side, rng)
        row, col = rng.integers(side - size + 1, size=2).tolist()
        reference = scene[row : row + size, col : col + size].copy()
        if reference.std() >= 10:
            return scene, reference, (row, col)


def photograph_without(rng, names=NAMES, side=160, size=None):
    first, second = rng.choice(names, 2, replace=False)
    size = size or int(rng.choice([24, 32, 40, 48]))
    return crop(first, side, rng), crop(second, size, rng, least_spread=10)


def barely_larger_without(rng, names=NAMES):
    size = int(rng.choice([24, 32, 48]))
    return photograph_without(rng, names, size + int(rng.integers(13)), size)


@functools.cache
def font(name, points):
    return ImageFont.truetype(Path(matplotlib.get_data_path(), f"fonts/ttf/{name}.ttf"), points)


def glyph(character, name, points, cell=None):
    """One black character in the middle of a white cell."""
    side = cell or round(1.3 * points)
    image = Image.new("L", (side, side), 255)
    ImageDraw.Draw(image).text((side // 2, side // 2), character, 0, font(name, points), "mm")
    return np.asarray(image)


def letters_without(rng, fonts=FONTS):
    """Twelve capitals, and another of the same font."""
    name, points = rng.choice(fonts), int(rng.choice([16, 24, 32]))
    wanted, *shown = (glyph(c, name, points) for c in rng.permutation([*string.ascii_uppercase]))
    scene = np.block([shown[:4], shown[4:8], shown[8:12]])
    return np.pad(scene, 6, constant_values=255), wanted


def digit_grid(name="DejaVuSans", points=14, cell=20):
    """A ruled grid with twelve of each digit, a "1" without its rules, and the places of those."""
    digits = np.random.default_rng(points).permutation(np.arange(120) % 10).reshape(10, 12)
    scene = np.block([[glyph(str(d), name, points, cell) for d in row] for row in digits])
    scene[::cell] = scene[:, ::cell] = 0
    places = [(int(row) * cell + 2, int(col) * cell + 2) for row, col in np.argwhere(digits == 1)]
    return scene, glyph("1", name, points, cell)[2:-1, 2:-1], places


@functools.cache
def _faces():
    """100 faces, then 100 patches that are not."""
    return np.rint(255 * data.lfw_subset()).astype(np.uint8)


def face_among_others(rng):
    tiles = _faces()[100 + rng.permutation(100)[:16]].reshape(4, 4, 25, 25)
    return np.block([list(row) for row in tiles]), _faces()[rng.integers(100)]
