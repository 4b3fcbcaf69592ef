"""Photographs from inside scikit-image's wheel, and the detection trials made from them."""

import functools

import numpy as np
from scipy import ndimage
from skimage import data

from jtc_sim import Experiment, Workspace, correlate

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
    image = data.stereo_motorcycle()[0] if name == "motorcycle" else getattr(data, name)()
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


def rotated_disc(name, angle, rng):
    """A disc 64 pixels across, turned and pasted into another photograph."""
    patch = crop(name, 65, np.random.default_rng(len(name)), least_spread=12)
    disc = np.hypot(*(np.indices((65, 65)) - 32)) <= 32
    scene = crop("coffee" if name != "coffee" else "camera", 128, rng)
    place = tuple(rng.integers(64, size=2).tolist())
    turned = ndimage.rotate(patch, angle, reshape=False, order=1, mode="nearest")
    scene[place[0] : place[0] + 65, place[1] : place[1] + 65][disc] = turned[disc]
    return scene, {"file": patch, "mask": disc}, place


def likelihood_hit_rates(ratio, trials):
    """Hits on 32 × 32 crops of the coins, with p = 0.95 and P(level) ∝ ratio^level."""
    scene, rng = photograph("coins")[150:278, 50:178], np.random.default_rng(0)
    noise = {
        "kind": "substitutive",
        "probability": 0.95,
        "values": np.repeat(ratio ** np.arange(8), 32),
    }
    methods = {
        "song": "song",
        "true histogram": "likelihood",
        "scene's histogram": {"name": "likelihood", "histogram": "scene"},
    }
    hits = dict.fromkeys(methods, 0)
    for trial in range(trials):
        row, col = rng.integers(97, size=2)
        reference = {"crop": {"row": row, "col": col, "height": 32, "width": 32}}
        for name, method in methods.items():
            levels = {"count": 8, "range": [0, 256]}
            result = correlate(
                scene,
                reference,
                method=method,
                noise=noise,
                levels=levels,
                trial=trial,
                compute={"threads": 1},
            )
            hits[name] += result.truth.error == 0
    return {name: count / trials for name, count in hits.items()}


def detection_rate(targets, trials, *, substituted=0.0, bench=None):
    """The share of scenes in which exactly the planted targets are detected."""
    rng, workspace, right = np.random.default_rng(targets), Workspace(), 0
    noise = {"kind": "substitutive", "probability": substituted, "values": 256}
    for trial in range(trials):
        scene, reference = unrelated_pair(rng)
        places = plant(scene, reference, targets, rng)
        experiment = Experiment(
            scene=scene, reference=reference, noise=noise, bench=bench, trial=trial
        )
        found = experiment.run(workspace=workspace).detections
        right += sorted((d.row, d.col) for d in found) == sorted(places)
    return right / trials


def full_hd(name):
    """A photograph enlarged to 1080 × 1920, and so smoother than a real frame of that size."""
    image = photograph(name).astype(float)
    large = ndimage.zoom(image, max(np.divide((1080, 1920), image.shape)) + 0.01)
    return np.clip(np.rint(large[:1080, :1920]), 0, 255).astype(np.uint8)


def subpixel_errors(names, trials, size=48, seed=1, **keys):
    """On each axis, for crops of scenes that are shifted by splines."""
    rng, errors = np.random.default_rng(seed), []
    for name in names * trials:
        while (scene := crop(name, size + 32, rng))[16:-16, 16:-16].std() < 8:
            pass
        shift = rng.uniform(-0.5, 0.5, 2)
        moved = np.clip(np.rint(ndimage.shift(1.0 * scene, shift, mode="nearest")), 0, 255)
        found = correlate(moved.astype(np.uint8), scene[16:-16, 16:-16], **keys).detections
        errors += [np.subtract((d.subpixel_row, d.subpixel_col), 16 + shift) for d in found[:1]]
    return np.array(errors)
