"""Folders, stacks, video and truth files; resuming; and the folder that a study writes."""

import json
import signal
import sqlite3
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tifffile
from benches import planted
from PIL import Image

from jtc_sim import Experiment, InputError, recognise, sweep
from jtc_sim.studies.recognition.result import Recognition

CONFIG = "scenes: frames\nreferences: chips\ntruth: truth.csv\n"
NOISE = "noise: {kind: substitutive, probability: 0.2}\n"
TRUTH = "scene,reference,row,col\nf1.png,a.png,17,9\nf2.png,b.png,17,9\n"


def save(name, image):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(60 * image).save(name)


@pytest.fixture
def study(cli, monkeypatch):
    """Three frames, of which f1 holds a and f2 holds b. The slow figures are left out."""
    for number, chip in ((1, "a"), (2, "b"), (10, None)):
        scene, reference = planted(number)
        save(f"frames/f{number}.png", scene)
        if chip:
            save(f"chips/{chip}.png", reference)
    Path("truth.csv").write_text(TRUTH)
    Path("study.yaml").write_text(CONFIG + NOISE)

    def run(out=None, config="study.yaml", **changes):
        with monkeypatch.context() as patch:
            patch.setattr(Recognition, "figures", lambda self: {})
            return recognise(Experiment.from_yaml(config).with_values(changes), out, workers=1)

    return run


def test_the_command_writes_its_tables_and_plots(study, cli):
    ran = cli("recognise", "study.yaml", "--out", "out", "--workers", 1)
    assert (ran.status, "2 of 2 targets are matched" in ran.out) == (0, True)
    matches = pd.read_csv("out/matches.csv")
    assert ",".join(matches).startswith("scene,page,reference,row,col,score,match,verdict,")
    assert matches.iloc[0, :5].tolist() == ["f1.png", 0, "a.png", 17, 9]
    assert json.loads(Path("out/summary.json").read_text())["auc"] == 1
    assert pd.read_csv("out/pairs.csv")["scene"].unique().tolist() == [
        "f1.png",
        "f2.png",
        "f10.png",
    ]
    assert pd.read_csv("out/confusion.csv", index_col=0).loc["b.png", "b.png"] == 1
    drawn = {path.stem for path in Path("out").glob("*.png")}
    assert drawn == {"roc", "confusion", "errors"}


def test_the_stored_config_resumes_and_a_new_truth_needs_no_light(study):
    first = study("out")
    again = study("out", "out/config.yaml")
    assert (again.computed, again.summary) == (0, first.summary)
    Path("truth.csv").write_text(TRUTH + "f10,a,3,3\n")
    assert (study("out").computed, study("out", "out/config.yaml").summary["missed"]) == (0, 1)
    assert study("out", truth=None).targets is None
    assert not Path("out/roc.csv").exists()


def test_an_unreadable_file_is_named_and_the_rest_go_on(study):
    whole, kept = study(), Path("frames/f2.png").read_bytes()
    Path("frames/f2.png").write_bytes(kept[:200])
    Path("frames/f0.png").write_bytes(b"")
    Path("chips/c.png").write_text("no image")
    Path("frames/notes.txt").write_text("not a scene")
    found = study("out")
    assert [f["scene"] or f["reference"] for f in found.failures] == ["c.png", "f0.png", "f2.png"]
    assert "Left out: f2.png: damaged" in found.describe()
    assert (found.summary["scenes"], found.summary["targets"], found.summary["hits"]) == (2, 1, 1)
    Path("frames/f2.png").write_bytes(kept)
    assert study("out").matches.equals(whole.matches)


def test_a_reference_that_is_too_large_for_one_scene_fails_that_pair_alone(study):
    save("frames/f10.png", planted()[0][:13, :13])
    save("chips/b.png", planted(2)[1][:, :10])
    found = study()
    assert [(f["scene"], f["reference"]) for f in found.failures] == [("f10.png", "a.png")]
    assert (found.summary["present_pairs"], found.summary["absent_pairs"]) == (2, 3)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda: save("frames/f1.png", planted(5)[0]), "f1.png, which has changed"),
        (lambda: Path("frames/f10.png").unlink(), "not among the scenes now"),
        (lambda: save("chips/a.png", planted(5)[1]), "other references"),
        (lambda: Path("study.yaml").write_text(CONFIG), "different config"),
    ],
)
def test_another_studys_folder_is_refused_untouched(study, change, message):
    study("out")
    before = {path: path.read_bytes() for path in Path("out").rglob("*.*")}
    change()
    with pytest.raises(InputError, match=message):
        study("out")
    assert {path: path.read_bytes() for path in Path("out").rglob("*.*")} == before


def test_a_changed_python_filter_is_noticed(study):
    study("out", **{"bench.spectrum": [lambda spectrum: spectrum]})
    assert study("out", **{"bench.spectrum": [lambda spectrum: 1 * spectrum]}).computed == 0
    with pytest.raises(InputError, match="Python filter"):
        study("out", **{"bench.spectrum": [lambda spectrum: np.abs(spectrum) ** 0.5]})


def test_patterns_lists_and_subfolders_name_their_scenes(study):
    save("frames/more/f1.png", planted(7)[0])
    names = study(scenes="frames/**/f1*.png", truth=None).pairs["scene"].unique().tolist()
    assert names == ["f1.png", "f10.png", "more/f1.png"]
    listed = study(
        scenes=["frames/f2.png", "frames/f1.png"], references=["chips/b.png", "chips/a.png"]
    )
    assert listed.matches[::-1].reset_index(drop=True).equals(study().matches)


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffScene;Reference;Row (px);Column [px]\r\nf1;a;17,0;9\r\nF2.PNG;b;17;9,0\r\n;;;\r\n",
        "# by hand\nnote\tcol\trow\treference\tscene\nx\t9\t17\tchips/a.png\tframes\\f1.png\n"
        "y\t9\t17\tb\tf2\nnothing\t\t\t\tf10\n",
        TRUTH + "f1.png,a.png,17,9\n",
    ],
)
def test_a_truth_as_people_save_it_gives_the_same_result(study, text):
    clean = study().targets
    Path("truth.csv").write_bytes(text.encode())
    assert study().targets.equals(clean)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (TRUTH + "f11.png,a.png,1,1\n", r"truth.csv, line 4: the scene 'f11.png' is not.*Did you"),
        (TRUTH + "f1.png,c.png,1,1\n", "line 4: the reference 'c.png'.*extra_rows: ignore"),
        (TRUTH + "f1.png,a.png,top,1\n", "the row 'top' is not a number"),
        (TRUTH + "f1.png,a.png,1\n", "both row and col"),
        ("scene,reference,x,y\nf1,a,9,17\n", "not under 'row' and 'col'"),
        ("scene,reference,top,left\nf1,a,17,9\n", "not under 'row' and 'col'"),
        (TRUTH + "night/f1.png,a.png,1,1\n", "the scene 'night/f1.png' is not"),
        (TRUTH + "f1.png,a.png,45,1\n", "lies outside f1.png, which is 40 × 48"),
        ("f1.png,a.png,17,9\n", "needs the headings"),
    ],
)
def test_a_doubtful_truth_is_refused_before_any_work(study, text, message):
    Path("truth.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        study("out")
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"scenes": "nowhere"}, "scenes: .*nowhere: no such file or folder"),
        ({"scenes": "."}, "holds no images"),
        ({"references": None}, "needs a file"),
        ({"scene": "frames/f1.png"}, "either 'scene' or 'scenes'"),
        ({"scenes": ["frames/f1.png"] * 2}, "listed twice"),
        ({"bench.slm": "dlp6500", "method": "linear"}, "Every scene failed.*grey"),
    ],
)
def test_a_bad_study_is_refused(study, changes, message):
    with pytest.raises(InputError, match=message):
        study(**changes)


def test_a_truth_may_name_files_that_start_with_a_hash_or_with_zeros(study):
    Path("frames/f1.png").rename("frames/#1.png")
    Path("frames/f2.png").rename("frames/002.png")
    Path("truth.csv").write_text("scene,reference,row,col\n#1.png,a,17,9\n2,b,17,9\n# f10,a,1,1\n")
    assert study().targets["outcome"].tolist() == ["hit", "hit"]


def test_rows_that_are_passed_over_are_counted_and_some_must_remain(study):
    Path("truth.csv").write_text(TRUTH + "other.png,a.png,1,1\n")
    assert "1 row(s) of the truth" in study(**{"truth.extra_rows": "ignore"}).describe()
    with pytest.raises(InputError, match="no row names"):
        study(scenes="frames/f10.png", **{"truth.extra_rows": "ignore"})


def test_a_pattern_takes_new_folders_but_not_the_studys_own(study):
    keys = {"scenes": "[fo]*/**/*.png", "truth": None}
    study("out", **keys)
    save("frames/more/f3.png", planted(7)[0])
    assert study("out", **keys).computed == 1


def test_a_project_can_move_and_its_stored_config_still_names_what_was_left_out(study):
    Path("chips/b.png").write_text("no image")
    first = study("out")
    Path("moved").mkdir()
    for name in ("frames", "out"):
        Path(name).rename(f"moved/{name}")
    assert study("moved/out", "moved/out/config.yaml").summary == first.summary


def test_a_study_of_arrays_reopens_from_its_stored_config(study):
    keys = {"scenes": [planted()[0]], "references": [planted()[1]], "truth": None}
    assert study("out", **keys).matches.equals(study("out", "out/config.yaml").matches)


def moving(count):
    scene = 60 * planted(shape=(60, 120))[0]
    return np.stack([scene[:48, number % 50 :][:, :64] for number in range(count)])


def test_a_stack_gives_positions_by_page_for_a_crop_of_its_first_frame(study):
    tifffile.imwrite("stack.tif", moving(5), photometric="minisblack")
    keys = {
        "scenes": "stack.tif",
        "references": {"crop": {"row": 8, "col": 30, "height": 16, "width": 16}},
    }
    Path("truth.csv").write_text("scene,page,reference,row,col\nstack,3,crop,8,27\n")
    found = study("out", **keys)
    assert found.matches[["page", "col"]].to_numpy().tolist() == [[n, 30 - n] for n in range(5)]
    assert (found.summary["hits"], study("out", "out/config.yaml").computed) == (1, 0)
    Path("truth.csv").write_text("scene,reference,row,col\nstack,crop,8,27\n")
    with pytest.raises(InputError, match="has 5 pages"):
        study(**keys)


def test_a_video_gives_positions_against_its_own_time(tmp_path):
    import av

    with av.open(tmp_path / "film.mkv", "w") as film:
        stream = film.add_stream("ffv1", rate=20, width=64, height=48, pix_fmt="gray")
        for frame in (*(av.VideoFrame.from_ndarray(f, "gray") for f in moving(4)), None):
            film.mux(stream.encode(frame))
    experiment = Experiment(scenes=tmp_path / "film.mkv", reference=moving(1)[0, 8:24, 30:46])
    found = recognise(experiment, workers=1)
    assert found.matches["seconds"].tolist() == pytest.approx([0, 0.05, 0.1, 0.15])
    columns = found.figures()["positions"].axes[1]
    assert columns.get_xlabel() == "Time (s)"
    assert columns.lines[0].get_xydata()[2] == pytest.approx((0.1, 28), abs=0.1)


def test_other_commands_take_the_first_pair_and_a_sweep_refuses(study):
    experiment = Experiment.from_yaml("study.yaml")
    result = experiment.run()
    assert (result.peak.row, "first scene" in result.warnings[0]) == (17, True)
    with pytest.raises(InputError, match="jtc-sim recognise"):
        sweep(experiment.with_values({"sweep.trials": 2}))


def command(*more):
    return [sys.executable, "-m", "jtc_sim", "recognise", "study.yaml", *more]


def stored(folder):
    try:
        with sqlite3.connect(f"file:{folder}/scenes.sqlite?mode=ro", uri=True) as database:
            return database.execute("SELECT COUNT(*) FROM scenes").fetchone()[0]
    except sqlite3.Error:
        return 0


def long_study(frames):
    np.save("stack.npy", moving(frames))
    np.save("chip.npy", moving(1)[0, 8:24, 50:64])
    Path("study.yaml").write_text("scenes: stack.npy\nreferences: chip.npy\n" + NOISE)


@pytest.mark.slow
def test_a_killed_study_resumes_to_the_same_rows_on_any_workers_or_a_cluster(cli):
    from distributed import Client

    long_study(600)
    with subprocess.Popen(command("--out", "killed", "--workers", "2")) as running:
        while stored("killed") < 20 and running.poll() is None:
            time.sleep(0.01)
        running.send_signal(signal.SIGKILL)
    assert 0 < recognise("study.yaml", "killed", workers=2).computed < 600
    recognise("study.yaml", "whole", workers=1)
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        recognise("study.yaml", "cluster", client=client)
    for name in ("matches.csv", "pairs.csv", "summary.json"):
        assert len({Path(out, name).read_bytes() for out in ("killed", "whole", "cluster")}) == 1


@pytest.mark.slow
def test_memory_does_not_grow_with_the_frames(cli):
    code = (
        "import jtc_sim, sys; jtc_sim.recognise('study.yaml', sys.argv[1], workers=1); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    np.save("chip.npy", moving(1)[0, 8:24, 50:64])
    crop = "{row: 0, col: 0, height: 48, width: 64}"
    Path("study.yaml").write_text(f"scenes: {{file: s.npy, crop: {crop}}}\nreferences: chip.npy\n")
    peaks = []
    for frames in (100, 1000):  # 25 and 250 MB
        np.save("s.npy", np.pad(moving(frames), ((0, 0), (0, 452), (0, 436))))
        peaks.append(int(subprocess.check_output([sys.executable, "-c", code, f"o{frames}"])))
    assert peaks[1] < 1.05 * peaks[0]
