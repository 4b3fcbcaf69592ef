"""Against version 0.1, which git supplies. Each timing is a new process, and the two take turns."""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benches import ROOT

RELEASE = "0a5ceb9"
# What the catalogue has gained since, switched off.
PANEL = {"tilt": None, "coupled_phase": False, "phase_range": None}
AS_IT_WAS = {
    **{f"bench.{slm}.{key}": off for slm in ("slm", "second_slm") for key, off in PANEL.items()},
    "bench.camera.shortest_exposure": None,
}
BENCHES = {
    "flat panels": {},
    "slm.flatness": {"bench.slm.flatness": 0.1},
    "second_slm.flatness": {"bench.second_slm.flatness": 0.1},
    "a rotated camera": {"bench.camera.rotation": "0.05 deg"},
    "an output camera": {
        "bench.output_camera.device": "imx174",
        "bench.second_lens.focal_length": "300 mm",
    },
}
SWEEPS = {
    "sweep-camera": ("sweep-camera", {}, {}),
    "dmd-bench: noise × saturation": (
        "dmd-bench",
        {
            "bench.camera.read_noise": [2, 10, 50],
            "bench.camera.saturated_fraction": [0.003, 0.01, 0.03],
        },
        {},
    ),
    "dmd-bench: PRNU": ("dmd-bench", {"bench.camera.prnu": [0, 0.005, 0.01, 0.02, 0.05, 0.1]}, {}),
    "dmd-bench: the second SLM's bits": (
        "dmd-bench",
        {"bench.second_slm.bits": [2, 3, 4, 5, 6, 8]},
        {},
    ),
    "dmd-bench: an output camera's bits": (
        "dmd-bench",
        {"bench.output_camera.bits": [4, 6, 8, 10, 12, 14]},
        BENCHES["an output camera"],
    ),
    "paper-bench: the camera's bits": (
        "paper-bench",
        {"bench.camera.bits": [3, 4, 5, 6, 7, 8]},
        {},
    ),
    # These gain least. The first shares no light, and in the second light is a small part.
    "dmd-bench: the camera's shift": (
        "dmd-bench",
        {"bench.camera.shift": [["0 um", f"{x} um"] for x in (0, 20, 50, 100, 200, 500)]},
        {},
    ),
    "demo: a power law on an ideal bench": (
        "demo",
        {"bench.spectrum": [[{"kind": "power-law", "k": k / 10}] for k in range(2, 8)]},
        {},
    ),
}
SWEEP = """
import json, sys, tempfile, time, jtc_sim
study = jtc_sim.Experiment.from_yaml(sys.argv[1]).with_values(json.loads(sys.argv[2]))
with tempfile.TemporaryDirectory() as out:
    start = time.perf_counter()
    trials = jtc_sim.sweep(study, out).seconds
    print(time.perf_counter() - start, trials)
"""
TRIALS = """
import json, sys, time, scipy.ndimage
from jtc_sim import Experiment, Workspace
experiment = Experiment.from_yaml("configs/dmd-bench.yaml").with_values(json.loads(sys.argv[1]))
workspace, times = Workspace(), []
for trial in range(4):
    start = time.perf_counter()
    assert experiment.with_values({"trial": trial}).run(workspace=workspace).truth.found
    times.append(time.perf_counter() - start)
print(times[0], sorted(times[1:])[1])
"""
PAIRS = """
import sys, time, numpy as np, jtc_sim
from skimage import data
rng, photo = np.random.default_rng(0), data.camera()
cut = lambda n: photo[(y := rng.integers(512 - n)) : y + n, (x := rng.integers(512 - n)) : x + n]
scenes, chips = [cut(256) for _ in range(20)], [cut(48) for _ in range(10)]
study = sys.argv[1] != "pairs" and jtc_sim.recognise
jtc_sim.correlate(scenes[0], chips[0])
start = time.perf_counter()
if study:
    study(jtc_sim.Experiment(scenes=scenes, references=chips), workers=int(sys.argv[1]) or None)
else:
    [jtc_sim.correlate(scene, chip) for scene in scenes for chip in chips]
print(time.perf_counter() - start)
"""


@contextlib.contextmanager
def release():
    with tempfile.TemporaryDirectory() as folder:
        archive = subprocess.check_output(["git", "archive", RELEASE], cwd=ROOT)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        for each in (folder, ROOT):
            python(each, "-m", "compileall", "-q", "jtc_sim")
        yield folder


def python(folder, *arguments, one_thread=False):
    """The package in `folder` comes first on the path. A sweep's workers have one thread."""
    limit = {"OMP_NUM_THREADS": "1"} if one_thread else {}
    environment = os.environ | {"PYTHONPATH": str(folder)} | limit
    return subprocess.check_output([sys.executable, *arguments], cwd=folder, env=environment)


def in_turn(contenders, rounds):
    """The medians of the figures that each returns."""
    runs = [[contender() for contender in contenders] for _ in range(rounds)]
    return [list(map(statistics.median, zip(*own, strict=True))) for own in zip(*runs, strict=True)]


def compare(name, then, now):
    print(f"  {name:<48}{then:8.2f} s {now:8.2f} s {then / now:6.1f}×", flush=True)


def release_trials(rounds=3, names=BENCHES):
    """`dmd-bench` on one thread: version 0.1, this one, and their ratio."""

    def trials(folder, keys):
        keys = json.dumps(keys | {"compute.threads": 1})
        return lambda: map(float, python(folder, "-c", TRIALS, keys, one_thread=True).split())

    with release() as old:
        for name in names:
            keys = BENCHES[name]
            then, now = in_turn([trials(old, keys), trials(ROOT, keys | AS_IT_WAS)], rounds)
            compare(f"{name}, first run", then[0], now[0])
            compare(f"{name}, later trial", then[1], now[1])


def _command(folder, name, example, keys):
    def run():
        settings = [f"--set={key}={json.dumps(value)}" for key, value in keys.items()]
        with tempfile.TemporaryDirectory() as out:
            config, start = Path("configs", f"{example}.yaml"), time.perf_counter()
            python(folder, "-m", "jtc_sim", name, config, "--out", out, *settings)
            return [time.perf_counter() - start]

    return run


def _from_python(folder, example, keys):
    arguments = "-c", SWEEP, f"configs/{example}.yaml", json.dumps(keys)
    return lambda: map(float, python(folder, *arguments).split())


def release_sweeps(rounds=3):
    """Whole commands on all cores, with their plots. Most have only 48 trials."""
    with release() as old:
        for label, (example, over, keys) in SWEEPS.items():
            keys = keys | ({"sweep.over": over, "sweep.trials": 8} if over else {})
            both = (old, keys), (ROOT, keys | (AS_IT_WAS if example == "dmd-bench" else {}))
            (then,), (now,) = in_turn([_command(f, "sweep", example, k) for f, k in both], rounds)
            compare(label, then, now)
            then, now = in_turn([_from_python(f, example, k) for f, k in both], 1)
            compare("  sweep() from Python", then[0], now[0])
            compare("  its trials alone", then[1], now[1])


def release_budget():
    """`jtc-sim budget` on `dmd-bench`, with the rows that it has gained."""
    with release() as old:
        (then,), (now,) = in_turn([_command(f, "budget", "dmd-bench", {}) for f in (old, ROOT)], 1)
        compare("budget", then, now)


def release_pairs(rounds=3):
    """`recognise` for 10 references of 48² and 20 scenes of 256², against 200 `correlate` calls."""

    def timed(folder, how):
        return lambda: [float(python(folder, "-c", PAIRS, how))]

    with release() as old:
        ways = timed(old, "pairs"), timed(ROOT, "pairs"), timed(ROOT, "1"), timed(ROOT, "0")
        (then,), (now,), (one,), (every,) = in_turn(ways, rounds)
    for label, seconds in (("one worker", one), ("all cores", every)):
        compare(f"{label}, against 0.1's calls", then, seconds)
        compare(f"{label}, against today's calls", now, seconds)


BENCHMARKS = (release_trials, release_sweeps, release_budget, release_pairs)
