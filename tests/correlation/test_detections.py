import numpy as np
import pytest
from benches import planted
from photographs import detection_rate

from jtc_sim import Experiment, correlate
from jtc_sim.correlation.detections import Search
from jtc_sim.correlation.metrics import measure
from jtc_sim.correlation.scoring import Scale
from jtc_sim.correlation.subpixel import tip_offsets


@pytest.mark.slow
def test_three_planted_crops_give_three_detections():
    assert detection_rate(3, 100) >= 0.95
    assert detection_rate(3, 60, substituted=0.5) >= 0.8


@pytest.mark.slow
def test_scenes_without_the_target_give_none():
    assert detection_rate(0, 200) >= 198 / 200


@pytest.mark.parametrize("seed", range(5))
def test_the_two_object_scene_at_snr_0_13_gives_the_target_alone(seed):
    noise = {"kind": "substitutive", "snr": 0.13, "values": 256}
    assert [(d.row, d.col) for d in Experiment(noise=noise, seed=seed).run().detections] == [
        (146, 26)
    ]


def test_false_alarm_setting_moves_the_threshold():
    scene, reference = planted(levels=8)
    noise, strict = {"kind": "substitutive", "probability": 0.3}, {"false_alarm": 1e-90}
    assert len(correlate(scene, reference, noise=noise).detections) == 1
    assert not correlate(scene, reference, noise=noise, search=strict).detections
    assert len(correlate(scene, reference, search=strict).detections) == 1  # a perfect score


def test_subpixel_position():
    y, x = np.indices((120, 120))
    plane = 900 * np.exp(-((y - 40.3) ** 2 + (x - 71.8) ** 2) / 4)
    (found,) = Search().detect(plane, (16, 16), Scale())
    assert (found.row, found.col) == (40, 72)
    assert tip_offsets(found.around[None])[0] == pytest.approx((0.3, -0.2), abs=0.04)


def test_metrics_are_on_intensity_outside_half_the_reference():
    plane = np.ones((9, 9))
    plane[4, 4], plane[5, 5], plane[4, 6] = (
        10,
        9,
        5,
    )  # (4, 6) is just outside a 4 × 4 reference's reach
    metrics = measure(plane, (4, 4), (4, 4), (4, 4))
    others = np.array([5] + [1] * 71)
    assert metrics.discrimination == pytest.approx(0.75)
    assert metrics.pce == pytest.approx(100 / (100 + 81 + 25 + 78))
    assert metrics.psr == pytest.approx((10 - others.mean()) / others.std())
    assert measure(plane, (4, 4), (0, 0), (4, 4)).discrimination == 0


def test_undefined_metrics_are_null_and_ties_are_reported():
    scene, reference = planted()
    report = correlate(scene, scene).report
    assert report["metrics"] == {"discrimination": None, "pce": 1.0, "psr": None}
    scene[0:12, 30:44] = reference
    result = correlate(scene, reference)
    assert (result.peak.row, result.peak.col, result.ties) == (0, 30, 1)
    assert any("not unique" in warning for warning in result.warnings)
