"""Photographs from inside scikit-image's wheel, and the detection trials made from them."""

import functools

import numpy as np
from skimage import data

NAMES = (
    "camera",
    "coins",
    "astronaut",
    "brick",
    "grass",
    "gravel",
    "coffee",
    "chelsea",
    "moon",
    "rocket",
)


@functools.cache
def photograph(name):
    image = getattr(data, name)()
    return image if image.ndim == 2 else np.rint(image @ [0.299, 0.587, 0.114]).astype(np.uint8)


def crop(name, size, rng, least_spread=0):
    image = photograph(name)
    while True:
        row, col = (rng.integers(length - size + 1) for length in image.shape)
        patch = image[row : row + size, col : col + size]
        if patch.std() >= least_spread:
            return patch.copy()


def unrelated_pair(rng):
    """A 256 × 256 scene, and a 40 × 40 reference from another photograph."""
    first, second = rng.choice(NAMES, 2, replace=False)
    return crop(first, 256, rng), crop(second, 40, rng, least_spread=10)


def plant(scene, reference, count, rng):
    """Copy the reference into the scene `count` times, with no overlap."""
    size, places = len(reference), []
    while len(places) < count:
        place = tuple(rng.integers(len(scene) - size + 1, size=2).tolist())
        if all(max(abs(place[0] - row), abs(place[1] - col)) >= size for row, col in places):
            places.append(place)
            scene[place[0] : place[0] + size, place[1] : place[1] + size] = reference
    return places
