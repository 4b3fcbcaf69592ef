"""The folders that earlier releases wrote open whole."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from benches import ROOT

from jtc_sim import Experiment, InputError, Result, replay, sweep


@pytest.fixture(autouse=True)
def stored(cli, tmp_path):
    shutil.copytree(ROOT / "tests/stored/0.1.0", tmp_path, dirs_exist_ok=True)
    for path in tmp_path.rglob("*"):  # git keeps no times
        os.utime(path, (1e9, 1e9))


def test_a_result_loads_with_verdicts_and_runs_again_alike():
    written, loaded = json.loads(Path("result/result.json").read_text()), Result.load("result")
    assert (loaded.verdict, loaded.match, loaded.detections[0].verdict) == ("found", 1, "found")
    assert all(loaded.report[key] == written[key] for key in written.keys() - {"detections"})
    assert loaded.summary().startswith("Target found at row 9, column 6")
    with np.load("result/planes.npz") as planes:
        assert all(np.array_equal(planes[name], loaded.arrays[name]) for name in planes)
    again = Experiment.from_yaml("result/config.yaml").run()
    np.testing.assert_allclose(again.optical, loaded.optical, atol=0.01 * loaded.peak.value)
    assert len(list(loaded.steps())) == written["optics"]["patterns"]
    loaded.save("copy")
    assert Result.load("copy").detections == loaded.detections
    assert Experiment.from_yaml("copy/config.yaml").config == again.setup.config


def test_a_sweep_is_summarised_again_from_its_own_trials():
    before = pd.read_csv("sweep/trials.csv")
    kept = {
        name: Path("sweep", name).read_bytes()
        for name in ("trials.sqlite", "config.yaml", "sweep.json")
    }
    swept = sweep("sweep/config.yaml", "sweep")
    assert swept.computed == 0
    assert swept.summary["location_rate"].tolist() == [1, 1, 0, 0]
    assert swept.summary["detection_rate"].tolist() == [1, 1, 0, 0]
    same = [name for name in before if name not in ("found", "warning", "error")]
    pd.testing.assert_frame_equal(pd.read_csv("sweep/trials.csv")[same], before[same])
    pd.testing.assert_frame_equal(pd.read_csv("sweep/trials-earlier-1.csv"), before)
    assert Path("sweep/false_alarm_rate.png").exists()
    assert kept == {name: Path("sweep", name).read_bytes() for name in kept}
    assert swept.rerun(2).truth.found


def test_a_sweep_of_another_model_is_never_extended(cli):
    before = Path("sweep/trials.sqlite").read_bytes()
    ran = cli("sweep", "sweep/config.yaml", "--out", "sweep", "--set", "sweep.trials=3")
    assert (ran.status, "physical model 1" in ran.err) == (2, True)
    assert Path("sweep/trials.sqlite").read_bytes() == before


def test_a_sweep_opens_even_if_its_configs_fingerprint_has_changed():
    record = json.loads(Path("sweep/sweep.json").read_text())
    Path("sweep/sweep.json").write_text(json.dumps(record | {"fingerprint": "other defaults"}))
    assert len(sweep("sweep/config.yaml", "sweep").trials) == 8
    with pytest.raises(InputError, match="different config"):
        sweep(Experiment.from_yaml("sweep/config.yaml").with_values({"seed": 1}), "sweep")


def test_an_export_replays():
    replayed = replay("export/config.yaml", "export/camera").result
    assert (replayed.verdict, replayed.peak.row, replayed.peak.col) == ("found", 9, 6)
    assert replayed.report["replay"]["plane_similarity"] > 0.999


def test_each_is_replaced_by_its_own_command_alone_and_only_if_unchanged(cli):
    assert cli("run", "export/config.yaml", "--out", "export", "--force").status == 2
    assert cli("run", "result/config.yaml", "--out", "result", "--force").status == 0
    frame = Path("export/camera/0000.png")
    frame.write_bytes(b"measured")
    assert (
        "0000.png has changed"
        in cli("export", "export/config.yaml", "--out", "export", "--force").err
    )
    frame.unlink()
    assert cli("export", "export/config.yaml", "--out", "export", "--force").status == 0


def test_a_copy_whose_times_tell_nothing_is_kept_aside_when_replaced(cli):
    Path("export/camera/0000.png").write_bytes(b"measured")
    for path in Path("export").rglob("*"):
        os.utime(path, (2e9, 2e9 + 0.001 * (path.name != ".written")))
    assert cli("export", "export/config.yaml", "--out", "export", "--force").status == 0
    assert Path("export/.replaced-1/camera/0000.png").read_bytes() == b"measured"


def test_catalogue_devices_are_as_they_were_for_a_stored_sweep():
    """It has a DMD, a bent phase panel that shows signs, and exposures of nanoseconds."""
    stored = pd.read_csv("catalogue-sweep/trials.csv")
    swept = sweep("catalogue-sweep/config.yaml", "catalogue-sweep")
    peaks = [swept.rerun(row).peak.value for row in (0, 1)]
    # In the first, 18 pixels tie at binarise's median. Rounding decides them, and 0.2% of the peak.
    assert peaks[0] == pytest.approx(stored["peak_value"][0], rel=3e-3)
    assert peaks[1] == pytest.approx(stored["peak_value"][1], rel=1e-3)
    # The config that it was started from still opens it, though that now means other physics.
    shutil.copytree("catalogue-sweep/inputs", "inputs")
    shutil.copy("catalogue-sweep/config.yaml", "mine.yaml")
    assert sweep("mine.yaml", "catalogue-sweep").computed == 0
    assert Experiment.from_yaml("mine.yaml").config.bench.slm.tilt > 0
