"""A sweep's rates mean what they say, and its folder holds nothing but results."""

import contextlib
import json
import os
import sqlite3
import subprocess
import sys

import pytest
from benches import SMALL, planted

from jtc_sim import Experiment, InputError, sweep
from jtc_sim.schema.version import MODEL
from jtc_sim.studies import trials
from jtc_sim.studies.workers import cluster

RATES = ["location_rate", "detection_rate", "false_alarm_rate"]


def small(trials=2, over=None, **keys):
    scene, reference = planted()
    keys = {"scene": scene, "reference": reference} | keys
    return Experiment(**keys, sweep={"trials": trials, "over": over or {}})


def test_a_peak_at_the_target_is_not_a_detection():
    noise = {"kind": "substitutive", "snr": 0.01, "values": 256}
    swept = sweep(Experiment(noise=noise, sweep={"trials": 5}), workers=1)
    assert swept.summary.loc[0, RATES].tolist() == [1, 0, 0]
    assert "detected or not" in swept.figures()["location_rate"].get_suptitle()


def test_with_no_true_position_a_detection_must_be_at_the_digital_target():
    bench = {"camera": {"pitch": "30 um"}}
    swept = sweep(small(1, {"bench.camera.rotation": [0, "4 deg"]}, bench=bench), workers=1)
    assert swept.summary[RATES].to_numpy().tolist() == [[1, 1, 0], [0, 0, 1]]


def test_with_no_target_only_false_alarms_are_defined():
    swept = sweep(small(reference=planted(seed=1)[1]), workers=1)
    assert swept.summary.loc[0, RATES[:2]].isna().all()
    assert swept.summary.loc[0, ["false_alarm_rate", "with_target"]].tolist() == [0, 0]
    assert "detection_rate" not in swept.figures()
    assert "confirms no target" in swept.describe()


def test_a_users_edits_outlive_resuming(tmp_path):
    sweep(small(), tmp_path, workers=1)
    sweep(small(3), tmp_path, workers=1)
    assert Experiment.from_yaml(tmp_path / "config.yaml").config.sweep.trials == 3
    commented = "# for Fig. 3\n" + (tmp_path / "config.yaml").read_text()
    (tmp_path / "config.yaml").write_text(commented)
    (tmp_path / "summary.csv").write_text("my notes")
    (tmp_path / "location_rate.svg").write_text("my figure")
    assert sweep(small(4), tmp_path, workers=1).computed == 1
    assert (tmp_path / "config.yaml").read_text() == commented
    assert (tmp_path / "summary-earlier-1.csv").read_text() == "my notes"
    assert (tmp_path / "location_rate-earlier-1.svg").read_text() == "my figure"
    assert len(list(tmp_path.glob("*earlier*"))) == 2


def test_what_the_machine_lacks_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    monkeypatch.setitem(sys.modules, "array_api_compat.torch", None)
    with pytest.raises(InputError, match="'gpu' extra"):
        sweep(small(over={"compute.backend": ["numpy", "torch"]}), tmp_path, workers=1)
    with contextlib.closing(sqlite3.connect(tmp_path / "trials.sqlite")) as database:
        assert database.execute("SELECT point, error FROM trials").fetchall() == [(0, None)] * 2


@pytest.mark.parametrize("failure", [ImportError("no scipy"), MemoryError(), OSError("no GPU")])
def test_trials_that_the_machine_failed_are_tried_again(tmp_path, monkeypatch, failure):
    def fail(*arguments):
        raise failure

    with monkeypatch.context() as patch, pytest.raises((InputError, MemoryError)):
        patch.setattr(trials, "evaluate", fail)
        sweep(small(), tmp_path, workers=1)
    again = sweep(small(), tmp_path, workers=1)
    assert (again.computed, again.summary["failed"][0]) == (2, 0)


def test_an_unfinished_sweep_of_another_model_gives_what_it_has(tmp_path):
    sweep(small(3, {"seed": [0, 1]}), tmp_path, workers=1)
    record = json.loads((tmp_path / "sweep.json").read_text())
    (tmp_path / "sweep.json").write_text(json.dumps(record | {"model": MODEL + 1}))
    with contextlib.closing(sqlite3.connect(tmp_path / "trials.sqlite")) as database, database:
        database.execute("DELETE FROM trials WHERE point = 0 AND trial = 2")
    swept = sweep(small(3, {"seed": [0, 1]}), tmp_path)
    assert (swept.computed, swept.trials["seed"].tolist()) == (0, [0, 0, 1, 1, 1])
    assert "lacks 1 trial(s)" in swept.describe()


def test_the_model_number_stands_for_these_results():
    """If they change, raise MODEL with them, so that no stored sweep mixes two models."""
    bench = SMALL | {"camera": SMALL["camera"] | {"shot_noise": False, "read_noise": 0}}
    result = Experiment(
        scene={"sample": "letters"}, bench=bench | {"source": {"wavelength": "532 nm"}}
    ).run()
    figures = result.peak.value, result.metrics.psr, result.detections[0].sharpness
    assert (MODEL, figures) == (5, pytest.approx((79.52, 10.17, 4.81), rel=2e-3))


@contextlib.contextmanager
def dask(tmp_path, odd_one=None, package=""):
    """A scheduler and a worker, of which `odd_one` has `package` in place of jtc_sim."""
    from distributed import Client

    (tmp_path / "odd").mkdir()
    (tmp_path / "odd/jtc_sim.py").write_text(package)
    address = tmp_path / "scheduler.json"
    local = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"
    with contextlib.ExitStack() as stack:
        for role, *options in (
            ("scheduler", "--port", "0"),
            ("worker", "--nthreads", "1", "--no-nanny"),
        ):
            environment = os.environ | (
                {"PYTHONPATH": str(tmp_path / "odd")} if role == odd_one else {}
            )
            command = [
                sys.executable,
                "-m",
                "dask",
                role,
                *options,
                *local,
                "--scheduler-file",
                address,
            ]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=tmp_path, env=environment, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
        client = stack.enter_context(Client(scheduler_file=str(address), set_as_default=False))
        client.wait_for_workers(1, timeout=90)
        yield client, process


@pytest.mark.slow
@pytest.mark.parametrize("role", ["scheduler", "worker"])
@pytest.mark.parametrize(
    ("package", "message"),
    [
        ("raise ImportError('absent')", "cannot import jtc_sim"),
        ("__version__ = '0.1.0'", "has jtc-sim 0.1.0"),
    ],
)
def test_a_cluster_without_this_version_is_refused_before_any_work(
    tmp_path, role, package, message
):
    with (
        dask(tmp_path, role, package) as (client, _),
        pytest.raises(InputError, match=f"{role}.* {message}"),
    ):
        sweep(small(), client=client)


@pytest.mark.slow
def test_a_cluster_that_loses_its_last_worker_says_so_and_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE", 1)
    with dask(tmp_path) as (client, worker), pytest.raises(InputError, match="no worker"):
        sweep(small(300), tmp_path / "out", client=client, progress=lambda *_: worker.kill())
    assert 0 < sweep(small(300), tmp_path / "out", workers=1).computed < 300
