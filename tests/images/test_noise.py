import numpy as np
import pytest

from jtc_sim import Experiment, InputError

SCENE = np.full((300, 300), 100, np.uint8)
SCENE[:10, :10] = np.arange(100).reshape(10, 10) + 101


def noisy(noise, scene=SCENE, **keys):
    crop = {"crop": {"row": 0, "col": 0, "height": 10, "width": 10}}
    return Experiment(scene=scene, reference=crop, noise=noise, **keys).setup().scene.values


def substituted(values, **strength):
    return noisy({"kind": "substitutive", "values": values, **(strength or {"probability": 1})})


def test_snr_counts_the_pixels_drawn():
    assert np.mean(substituted(50, snr=0.25) < 50) == pytest.approx(0.8, abs=0.005)


def test_more_noise_only_adds_to_the_same_scene():
    less, more = (substituted(50, probability=p) for p in (0.3, 0.6))
    np.testing.assert_array_equal(less[less < 50], more[less < 50])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (4, {0: 0.25, 1: 0.25, 2: 0.25, 3: 0.25}),
        ([1, 0, 3], {0: 0.25, 2: 0.75}),
        ([[7, 1], [300, 4], [9, 0]], {7: 0.2, 300: 0.8}),
        ("salt-and-pepper", {0: 0.5, 255: 0.5}),
        ("salt", {255: 1}),
    ],
)
def test_distributions(values, expected):
    drawn, counts = np.unique(substituted(values), return_counts=True)
    assert dict(zip(drawn.tolist(), counts / SCENE.size, strict=True)) == pytest.approx(
        expected, abs=0.006
    )


def test_default_and_gaussian_values():
    assert (substituted("uniform").min(), substituted("uniform").max()) == (100, 200)
    drawn = substituted({"mean": 60, "sigma": 9})
    assert (drawn.mean(), drawn.std()) == pytest.approx((60, 9), abs=0.15)


def test_additive_noise_and_gain_clip_like_a_sensor():
    assert noisy({"kind": "gaussian", "sigma": 5})[10:].std() == pytest.approx(5, rel=0.02)
    np.testing.assert_array_equal(
        noisy({"kind": "gain", "gain": 2, "offset": -3}), np.minimum(2 * SCENE.astype(int) - 3, 255)
    )
    gains = [
        noisy({"kind": "gain", "gain": [0.7, 1.5]}, trial=trial)[-1, -1] / 100
        for trial in range(40)
    ]
    assert 0.7 <= min(gains) < 0.85 < 1.35 < max(gains) <= 1.5


def test_clutter_spares_the_target():
    cluttered = noisy({"kind": "clutter", "mean": 120, "sigma": 20})
    np.testing.assert_array_equal(cluttered[:10, :10], SCENE[:10, :10])
    assert (cluttered[10:].mean(), cluttered[10:].std()) == pytest.approx((120, 20), abs=0.5)
    with pytest.raises(InputError, match="true_position"):
        Experiment(scene=SCENE, reference=SCENE[:10, :10], noise="clutter").run()


def test_neighbouring_seeds_and_trials_share_nothing():
    noise = {"kind": "substitutive", "probability": 1, "values": 256}
    scenes = [noisy(noise, seed=seed, trial=trial).ravel() for seed in (0, 1) for trial in (0, 1)]
    assert np.abs(np.corrcoef(scenes) - np.eye(4)).max() < 0.02
