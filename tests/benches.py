"""Benches and scenes that several test files use."""

from pathlib import Path

import numpy as np

ROOT = Path(__file__).parent.parent

DMD = {
    "slm": {"device": "dlp6500"},
    "lens": {"focal_length": "120 mm"},
    "camera": {"device": "imx174"},
    "second_slm": {"device": "pluto-2"},
}
# The same devices cut down to a few hundred pixels, for the letters sample.
SMALL = {
    "slm": {"device": "dlp6500", "shape": [140, 300]},
    "lens": {"focal_length": "40 mm"},
    "camera": {"device": "imx174", "shape": [400, 560]},
    "second_slm": {"device": "pluto-2", "shape": [400, 560]},
}


def planted(seed=0, shape=(40, 48), size=(12, 14), place=(17, 9), levels=4):
    """A random scene, and the reference that sits at `place` in it."""
    scene = np.random.default_rng(seed).integers(levels, size=shape).astype(np.uint8)
    return scene, scene[place[0] : place[0] + size[0], place[1] : place[1] + size[1]].copy()


def counted(scene, reference, weight, mask=None):
    """Σ weight(g, f) at every placement, by a plain loop."""
    height, width = reference.shape
    mask = np.ones(reference.shape, bool) if mask is None else mask
    plane = np.zeros(np.subtract(scene.shape, reference.shape) + 1)
    for row, col in np.ndindex(plane.shape):
        patch = scene[row : row + height, col : col + width]
        plane[row, col] = np.sum(weight(patch[mask].astype(float), reference[mask].astype(float)))
    return plane


def relative_l2(found, expected):
    return np.linalg.norm(found - expected) / np.linalg.norm(expected)
