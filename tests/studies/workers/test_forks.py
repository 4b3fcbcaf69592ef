"""A command's workers, which are copies of its process. Only a process of its own can have them."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from benches import planted

from jtc_sim import sweep
from jtc_sim.studies.workers.forks import forked

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="other systems get new processes")
CONFIG = """
scene: scene.npy
reference: {crop: {row: 17, col: 9, height: 12, width: 14}}
noise: {kind: substitutive, snr: 1}
bench: {camera: {full_well: 2000}}
sweep: {trials: 12, over: {bench.camera.bits: [4, 8], method: [song, linear]}}
"""
ENDLESS = "--set", "sweep.trials=100000"


@pytest.fixture
def start(tmp_path):
    np.save(tmp_path / "scene.npy", planted()[0])
    (tmp_path / "study.yaml").write_text(CONFIG)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # `before` may load numpy
    with contextlib.ExitStack() as stack:

        def started(*options, before=""):
            code = f"{before}\nfrom jtc_sim.cli import main; main()"
            arguments = "sweep", "study.yaml", "--out", "out", "--workers", "3", *options
            process = subprocess.Popen(
                [sys.executable, "-c", code, *arguments],
                cwd=tmp_path,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                text=True,
                start_new_session=True,
            )
            stack.enter_context(process)
            stack.callback(process.kill)
            return process

        yield started


def busy_workers(process, folder):
    """Their ids, once a trial is stored."""
    while process.poll() is None:
        with (
            contextlib.suppress(sqlite3.Error),
            contextlib.closing(
                sqlite3.connect(f"file:{folder}/out/trials.sqlite?mode=ro", uri=True)
            ) as database,
        ):
            if database.execute("SELECT count(*) FROM trials").fetchone()[0]:
                break
        time.sleep(0.02)
    parents = {}
    for status in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            parents[int(status.parent.name)] = int(status.read_text().split(")")[-1].split()[1])
    return [child for child, parent in parents.items() if parent == process.pid]


def test_copies_give_the_rows_of_one_process(start, tmp_path):
    process = start(before="import joblib; del joblib.Parallel")  # so that nothing else can serve
    assert (process.communicate(timeout=60)[1], process.returncode) == ("", 0)
    alone = sweep(tmp_path / "study.yaml", tmp_path / "alone", workers=1)
    assert (tmp_path / "out/trials.csv").read_bytes() == (alone.folder / "trials.csv").read_bytes()


def test_a_process_with_another_thread_is_not_copied():
    done = threading.Event()
    threading.Thread(target=done.wait).start()
    with forked(2) as forks:
        done.set()
        assert forks is None


def test_trials_start_without_pandas_or_matplotlib():
    code = "import sys, jtc_sim.studies.sweep; print({'pandas', 'matplotlib'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


@pytest.mark.slow
def test_a_killed_worker_stops_the_study_with_a_remedy(start, tmp_path):
    workers = busy_workers(process := start(*ENDLESS), tmp_path)
    assert len(workers) == 3
    os.kill(workers[1], signal.SIGKILL)
    errors = process.communicate(timeout=60)[1]  # returns once the others have gone too
    assert (process.returncode, errors.count("\n")) == (2, 1)
    assert "fewer --workers" in errors


@pytest.mark.slow
def test_ctrl_c_in_a_terminal_stops_all_with_one_line(start, tmp_path):
    heeding = "import signal; signal.signal(signal.SIGINT, signal.default_int_handler)"
    busy_workers(process := start(*ENDLESS, before=heeding), tmp_path)
    os.killpg(process.pid, signal.SIGINT)
    errors = process.communicate(timeout=60)[1]
    assert (process.returncode, errors.count("\n")) == (130, 1)


@pytest.mark.slow
def test_what_a_worker_lacks_reaches_the_user(start):
    without = "import sys; sys.modules['array_api_compat.torch'] = None"
    process = start("--set", "compute.backend=torch", before=without)
    errors = process.communicate(timeout=60)[1]
    assert (process.returncode, errors.count("\n")) == (2, 1)
    assert "'gpu' extra" in errors
