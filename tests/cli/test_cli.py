import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from jtc_sim import Experiment, read_image
from jtc_sim.experiment.examples import example, examples
from jtc_sim.images.thermal import thermal_scene

MISSES = {"linear", "undersampled"}


STUDIES = {"recognise-digits": 100, "recognise-page": 200, "recognise-patches": 38}
STUDIES |= {"recognise-video": 78}


@pytest.mark.slow
@pytest.mark.parametrize(("name", "hits"), STUDIES.items())
def test_every_recognition_example_runs_with_no_files(cli, name, hits):
    assert cli("init", name, "--out", "my.yaml").status == 0
    assert cli("check", "my.yaml").status == 0
    assert cli("recognise", "my.yaml", "--out", "out").status == 0
    assert json.loads(Path("out/summary.json").read_text())["hits"] >= hits


@pytest.mark.parametrize("name", [name for name in examples() if name not in STUDIES])
def test_every_example_runs_as_its_comment_says(cli, name):
    assert cli("init", name, "--out", "my.yaml").status == 0
    result = Experiment.from_yaml("my.yaml").run()
    assert result.truth.found == (name not in MISSES)
    assert cli("check", "my.yaml").status == (name == "undersampled")
    if "sweep" in example(name).written:
        assert "trials" in cli("sweep", "my.yaml", "--dry-run").out


def test_the_demonstration_and_a_second_run(cli, tmp_path):
    ran = cli("run")
    assert ran.status == 0
    assert "Target found at row 146, column 26" in ran.out
    assert "Optical and digital agree" in ran.out
    second = cli("run", "--json", "--set", "noise.snr=5", "--set", "method=morphological")
    assert json.loads(second.out) == json.loads(
        (tmp_path / "results/run-002/result.json").read_text()
    )
    assert json.loads(second.out)["method"] == "morphological"
    assert cli("run", "--out", "results/run-001").status == 2


def test_a_16_bit_crop_is_found_through_glare_with_no_option(cli, rng):
    frame = thermal_scene(shape=(200, 240), position=(10, 10)).frame
    Image.fromarray(frame[120:168, 90:150]).save("chip é.TIFF")
    Image.fromarray(np.where(rng.random(frame.shape) < 0.1, 65535, frame)).save("frame.tiff")
    report = json.loads(
        cli("run", "--scene", "frame.tiff", "--reference", "chip é.TIFF", "--json").out
    )
    assert (report["peak"]["row"], report["peak"]["col"], report["warnings"]) == (120, 90, [])


def test_paths_in_a_config_are_relative_to_it_and_options_to_the_shell(cli, tmp_path, rng):
    (tmp_path / "my study").mkdir()
    scene = rng.integers(4, size=(30, 30)).astype(np.uint8)
    Image.fromarray(scene).save("my study/scene.png")
    Image.fromarray(scene[4:14, 7:17]).save("chip.png")
    (tmp_path / "my study/a.yaml").write_text("scene: scene.png\n")
    assert "row 4, column 7" in cli("run", "my study/a.yaml", "--reference", "chip.png").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run absent.yaml", "absent.yaml: no such file"),
        ("run --scene absent.png --reference small.png", "absent.png: no such file"),
        ("run --scene broken.png --reference small.png", "broken.png: damaged"),
        ("run --scene small.png --reference large.png", "larger than the 8 × 8 scene"),
        ("run --scene large.png --reference blank.png", "blank"),
        ("run --scene large.png", "--reference"),
        ("run --set bench.lens.focal_length=5kg", "not a unit"),
        ("run --set seed", "KEY=VALUE"),
        ("run --set seed=[", "--set seed"),
        ("run --out small.png", "is a file"),
        ("run huge.yaml", "limit"),
        ("init sonk", "Did you mean 'song'"),
        ("tonemap small.png small.png --force", "is the input"),
        ("tonemap small.png x.docx", "file ending"),
        ("segment broken.png out", "damaged"),
    ],
)
def test_bad_input_is_one_message_and_status_2(cli, tmp_path, rng, arguments, message):
    for name, side, levels in (("small", 8, 9), ("large", 20, 9), ("blank", 8, 1)):
        Image.fromarray(rng.integers(levels, size=(side, side)).astype(np.uint8)).save(
            f"{name}.png"
        )
    (tmp_path / "broken.png").write_bytes(b"\x89PNG")
    (tmp_path / "huge.yaml").write_text("#" * 2_000_000)
    before = set(tmp_path.iterdir())
    ran = cli(*arguments.split())
    assert (ran.status, ran.out, ran.err.count("\n")) == (2, "", 1)
    assert message in ran.err
    assert set(tmp_path.iterdir()) == before


def test_check_gives_a_table_or_json(cli):
    cli("init", "undersampled", "--out", "a.yaml")
    assert "Use a focal length of at least 66 mm" in cli("check", "a.yaml").out
    ran = cli("check", "a.yaml", "--json", "--set", "bench.lens.focal_length=66 mm")
    assert (ran.status, json.loads(ran.out)["passed"]) == (0, True)
    too_small = ["--set", "bench.slm.shape=[100, 100]"]
    assert (cli("check", "a.yaml", *too_small).status, cli("run", "a.yaml", *too_small).status) == (
        1,
        2,
    )


def test_listings(cli):
    assert "Assumed" in cli("devices").out
    assert json.loads(cli("devices", "--json").out)["slms"]["dlp6500"]["assumed"] == {
        "contrast": 1000,
        "wavelengths": [4e-7, 7e-7],
    }
    assert "bench" in json.loads(cli("schema").out)["properties"]
    assert all(name in cli("init", "--list").out for name in ("song", "thermal"))
    assert cli("init").out.startswith("# SONG")


@pytest.mark.parametrize(
    ("module", "command", "extra"),
    [
        ("bokeh", ["lab"], "lab"),
        ("distributed", ["sweep", "a.yaml", "--out", "o", "--scheduler", "x"], "dask"),
    ],
)
def test_a_missing_extra_names_its_install_command(cli, monkeypatch, module, command, extra):
    cli("init", "sweep-noise", "--out", "a.yaml")
    monkeypatch.setitem(sys.modules, module, None)
    ran = cli(*command)
    assert ran.status == 2
    assert f'pip install ".[{extra}]"' in ran.err


def test_help_imports_nothing_heavy():
    code = (
        "import sys, jtc_sim.cli; print({'numpy', 'pydantic', 'pandas', 'pint'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_files_left_out_of_a_folder_are_named(cli, tmp_path):
    (tmp_path / "in").mkdir()
    for name in ("a.png", "b.gif"):
        Image.fromarray(np.eye(9, dtype=np.uint8)).save(tmp_path / "in" / name)
    for command in ("tonemap", "segment"):
        assert "Left out 1 file(s) of other kinds, such as b.gif" in cli(command, "in", command).out


def test_tonemap_and_segment_take_a_file_a_stack_or_a_folder(cli, tmp_path):
    scenes = [
        thermal_scene(shape=(200, 300), position=(50, 40 + 60 * i), salt=0.05, rng=i)
        for i in range(2)
    ]
    first, second = (Image.fromarray(scene.frame) for scene in scenes)
    (tmp_path / "in").mkdir()
    first.save("in/=1+1.tiff")
    second.save("in/b.png")
    first.save("stack.tif", save_all=True, append_images=[Image.fromarray(scenes[1].frame)])
    for arguments in (
        "tonemap in/b.png b.png",
        "tonemap stack.tif eight.tif",
        "tonemap in eight",
        "segment in found",
        "segment in/b.png mask.png",
    ):
        assert cli(*arguments.split()).status == 0
    for path, page in (("eight.tif", 1), ("eight/b.png", None)):
        np.testing.assert_array_equal(read_image(path, page), read_image("b.png"))
    assert read_image("b.png").dtype == np.uint8
    np.testing.assert_array_equal(read_image("mask.png"), read_image("found/b-mask.png"))
    np.testing.assert_array_equal(read_image("mask-saturated.png") > 0, scenes[1].saturated)
    with (tmp_path / "found/regions.csv").open() as table:
        vessels = [
            (row["frame"], row["col"]) for row in csv.DictReader(table) if int(row["area"]) > 1000
        ]
    assert vessels == [("'=1+1", "40"), ("b", "100")]
    assert (
        cli("tonemap", "in/b.png", "b.png").status
        == cli("segment", "stack.tif", "one.png").status
        == 2
    )
