"""Nothing of the user's is replaced, and nothing half made is left."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from benches import planted
from PIL import Image

from jtc_sim import InputError, Result, correlate
from jtc_sim.experiment import planes, result
from jtc_sim.storage.outputs import new_folder, numbered_folder, replacing


def make(folder, command="export", names=("a.png", "camera/0000.png"), force=False):
    with new_folder(folder, command, force=force) as scratch:
        for name in names:
            (scratch / name).parent.mkdir(exist_ok=True)
            (scratch / name).write_bytes(os.urandom(8))


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("mine", "again", "message"),
    [
        ("camera/0000.png", {}, "0000.png has changed since `export` wrote it"),
        ("camera/0000.png", {"names": ["a.png"]}, "0000.png has changed"),
        ("b.png", {"names": ["a.png", "b.png"]}, "Nothing records that `export` wrote .*b.png"),
        ("notes.txt", {"command": "run"}, "the output of `export`, which `run` does not"),
        (".written", {}, "holds other files"),
    ],
)
def test_force_replaces_only_the_commands_own_unchanged_files(tmp_path, mine, again, message):
    make(tmp_path)
    (tmp_path / mine).write_text("measured")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=message):
        make(tmp_path, force=True, **again)
    assert contents(tmp_path) == before


def test_a_users_own_manifest_and_config_are_not_an_export(cli, tmp_path):
    Path("mine").mkdir()
    for name in ("manifest.json", "config.yaml"):
        Path("mine", name).write_text("scene: {sample: letters}")
    before = contents(tmp_path)
    assert "holds other files" in cli("export", "mine/config.yaml", "--out", "mine", "--force").err
    assert contents(tmp_path) == before


def test_single_files_are_guarded_alike(cli, rng):
    for name in ("a.png", "measured.png"):
        Image.fromarray(rng.integers(4000, size=(30, 30), dtype=np.uint16)).save(name)
    measured = Path("measured.png").read_bytes()
    assert (
        "that `tonemap` wrote measured.png"
        in cli("tonemap", "a.png", "measured.png", "--force").err
    )
    assert Path("measured.png").read_bytes() == measured
    assert cli("segment", "a.png", "mask.png").status == 0
    assert cli("segment", "measured.png", "mask.png", "--force", "--k", 1).status == 0
    Path("mask-regions.csv").write_text("my notes")
    before = contents(Path())
    assert "mask-regions.csv has changed" in cli("segment", "a.png", "mask.png", "--force").err
    assert contents(Path()) == before
    assert [
        cli("init", name, "--out", "a.yaml", "--force").status for name in ("song", "demo")
    ] == [0, 0]
    Path("a.yaml").write_text("seed: 4")
    assert cli("init", "--out", "a.yaml", "--force").status == 2
    assert Path("a.yaml").read_text() == "seed: 4"


def test_commands_at_once_get_a_folder_each(tmp_path):
    def run(_):
        with numbered_folder(tmp_path, "run") as folder:
            make(folder)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(run, range(6)))
    assert sorted(p.name for p in tmp_path.iterdir()) == [f"run-00{n}" for n in range(1, 7)]


def test_what_a_killed_command_left_is_cleared_and_a_live_ones_is_not(tmp_path):
    code = (
        "import os, pathlib; from jtc_sim.storage.outputs import new_folder\n"
        "with new_folder(pathlib.Path('dead'), 'run'): os._exit(1)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=False)
    assert list(tmp_path.glob(".partial-*"))
    (tmp_path / ".partial-0123abcd").mkdir()  # as version 0.1 left them, with no lock
    (tmp_path / ".partial-notes").mkdir()
    with new_folder(tmp_path / "slow", "run") as scratch:
        make(tmp_path / "quick")
        assert scratch.exists()
    assert sorted(p.name for p in tmp_path.iterdir()) == [".partial-notes", "quick", "slow"]


def test_a_lock_that_is_about_to_be_taken_is_left_and_an_old_one_is_not(tmp_path):
    new, old = tmp_path / ".partial-0123abcd.lock", tmp_path / ".partial-4567abcd.lock"
    new.touch()
    old.touch()
    os.utime(old, (0, 0))
    make(tmp_path / "run")
    assert list(tmp_path.glob(".partial-*")) == [new]


def test_writers_in_one_folder_lose_none_of_each_others_files(tmp_path):
    def write(number):
        with replacing(tmp_path / f"{number}.txt") as scratch:
            scratch.write_text(str(number))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(write, range(200)))
    assert sorted(int(path.read_text()) for path in tmp_path.iterdir()) == list(range(200))


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
def test_printing_to_a_full_disk_gives_one_message():
    with Path("/dev/full").open("w") as full:
        command = [sys.executable, "-m", "jtc_sim", "init"]
        ran = subprocess.run(command, stdout=full, stderr=subprocess.PIPE, text=True, check=False)
    assert (ran.returncode, ran.stderr) == (2, "Error: the output: No space left on device.\n")


def test_large_display_planes_are_reduced_on_true_axes_and_scores_stay_whole(tmp_path, monkeypatch):
    whole = correlate(*planted())
    whole_planes = {
        name: whole.plane(name) for name in ("joint_power_spectrum", "output_intensity")
    }
    monkeypatch.setattr(planes, "_LARGEST_WHOLE", 5000)
    monkeypatch.setattr(planes, "_REDUCED", 2000)
    monkeypatch.setattr(result, "_LARGE_PLANE", 10)
    correlate(*planted()).save(tmp_path / "out")
    loaded = Result.load(tmp_path / "out")
    np.testing.assert_array_equal(loaded.optical, whole.optical, strict=True)
    np.testing.assert_array_equal(loaded.digital, whole.digital, strict=True)
    for (name, full), reduce in zip(whole_planes.items(), (np.mean, np.max), strict=True):
        small = loaded.plane(name)
        assert small.values.size < full.values.size / 4
        half = (small.x[1] - small.x[0]) / 2
        for (row, col), value in list(np.ndenumerate(small.values))[::7]:
            block = np.ix_(
                np.abs(full.y - small.y[row]) < (small.y[1] - small.y[0]) / 2,
                np.abs(full.x - small.x[col]) < half,
            )
            assert value == pytest.approx(
                reduce(full.values[block]), rel=1e-3, abs=1e-9 * float(full.values.max())
            )


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
def test_twelve_megapixels_stay_under_2_gb_and_250_mb(tmp_path, rng):
    from photographs import photograph

    scene = np.kron(photograph("astronaut")[:375, :500], np.ones((8, 8), np.uint8))
    scene |= rng.integers(8, size=scene.shape, dtype=np.uint8)
    Image.fromarray(scene).save(tmp_path / "scene.jpg")
    code = (
        "import jtc_sim\n"
        "crop = {'row': 700, 'col': 1500, 'height': 128, 'width': 128}\n"
        "jtc_sim.correlate('scene.jpg', {'crop': crop}).save('out')\n"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    ran = subprocess.run(
        [sys.executable, "-c", code], cwd=tmp_path, capture_output=True, check=True
    )
    assert int(ran.stdout) * 1024 < 2e9
    assert sum(path.stat().st_size for path in (tmp_path / "out").rglob("*")) < 250e6
