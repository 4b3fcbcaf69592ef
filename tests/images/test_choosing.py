"""Names, axes, folders and odd file names, from the config, the command line and the lab."""

import base64
import io
import os
import sys
from pathlib import Path

import numpy as np
import pytest
from labs import state
from PIL import Image

from jtc_sim import Experiment, InputError, Result, Workspace, correlate, read_image, robust, sweep
from jtc_sim.images.reading import Stack
from jtc_sim.lab.uploads import read_upload

FILM = np.random.default_rng(0).integers(256, size=(6, 32, 32)).astype(np.uint8)
SCENE, CHIP, MASK = FILM[0], FILM[0, 5:15, 9:21], np.arange(120).reshape(10, 12) < 50
LATIN = os.fsdecode(b"caf\xe9")
any_bytes_in_names = pytest.mark.skipif(sys.platform != "linux", reason="names must be Unicode")


@pytest.fixture
def shot(tmp_path):
    path = tmp_path / "shot.npz"
    np.savez(path, scene=SCENE, moved=np.roll(SCENE, 3, 0), chip=CHIP, mask=MASK, film=FILM.T)
    return lambda name, **keys: {"file": str(path), "name": name, **keys}


def test_scene_reference_and_mask_come_from_one_file_and_are_saved(shot, tmp_path):
    result = correlate(shot("scene"), shot("chip", mask=shot("mask")))
    assert (result.peak.row, result.peak.col, result.peak.value) == (5, 9, pytest.approx(50))
    result.save(tmp_path / "out")
    (tmp_path / "shot.npz").unlink()
    again = Experiment.from_yaml(tmp_path / "out/config.yaml").run()
    np.testing.assert_array_equal(again.optical, Result.load(tmp_path / "out").optical)


def test_a_workspace_and_a_sweep_tell_names_apart(shot, tmp_path):
    experiment, workspace = Experiment(scene=shot("scene"), reference=shot("chip")), Workspace()
    assert experiment.run(workspace=workspace).peak.row == 5
    assert experiment.with_values({"scene.name": "moved"}).run(workspace=workspace).peak.row == 8
    study = experiment.with_values({"sweep": {"over": {"scene.name": ["scene", "typo"]}}})
    with pytest.raises(InputError, match="no array named 'typo'"):
        sweep(study, tmp_path / "out")


@pytest.mark.parametrize("key", ["scene", "reference", "reference.mask"])
def test_the_question_names_the_key_that_answers_it(shot, key):
    experiment = Experiment(scene=shot("scene"), reference=shot("chip", mask=shot("mask")))
    with pytest.raises(InputError, match=rf"5 arrays.*--set {key}\.name="):
        experiment.with_values({f"{key}.name": None}).run()


@pytest.mark.parametrize(
    ("reference", "message"),
    [
        ({"name": "chip"}, "reference: 'name' and 'axes' choose within a file"),
        ({"file": "a", "mask": {"page": 1}}, r"reference\.mask: 'file' is missing"),
        ({"file": "a", "mask": {"file": "a", "nme": "m"}}, r"mask\.nme: .*mean 'name'"),
        ({"file": "a", "axes": "last"}, r"reference\.axes: must be 'pages-first'"),
    ],
)
def test_mistaken_keys(reference, message):
    with pytest.raises(InputError, match=message):
        Experiment(reference=reference)


def test_a_bare_mask_adds_nothing_to_a_sweeps_fingerprint():
    written = {"file": "chip.png", "mask": "mask.png"}
    reference = Experiment(reference=written).config.reference
    assert reference.model_dump(mode="json", exclude_defaults=True) == written


def test_axes_in_a_config(shot):
    assert correlate(shot("film", axes="pages-last", page=0), CHIP.T).peak.row == 9


def test_name_and_axes_on_the_command_line(cli, shot):
    asked = cli("tonemap", "shot.npz", "out")
    assert asked.status == 2 and "--name film" in asked.err
    assert "--axes pages-last" in cli("tonemap", "shot.npz", "out", "--name", "film").err
    answers = "--name", "film", "--axes", "pages-last"
    assert "Wrote 6 frame" in cli("tonemap", "shot.npz", "out", *answers).out
    np.testing.assert_array_equal(read_image("out/shot-page0004.png"), robust.tonemap(FILM[4].T))
    assert "in 6 frame" in cli("segment", "shot.npz", "regions", *answers).out


def test_a_folders_frames_are_of_one_kind(cli):
    Path("in").mkdir()
    Path("in/preview.mp4").write_bytes(b"never opened")
    for number in (10, 2):
        np.savez(f"in/f{number}.npz", SCENE)
    assert Stack(Path("in")).names == ["f2", "f10"]
    Image.fromarray(SCENE).save("in/f2.png")
    assert Stack(Path("in")).names == ["f2"]
    assert "Left out 3 file" in cli("tonemap", "in", "out").out


def test_a_flir_preview_is_read_only_when_asked_for(tmp_path):
    Image.fromarray(SCENE).save(plain := tmp_path / "plain.jpg")
    data, segment = plain.read_bytes(), b"\xff\xe1\x00\x0eFLIR\x00\x01\x00\x00FFF\x00"
    (flir := tmp_path / "IR.jpg").write_bytes(data[:2] + segment + data[2:])
    with pytest.raises(InputError, match=r"IR\.jpg: is a FLIR.*flyr\.unpack.*name: preview"):
        read_image(flir)
    np.testing.assert_array_equal(read_image(flir, name="preview"), read_image(plain))


@any_bytes_in_names
def test_frames_whose_names_are_not_utf8(cli):
    Path("in").mkdir()
    spot = SCENE // 16
    spot[4:7, 4:7] = np.arange(200, 209).reshape(3, 3)
    for name in (LATIN, "plain"):
        Image.fromarray(spot).save(f"in/{name}.png")
    Path(f"in/{LATIN}.txt").touch()
    assert "caf%E9.txt" in cli("tonemap", "in", "toned").out
    assert "caf%E9," in Path("toned/limits.csv").read_text("utf-8")
    assert Path("toned/caf%E9.png").exists()
    assert cli("segment", "in", "found").status == 0
    assert "caf%E9," in Path("found/regions.csv").read_text("utf-8")
    assert "caf%E9.txt: damaged" in cli("tonemap", f"in/{LATIN}.txt", "x.png").err


@any_bytes_in_names
def test_a_run_on_a_name_that_is_not_utf8(cli):
    Image.fromarray(SCENE).save(f"{LATIN}.png")
    np.save(f"{LATIN}.npy", CHIP)
    ran = cli("run", "--scene", f"{LATIN}.png", "--reference", f"{LATIN}.npy", "--out", "out")
    assert ran.status == 0 and Path("out/inputs/caf%E9.png").exists()
    assert Experiment.from_yaml("out/config.yaml").run().peak == Result.load("out").peak


def test_a_mask_is_named_by_set_and_read_again_when_its_file_differs(tmp_path):
    workspace, path = Workspace(), tmp_path / "masks.npz"
    for mask in (MASK, ~MASK):
        np.savez(path, wanted=mask, other=mask)
        experiment = Experiment(scene=SCENE, reference={"file": CHIP, "mask": path})
        named = experiment.with_values({"reference.mask.name": "wanted"})
        named.setup()  # holds the file
        assert named.run(workspace=workspace).peak.value == pytest.approx(mask.sum())


def test_the_lab_takes_the_likeliest_reading_and_says_so():
    stream = io.BytesIO()
    np.savez(stream, chip=CHIP, film=FILM.T)
    encoded = base64.b64encode(stream.getvalue()).decode()
    upload = read_upload("shot.npz", encoded)
    experiment, note = state(1).with_upload(upload).experiment, upload.note
    assert "first of its 6 pages" in note and "name: film, axes: pages-last" in note
    np.testing.assert_array_equal(experiment.setup().scene.values, SCENE.T)
