"""Workers that are copies of their process. Only a process of its own can have them."""

import contextlib
import os
import signal
import sqlite3
import subprocess
import sys
import textwrap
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


@pytest.fixture(autouse=True)
def study(tmp_path):
    np.save(tmp_path / "scene.npy", planted()[0])
    (tmp_path / "study.yaml").write_text(CONFIG)


@pytest.fixture
def script(tmp_path):
    """What it prints. It has BLAS's threads, as a user's has."""

    def printed(code):
        done = subprocess.run(
            [sys.executable, "-W", "error::DeprecationWarning:multiprocessing.popen_fork", "-"],
            input=textwrap.dedent(code),
            cwd=tmp_path,
            env=os.environ | {"OPENBLAS_NUM_THREADS": "2"},
            capture_output=True,
            text=True,
            timeout=120,
        )
        assert (done.stderr, done.returncode) == ("", 0)
        return done.stdout.split()

    return printed


@pytest.fixture
def start(tmp_path):
    with contextlib.ExitStack() as stack:

        def started(*options, before=""):
            code = f"{before}\nfrom jtc_sim.cli import main; main()"
            arguments = "sweep", "study.yaml", "--out", "out", "--workers", "3", *options
            process = subprocess.Popen(
                [sys.executable, "-c", code, *arguments],
                cwd=tmp_path,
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


@pytest.mark.slow
def test_a_script_is_copied_after_a_run_and_is_left_as_it_was(script, tmp_path):
    code = """
        import joblib, multiprocessing, os, threadpoolctl, jtc_sim
        del joblib.Parallel
        study = jtc_sim.Experiment.from_yaml("study.yaml")
        threaded = study.with_values({"compute.threads": 2})
        lines = lambda: sum(not each.is_file() for each in os.scandir("/proc/self/fd"))
        state = lambda: (lines(), threadpoolctl.threadpool_info())
        plane, before = threaded.run().optical, state()
        print(jtc_sim.sweep(study, "out", workers=2).computed)
        print(state()[0] == before[0], all(each in state()[1] for each in before[1]))
        print(multiprocessing.active_children(), (threaded.run().optical == plane).all())
    """
    assert script(code) == ["48", "True", "True", "[]", "True"]
    alone = sweep(tmp_path / "study.yaml", tmp_path / "alone", workers=1)
    assert (tmp_path / "out/trials.csv").read_bytes() == (alone.folder / "trials.csv").read_bytes()


def test_only_a_script_with_nothing_that_a_copy_would_miss_is_copied(script):
    code = """
        import faulthandler, multiprocessing, sys, warnings
        from jtc_sim.studies.workers import forks

        def ask():
            with forks.forked(2) as copies:
                print(copies is not None, len(multiprocessing.active_children()), flush=True)

        ask()
        faulthandler.dump_traceback_later(600)  # a thread that Python does not list
        ask()
        counted, forks._may_be_copied = forks._may_be_copied, lambda: True
        with warnings.catch_warnings(action="ignore"):
            ask()  # as if it had been taken for one of OpenBLAS's
        forks._may_be_copied = counted
        faulthandler.cancel_dump_traceback_later()
        (pooled := multiprocessing.get_context("fork").Process(target=ask, daemon=True)).start()
        pooled.join()
        sys.modules["torch"] = sys
        ask()
    """
    assert script(code) == ["True", "2", *["False", "0"] * 4]


def test_a_copy_runs_none_of_a_scripts_handlers_or_finalisers(script):
    code = """
        import gc, multiprocessing, os, signal
        from jtc_sim.studies.workers import forks

        class Garbage:
            def __del__(self):
                print("collected", flush=True)

        gc.disable()
        cycle = Garbage()
        cycle.itself, cycle = cycle, None
        signal.signal(signal.SIGTERM, lambda *_: print("handled", flush=True))
        forks.run_batch = lambda *_: gc.collect()
        with forks.forked(2) as copies:
            for line in copies.lines:
                line.send({}), line.send(None), line.recv()
            for copy in multiprocessing.active_children():
                copy.terminate(), copy.join(5)
                print(copy.exitcode)
        gc.collect()
    """
    assert script(code) == ["-15", "-15", "collected"]


@pytest.mark.slow
def test_a_script_of_many_studies_goes_over_to_workers_that_are_kept(script):
    code = """
        from jtc_sim.studies.workers.running import hired
        for workers in (1, 1, *[2] * 6):
            with hired(None, workers, has_functions=False) as client:
                print(client is not None)
    """
    assert script(code) == ["False"] * 2 + ["True"] * 5 + ["False"]


@pytest.mark.slow
def test_a_scripts_own_filter_reaches_the_workers(script):
    code = """
        import jtc_sim
        own = {"bench.spectrum": [lambda joint: abs(joint) ** 0.5], "sweep.trials": 1}
        study = jtc_sim.Experiment.from_yaml("study.yaml").with_values(own)
        print(jtc_sim.sweep(study, workers=2).summary["failed"].sum())
    """
    assert script(code) == ["0"]


@pytest.mark.slow
def test_a_scripts_recognition_is_the_same_on_copies(script):
    code = """
        import joblib, numpy as np, jtc_sim
        scene, serial = np.load("scene.npy"), joblib.Parallel
        study = jtc_sim.Experiment(scenes=[scene, scene[::-1], scene.T], references=[scene[:9, :9]])
        del joblib.Parallel
        copies = jtc_sim.recognise(study, workers=2).pairs
        joblib.Parallel = serial
        print(len(copies), copies.equals(jtc_sim.recognise(study, workers=1).pairs))
    """
    assert script(code) == ["3", "True"]


def test_studies_start_without_pandas_or_matplotlib(script):
    code = """
        import sys, jtc_sim
        jtc_sim.sweep, jtc_sim.recognise
        print({"pandas", "matplotlib"} & {*sys.modules})
    """
    assert script(code) == ["set()"]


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
