"""Trials of verdicts and of changed lighting, for the tests and the benchmarks alike."""

from functools import partial

import numpy as np
import scenes
from photographs import NAMES, photograph
from scenes import FONTS, OTHER_NAMES, jpeg, substituted, with_target
from skimage import data

from jtc_sim import Experiment, Workspace, correlate

METHODS = {
    "song": {},
    "direction": {"levels": "direction"},
    "likelihood": {"method": "likelihood"},
    "weighted": {"method": "weighted"},
    "morphological": {"method": "morphological"},
    "normalised morphological": {"method": {"name": "morphological", "normalise": True}},
    "linear": {"method": "linear"},
    "rotation-tolerant": {"method": "rotation-tolerant"},
    "phase-only": {"method": "phase-only"},
    "normalised": {"method": "normalised"},
}
FILTERS = {
    "subtract": ["subtract"],
    "phase-shift": ["phase-shift"],
    "centre-block": [{"kind": "centre-block", "diameter": "0.5 mm"}],
    "power-law": ["subtract", "power-law"],
    "binarise": ["subtract", "binarise"],
    "local binarise": [{"kind": "binarise", "threshold": "local-mean"}],
    "fringe-adjust": ["fringe-adjust"],
    "clip": ["clip"],
    "robust-clip": ["robust-clip"],
}


def absent_kinds():
    return {
        "photographs": partial(scenes.photograph_without, names=OTHER_NAMES),
        "barely larger": partial(scenes.barely_larger_without, names=OTHER_NAMES),
        "letters": partial(scenes.letters_without, fonts=FONTS[3:]),
        "faces": scenes.face_among_others,
    }


def _spoiled(change):
    def make(rng):
        scene, reference, place = with_target(rng, OTHER_NAMES)
        return change(scene, rng), reference, place

    return make


PRESENT = {
    "clean": _spoiled(lambda scene, rng: scene),
    "JPEG": _spoiled(lambda scene, rng: jpeg(scene)),
    "half substituted": _spoiled(lambda scene, rng: substituted(scene, 0.5, rng)),
}


def rates(make, trials, seed=1, **keys):
    """The shares of runs that say `found` (at the target, if there is one) and that detect."""
    rng, workspace, found, detected = np.random.default_rng(seed), Workspace(), 0, 0
    for trial in range(trials):
        scene, reference, *place = make(rng)
        result = Experiment(
            scene=scene,
            reference=reference,
            true_position=place[0] if place else None,
            trial=trial,
            compute={"threads": 1},
            **keys,
        ).run(workspace=workspace)
        found += result.verdict == "found" and (not place or result.truth.found)
        detected += bool(result.detections)
    return found / trials, detected / trials


def _half_hidden(scene, place, rng):
    scene = 0.7 * scene
    scene[place[0] : place[0] + 48, place[1] : place[1] + 24] = photograph("gravel")[:48, :24]
    return scene


LIGHTING = {
    "gain 0.9": lambda scene, place, rng: 0.9 * scene,
    "gain 0.5, offset 40": lambda scene, place, rng: 0.5 * scene + 40,
    "gamma 0.5": lambda scene, place, rng: 255 * (scene / 255) ** 0.5,
    "light falling to 40%": lambda scene, place, rng: scene * np.linspace(1, 0.4, scene.shape[1]),
    "gain 0.7, 5% salt": lambda scene, place, rng: np.where(
        rng.random(scene.shape) < 0.05, 255, 0.7 * scene
    ),
    "gain 0.7, half hidden": _half_hidden,
    "80% substituted": lambda scene, place, rng: substituted(scene, 0.8, rng),
}


def lighting_hits(change, names=NAMES[:8], **keys):
    """Of four 48 × 48 crops from each photograph, sought in up to 256 × 256 pixels of it."""
    rng, hits = np.random.default_rng(11), 0
    for name in names * 4:
        side = min(256, *photograph(name).shape)
        scene, reference, place = with_target(rng, [name], side, 48)
        changed = np.rint(LIGHTING[change](scene, place, rng)).astype(np.uint8)
        hits += correlate(changed, reference, true_position=place, **keys).truth.found
    return hits


def stereo_hits(**keys):
    """Of 60 crops of the left view that lie at one depth, sought in the right view."""
    _, right, disparity = data.stereo_motorcycle()
    rng, hits, tried = np.random.default_rng(11), 0, 0
    while tried < 60:
        row, col = rng.integers([0, 80], np.subtract(disparity.shape, 32))
        box = np.s_[row : row + 32, col : col + 32]
        reference, shifts = photograph("motorcycle")[box], disparity[box]
        if np.isfinite(shifts).all() and np.ptp(shifts) < 3 and reference.std() >= 10:
            place = row, col - round(float(np.median(shifts)))
            hits += correlate(right, reference, true_position=place, **keys).truth.found
            tried += 1
    return hits
