"""Controls, and the address that holds them."""

import base64
import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from labs import BY_NAME, state
from PIL import Image

from jtc_sim import InputError
from jtc_sim.experiment.examples import example
from jtc_sim.lab.controls import CONTROLS, NO_RANGE
from jtc_sim.lab.state import FURTHER_KEYS, state_at
from jtc_sim.lab.uploads import read_upload

NUMBERS = {
    "reference": "3,4,20,22",
    "noise": "0.4",
    "brightness": "0.8",
    "wavelength": "532",
    "separation": "24,150",
    "focal-length": "80",
    "defocus": "3",
    "exposure": "0.01",
}
SETTINGS = [(name, option) for name, each in CONTROLS.items() for option in each.options]
SETTINGS += [*NUMBERS.items(), ("exposure", "bracket")]
RICH = example("thermal").written | {
    "method": {"name": "weighted", "tolerance": 2},
    "noise": [{"kind": "gain", "gain": [0.8, 1.2]}, {"kind": "substitutive", "snr": 3}],
    "bench": {
        "slm": {"device": "dlp6500", "contrast": 400},
        "camera": {"pitch": "9 um", "exposure": "3 ms", "beam_block": "0.2 mm"},
        "spectrum": ["subtract", {"kind": "clip", "quantile": 0.9}],
        "second_lens": {"focal_length": "200 mm"},
    },
}


@pytest.mark.parametrize("lesson", [3, RICH], ids=["lesson", "rich"])
def test_a_control_shows_its_value_changes_no_other_and_can_be_put_back(lesson):
    start = state(lesson)
    # What a new scene, a camera or a kind of level brings with it.
    brings = {"scene": {"reference", "grey-range"}, "camera": {"camera-bits"}}
    brings["grey-levels"] = {"grey-range"}
    for name, value in SETTINGS:
        changed = start.changed({name: value})
        assert changed.value(name) == value
        moved = {other for other in CONTROLS if changed.value(other) != start.value(other)}
        assert moved <= {name} | brings.get(name, set())
        back = changed.changed({name: start.value(name)})
        assert (back.experiment.config, back.address) == (start.experiment.config, start.address)


def test_what_belongs_to_no_device_or_count_stays():
    camera = state(RICH, camera="imx174").experiment.config.bench.camera
    assert (camera.exposure, camera.beam_block, camera.pitch[0]) == (3e-3, 2e-4, 5.86e-6)
    for steps in (["16"], ["default", "16"], ["direction", "16"]):
        now = state(RICH)
        for value in steps:
            now = now.changed({"grey-levels": value})
        levels = now.experiment.config.levels
        assert (levels.count, levels.range, levels.alpha) == (16, "per-frame", 10)
    assert state(1, scene="thermal", grey_levels=4).experiment.config.levels.range == "per-frame"
    assert state(9, grey_range="each median", grey_levels="exact").value("grey-range") == NO_RANGE


def test_a_range_and_a_mended_beam_block_outlive_other_controls():
    ranged = state(9, grey_range="each median")
    default = ranged.changed({"grey-levels": "default"})
    assert (default.value("grey-levels"), default.value("grey-range")) == ("default", "each median")
    assert default.changed({"grey-levels": "8"}).address == ranged.address
    assert state(RICH, scene="photograph").value("grey-range") == "each median"
    blocked = state(RICH).changed({"bench.camera.beam_block": "0.1 mm"})
    assert blocked.changed({"camera": "imx250"}).experiment.config.bench.camera.beam_block == 1e-4


def test_a_scene_gets_its_box_and_separation_back():
    boxed = state(3, reference="3,4,20,22", separation="0,400")
    other = boxed.changed({"scene": "letters"})
    assert other.settings == {"scene": "letters"}
    assert other.changed({"scene": "photograph"}).settings == boxed.settings


@given(st.integers(1, 9), st.lists(st.sampled_from(SETTINGS), max_size=6))
def test_the_address_gives_the_same_experiment(lesson, settings):
    now = state(lesson)
    for name, value in settings:
        now = now.changed({name: value})
    again = state_at(now.address, BY_NAME, {})
    assert (again.experiment.config, again.notes) == (now.experiment.config, ())


@pytest.mark.parametrize("name", [*CONTROLS, *FURTHER_KEYS, "bench.slm.response", "scene.file"])
def test_no_address_names_a_file(tmp_path, name):
    (path := tmp_path / "device.yaml").write_text("pitch: 9 um\n")
    now = state_at(f"lesson=3&{name}={path}", BY_NAME, {})
    assert now.address == "lesson=3"
    assert "left out" in now.notes[0]


@pytest.mark.parametrize(
    "query", ["noise=nan", "noise=2", "focal-length=0", "separation=5", "scene=upload-0.png"]
)
def test_a_bad_setting_is_left_out_and_the_rest_are_taken(query):
    now = state_at(f"lesson=2&{query}&method=linear", BY_NAME, {})
    assert (now.address, len(now.notes)) == ("lesson=2&method=linear", 1)


def test_an_unknown_lesson_opens_the_first():
    now = state_at("lesson=yours&noise=0.5", BY_NAME, {})
    assert (now.address, now.notes) == ("lesson=1", ("This lab has no lesson 'yours'.",))


def encoded(array):
    stream = io.BytesIO()
    Image.fromarray(array).save(stream, "PNG")
    return base64.b64encode(stream.getvalue()).decode()


def test_a_large_upload_is_scaled_down_at_its_own_depth(rng):
    photo = np.kron(rng.integers(65536, size=(60, 80)), np.ones((20, 20))).astype(np.uint16)
    upload = read_upload("../../big.png", encoded(photo))
    assert "1200 × 1600 to 240 × 320" in upload.note
    result = state(3, method="song").with_upload(upload).experiment.run()
    np.testing.assert_array_equal(result.arrays["scene"], photo[::5, ::5])
    assert result.truth.found


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ("aGVsbG8=", "damaged"),
        ("", "damaged"),
        ("a", "whole"),
        (encoded(np.full((20, 20), 75, np.uint8)), "x.png: is blank"),
        (None, "larger than 30 MB"),
        (encoded(np.eye(3, dtype=np.uint8)), "too small"),
    ],
)
def test_bad_uploads_name_their_cause(data, cause):
    with pytest.raises(InputError, match=cause):
        read_upload("x.png", data)
