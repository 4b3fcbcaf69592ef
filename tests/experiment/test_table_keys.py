"""A table's keys, wherever a table can be named."""

import json
import shutil
from pathlib import Path

import jsonschema
import numpy as np
import pandas as pd
import pytest

from jtc_sim import Experiment, InputError, SpatialLightModulator
from jtc_sim.experiment.config import Config
from jtc_sim.studies.sweep.study import Study

POWER = [[0, 0], [128, 1], [255, 4]]
CURVE = ((0, 0), (128 / 255, 0.5), (1, 1))
FRAME = pd.DataFrame(POWER, columns=["grey", "mW"])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("parts").mkdir()
    Path("parts/power.csv").write_text("grey;mW\n0;0\n128;1\n255;4\n")
    Path("parts/slm.yaml").write_text("response: {file: power.csv, holds: power}\n")
    Path("parts/bare.yaml").write_text("assumed: {response: power.csv}\n")


def saved_and_reopened(experiment):
    Path("out").mkdir()
    experiment.document.portable().save(Path("out/config.yaml"))
    shutil.rmtree("parts")
    return Experiment.from_yaml("out/config.yaml").config


@pytest.mark.parametrize(
    "table",
    [
        {"file": "parts/power.csv"},
        {"file": Path("parts/power.csv"), "columns": ("grey", "mW")},
        {"file": np.array(POWER)},
        {"rows": POWER},
        {"rows": np.fliplr(POWER), "columns": [1, 0]},
        {"rows": FRAME[["mW", "grey"]], "columns": ["grey", "mW"]},
        {"rows": FRAME.set_index("grey")},
        {"rows": pd.Series([0, 1, 4], [0, 128, 255])},
    ],
)
def test_from_python_and_saved(table):
    response = table | {"holds": "power"}
    assert SpatialLightModulator(response=response).response == CURVE
    experiment = Experiment(bench={"second_slm": {"response": response}})
    assert saved_and_reopened(experiment).bench.second_slm.response == CURVE


def test_a_data_frames_headings_count():
    with pytest.raises(InputError, match="'mW' does not say amplitude"):
        Experiment(bench={"slm": {"response": FRAME}})
    counts = pd.DataFrame({"weight": [1, 3], "value": [9, 7]})
    experiment = Experiment(noise={"kind": "substitutive", "snr": 1, "values": counts})
    assert experiment.config.noise[0].values.histogram == ((9, 1), (7, 3))


def test_long_whole_readings_in_place_are_still_amplitudes():
    experiment = Experiment(bench={"slm": {"response": np.arange(1025)}})
    assert saved_and_reopened(experiment).bench.slm.response[512] == (0.5, 0.5)


@pytest.mark.parametrize("length", [2, 10_000])
def test_an_element_with_a_phase_curve_is_saved(length):
    response = {"rows": np.linspace(0, 108, length), "holds": "phase", "unit": "deg"}
    slm = SpatialLightModulator(modulation="phase", response=response)
    assert saved_and_reopened(Experiment(bench={"slm": slm})).bench.slm == slm


@pytest.mark.parametrize(
    "slm",
    [
        "parts/slm.yaml",
        {"device": "parts/bare.yaml", "response": {"holds": "power"}},
        {"device": "parts/bare.yaml", "response": {"rows": POWER, "holds": "power"}},
    ],
)
def test_a_device_files_table_is_found_beside_it_and_saved(slm):
    assert saved_and_reopened(Experiment(bench={"slm": slm})).bench.slm.response == CURVE


def test_set_adds_keys_to_a_bare_path_and_the_result_reruns(cli):
    Path("parts/h.csv").write_text("n;grey\n5;0\n9;1\n2;2\n")
    Path("a.yaml").write_text(
        "scene: {sample: letters}\nbench: {slm: {response: parts/power.csv}}\n"
        "noise: {kind: substitutive, snr: 9, values: parts/h.csv}\n"
    )
    changes = "--set", "bench.slm.response.holds=power", "--set", "noise.values.columns=[grey, n]"
    assert cli("run", "a.yaml", "--out", "out", *changes).status == 0
    shutil.rmtree("parts")
    config = Experiment.from_yaml("out/config.yaml").config
    assert config.bench.slm.response == CURVE
    assert config.noise[0].values.histogram == ((0, 5), (1, 9), (2, 2))


def test_set_adds_keys_to_rows_in_place():
    experiment = Experiment(bench={"slm": {"response": POWER}})
    changed = experiment.with_values({"bench.slm.response.holds": "power"})
    assert changed.config.bench.slm.response == CURVE


@pytest.mark.parametrize(
    "over",
    [
        {"bench.slm.response.holds": ["amplitude", "power"]},
        {"bench.slm.response": [POWER, {"file": "parts/power.csv", "holds": "power"}]},
        {"bench.slm.response": [np.array(POWER), {"file": FRAME, "holds": "power"}]},
        {"bench.slm.response.file": [[[0, 0], [128, 1], [255, 16]], Path("parts/power.csv")]},
    ],
)
def test_a_sweep_over_a_table_is_saved_with_its_files(over, cli):
    experiment = Experiment(
        scene={"sample": "two-dots"},
        bench={"slm": {"response": {"file": "parts/power.csv", "holds": "power"}}},
        sweep={"over": over},
    )
    study = Study(experiment)
    assert [study.row(row).config.bench.slm.response[1][1] for row in (0, 1)] == [0.25, 0.5]
    saved_and_reopened(experiment)
    assert Study(Experiment.from_yaml("out/config.yaml")).fingerprint == study.fingerprint


def test_the_json_schema_knows_the_keys():
    schema, table = json.loads(json.dumps(Config.model_json_schema())), {"file": "a.csv"}
    written = {
        "bench": {"slm": {"response": table | {"holds": "phase", "unit": "deg"}}},
        "method": {"name": "weighted", "matrix": table | {"sheet": "W"}},
        "noise": {"kind": "substitutive", "values": table | {"columns": [1, "n"]}},
    }
    jsonschema.validate(written, schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"bench": {"slm": {"response": table | {"hold": "power"}}}}, schema)
