"""Optical and digital planes against plain counting loops."""

import tracemalloc

import numpy as np
import pytest
from benches import counted, planted
from hypothesis import given, settings
from hypothesis import strategies as st
from photographs import NAMES, rotated_disc
from skimage import data

from jtc_sim import InputError, correlate

DEFINITIONS = {"song": np.equal, "morphological": np.minimum, "linear": np.multiply}


@st.composite
def cases(draw):
    shape = draw(st.tuples(st.integers(2, 19), st.integers(2, 19)))
    size = [draw(st.sampled_from([1, length]) | st.integers(1, length)) for length in shape]
    corner = [
        draw(st.sampled_from([0, length - part])) for length, part in zip(shape, size, strict=True)
    ]
    levels = draw(st.sampled_from([2, 3, 8, 256]))
    scene, _ = planted(draw(st.integers(0, 999)), shape, size, corner, levels)
    scene[tuple(corner)] = levels - 1  # a reference must not be blank
    if size != [1, 1]:
        scene[corner[0] + size[0] - 1, corner[1] + size[1] - 1] = 0
    mask = np.random.default_rng(levels).random(size) < draw(st.sampled_from([1.0, 0.6]))
    mask[0, 0] = True
    return scene, scene[corner[0] :, corner[1] :][: size[0], : size[1]], mask, levels, tuple(corner)


@settings(max_examples=120)
@given(cases(), st.sampled_from(list(DEFINITIONS)), st.booleans())
def test_planes_equal_counting_loops(case, method, exact):
    scene, reference, mask, count, corner = case
    levels = "exact" if exact else {"count": count, "range": [0, count]}
    result = correlate(scene, {"file": reference, "mask": mask}, method=method, levels=levels)
    expected = counted(scene, reference, DEFINITIONS[method], mask)
    np.testing.assert_array_equal(result.digital, expected)
    assert np.abs(result.optical - expected).max() <= 1e-5 * expected.max()
    assert result.agreement.same_peak
    assert not any("fault" in warning for warning in result.warnings)
    if method == "song":
        np.testing.assert_array_equal(np.rint(result.optical), expected)
        assert expected[result.peak.row, result.peak.col] == expected[corner] == mask.sum()


@pytest.mark.parametrize(
    ("method", "place", "peak", "at_coin", "at_origin"),
    [
        ("song", (170, 75), 2750, 2750, 132),
        ("morphological", (170, 75), 8472, 8472, 5864),
        ("linear", (99, 19), 39154, 38278, 27525),
    ],
)
def test_coins(method, place, peak, at_coin, at_origin):
    coins = data.coins()
    result = correlate(
        coins, coins[170:220, 75:130], method=method, levels={"count": 8, "range": [0, 256]}
    )
    assert result.optical.shape == (254, 330)
    assert (result.peak.row, result.peak.col) == place
    assert np.rint([result.peak.value, result.optical[170, 75], result.optical[0, 0]]).tolist() == [
        peak,
        at_coin,
        at_origin,
    ]
    assert result.agreement.max_error <= 1e-5


@pytest.mark.parametrize("method", DEFINITIONS)
def test_a_small_reference_in_a_large_bright_scene_is_still_exact(rng, method):
    scene = np.where(rng.random((1024, 1024)) < 0.9, 7, rng.integers(8, size=(1024, 1024))).astype(
        np.uint8
    )
    scene[500:508, 300:308] = reference = rng.integers(8, size=(8, 8)).astype(np.uint8)
    result = correlate(scene, reference, method=method)
    assert result.agreement.max_error <= 1e-5
    windows = np.lib.stride_tricks.sliding_window_view(scene[480:540], (8, 8))
    np.testing.assert_array_equal(
        np.rint(result.optical[480:533]), DEFINITIONS[method](windows, reference).sum(axis=(2, 3))
    )
    np.testing.assert_array_equal(np.rint(result.optical), result.digital)


def test_auto_precision_runs_again_when_the_peak_turns_out_low(rng):
    scene = (rng.random((64, 64)) < 0.002).astype(np.uint8)
    reference = np.ones((40, 40), np.uint8)
    reference[0, 0] = 0
    result = correlate(scene, reference)
    assert result.report["optics"]["precision"] == "double"
    assert result.agreement.max_error <= 1e-5


def test_memory_does_not_grow_with_the_number_of_levels(rng):
    scene = rng.integers(256, size=(200, 200)).astype(np.uint8)

    def peak_bytes(count):
        tracemalloc.start()
        correlate(
            scene,
            scene[:64, :64],
            levels={"count": count, "range": [0, 256]},
            compute={"threads": 1},
        )
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak

    peak_bytes(4)
    assert peak_bytes(256) < 1.1 * peak_bytes(4)


@pytest.mark.parametrize("method", DEFINITIONS)
def test_exact_float_values_with_nan(rng, method):
    scene = rng.choice([0.25, 1.5, 700.125], (14, 15)) - (method == "linear")
    reference = scene[3:8, 4:9].copy()
    reference[1, 1] = scene[10, 10] = np.nan

    def weight(g, f):
        return np.where(np.isnan(g + f), 0, DEFINITIONS[method](g, f))

    expected = counted(scene, reference, weight)
    np.testing.assert_allclose(
        correlate(scene, reference, method=method, levels="exact").optical,
        expected,
        atol=1e-5 * expected.max(),
    )


def test_morphological_refuses_negative_values():
    with pytest.raises(InputError, match="0 or more"):
        correlate(np.eye(5) - 0.5, np.eye(2) - 0.5, method="morphological", levels="exact")


@given(st.integers(2, 6), st.integers(0, 99))
def test_weighted_takes_any_matrix(count, seed):
    scene, reference = planted(seed, (15, 17), (5, 4), (3, 6), count)
    matrix = np.random.default_rng(seed).normal(size=(count, count))
    result = correlate(
        scene,
        reference,
        method={"name": "weighted", "matrix": matrix},
        levels={"count": count, "range": [0, count]},
    )
    expected = counted(scene, reference, lambda g, f: matrix[g.astype(int), f.astype(int)])
    np.testing.assert_allclose(result.digital, expected, atol=1e-10)
    assert np.abs(result.optical - expected).max() <= 1e-5 * np.abs(expected).max()


@pytest.mark.parametrize(
    ("name", "weight"), [*DEFINITIONS.items(), ("band", lambda g, f: abs(g - f) <= 2)]
)
def test_named_matrices(name, weight):
    scene, reference = planted(levels=8)
    result = correlate(
        scene, reference, method={"name": "weighted", "matrix": name, "tolerance": 2}
    )
    np.testing.assert_array_equal(np.rint(result.optical), counted(scene, reference, weight))


def test_a_matrix_of_the_wrong_size_names_the_levels_to_set():
    with pytest.raises(InputError, match="count: 3"):
        correlate(*planted(levels=8), method={"name": "weighted", "matrix": np.eye(3)})


def test_phase_only_is_a_digital_baseline():
    scene, reference = planted()
    result = correlate(scene, reference, method="phase-only")
    filter_ = np.exp(-1j * np.angle(np.fft.fft2(reference, scene.shape)))
    expected = np.abs(np.fft.ifft2(np.fft.fft2(scene) * filter_))[:29, :35]
    assert result.optical is None
    np.testing.assert_allclose(result.digital, expected, atol=0.02 * expected.max())
    assert (result.peak.row, result.peak.col) == (17, 9)
    assert "digital baseline" in result.summary()


def test_a_target_partly_outside_the_scene_is_found_on_request():
    whole, reference = planted(shape=(60, 60), size=(20, 20), place=(2, 38))
    scene = whole[8:, :52]
    assert not correlate(scene, reference).detections
    result = correlate(scene, reference, search={"overlap": 0.5}, true_position=[-6, 38])
    assert (result.peak.row, result.peak.col, round(result.peak.value)) == (-6, 38, 14 * 14)
    assert [(d.row, d.col) for d in result.detections] == [(-6, 38)]
    assert result.truth.found
    assert result.report["origin"] == [-10, -10]


def assert_finds_rotated(name, angles):
    rng = np.random.default_rng(3)
    for angle in angles:
        scene, reference, place = rotated_disc(name, angle, rng)
        result = correlate(scene, reference, method="rotation-tolerant", true_position=place)
        assert result.truth.error <= 2, (name, angle)
        assert result.agreement.max_error <= 1e-5
        assert not any("fault" in warning for warning in result.warnings)


def test_rotation_tolerant_song_finds_a_turned_disc():
    assert_finds_rotated("camera", (0, 45, 195))
    scene, reference, place = rotated_disc("gravel", 45, np.random.default_rng(0))
    assert not correlate(scene, reference, true_position=place).truth.found


@pytest.mark.slow
@pytest.mark.parametrize("name", NAMES)
def test_rotation_tolerant_song_at_every_15_degrees(name):
    assert_finds_rotated(name, range(0, 360, 15))


def test_a_band_too_narrow_for_exact_values_says_so():
    scene, reference = planted()
    assert (
        "reaches no other level"
        in correlate(32 * scene, 32 * reference, method="weighted").warnings[0]
    )
    assert correlate(scene, reference, method="weighted").warnings == []
