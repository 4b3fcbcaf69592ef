"""Segmentation of frames as cameras give them: vignetted, clipped, and with telemetry."""

import numpy as np
import pytest
from PIL import Image

from jtc_sim import Experiment, robust


def lepton(rng):
    frame = rng.normal(8000, 20, (122, 160))
    frame[50:58, 60:70] += rng.normal(400, 40, (8, 10))
    return frame


def largest(found):
    region = found.regions()[0]
    return region.row, region.col, region.area


@pytest.mark.parametrize("seed", range(3))
def test_targets_fainter_than_the_vignetting_are_found(seed):
    rng, (y, x) = np.random.default_rng(seed), np.mgrid[-1:1:256j, -1:1:320j]
    frame = 7000 * np.cos(0.2 * np.hypot(y - 0.2, x + 0.1)) ** 4 + rng.normal(0, 8, y.shape)
    targets = np.zeros(y.shape, bool)
    targets[100:112, 150:162] = targets[10:22, 15:27] = True
    frame = (frame + 100 * targets).astype(np.uint16)
    mask = robust.segment(frame, rng=seed).mask
    assert mask[targets].mean() >= 0.9
    assert mask[~targets].mean() < 0.002
    assert not robust.segment(frame, flatten=False).mask[10:22, 15:27].any()


def test_a_sharp_horizon_is_not_smeared(rng):
    frame = lepton(rng)
    frame[62:] -= 900
    assert largest(robust.segment(frame)) == (50, 60, 80)


@pytest.mark.parametrize("turns", range(4))
def test_telemetry_lines_are_not_the_target(rng, turns):
    frame = lepton(rng)
    frame[-2:] = rng.integers(65536, size=(2, 160)) * (rng.random((2, 160)) < 0.7)
    frame = np.rot90(frame.astype(np.uint16), turns)
    assert robust.segment(frame).telemetry.sum() == 320
    reference = Experiment(scene=frame, reference={"segment": True}).setup().inputs.reference
    assert sorted(reference.shape) == [8, 10]


@pytest.mark.parametrize("full_scale", [65535, 65520, 16383])
def test_a_small_glint_is_saturation_at_any_full_scale(rng, full_scale):
    frame = lepton(rng).astype(np.uint16)
    frame[5:8, 5:8] = full_scale
    found = robust.segment(frame)
    assert (found.saturated.sum(), found.mask[5:8, 5:8].sum()) == (9, 0)


@pytest.mark.parametrize("value", [200, 255])
def test_a_drawn_square_is_a_region_and_glare_is_named(cli, rng, value):
    drawn = np.zeros((100, 100), np.uint8)
    drawn[40:60, 40:60] = value
    assert largest(robust.segment(drawn)) == (40, 40, 400)
    Image.fromarray(np.maximum(drawn, rng.integers(30, size=drawn.shape, dtype=np.uint8))).save(
        "a.png"
    )
    assert "400 saturated pixel(s) were taken for glare" in cli("segment", "a.png", "out").out


def test_masked_pixels_are_neither_background_nor_anomaly(rng):
    frame = lepton(rng)
    frame[:, :40] = -9999
    assert largest(robust.segment(np.ma.masked_equal(frame, -9999))) == (50, 60, 80)
