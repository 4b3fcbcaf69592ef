"""Counts that share a transform as the digits of one number."""

from dataclasses import replace

import numpy as np
import pytest
from benches import counted

from jtc_sim import Experiment
from jtc_sim.correlation.digital import correlate_digitally

METHODS = {
    "song": ("song", np.equal),
    "morphological": ("morphological", np.minimum),
    "band": ({"name": "weighted", "matrix": "band", "tolerance": 2}, lambda g, f: abs(g - f) <= 2),
}


def prepared(scene, reference, method):
    levels = {"count": 16, "range": [0, 16]}
    setup = Experiment(scene=scene, reference=reference, method=method, levels=levels).setup()
    return setup.images, setup.scoring()


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("shape", [(1, 1), (2, 3), (9, 7), (30, 30)])
def test_counts_equal_counting_loops_with_every_digit_full(rng, name, shape):
    """Copies that are a level or more off fill the digits beside the wanted one."""
    method, definition = METHODS[name]
    reference = rng.integers(3, 13, shape)
    scene = np.hstack([reference + step for step in range(-3, 4)] + [rng.integers(16, size=shape)])
    images, scoring = prepared(scene, reference, method)
    assert scoring.most_matches == sum(pair.reference.sum() for pair in scoring.slices)
    np.testing.assert_array_equal(
        correlate_digitally(images, scoring), counted(scene, reference, definition)
    )


@pytest.mark.parametrize("side", [13, 31, 144])  # the largest with five, four and three digits
def test_rounding_changes_no_count_at_its_worst(rng, side):
    """The scene is nearly all in its largest digit, and the reference in its own."""
    scene = np.where(rng.random((500, 500)) < 0.05, rng.integers(16, size=(500, 500)), 0)
    for level in (2, 3, 4):
        reference = np.full((side, side), level)
        reference.flat[:16] = range(16)
        images, scoring = prepared(scene, reference, "song")
        one_by_one = correlate_digitally(images, replace(scoring, most_matches=None))
        np.testing.assert_array_equal(correlate_digitally(images, scoring), one_by_one)
