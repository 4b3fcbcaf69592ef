"""Stored configs keep the meaning that they had in the first release."""

import pytest

from jtc_sim import Experiment, InputError
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.stored_tables import with_tables_restated
from jtc_sim.studies.sweep.study import Study

STORED = {
    "inputs/percent.csv": "Gray level,Transmission (%)\n0,0\n128,25\n255,100\n",
    "inputs/codes.csv": "# codes\nRun 1\n\n100\n400\n",
    "inputs/swapped.csv": "weight,value\n12,0\n34,1\n5,2\n",
    "inputs/euro.csv": "Anteil\n45,5\n25,25\n",
    "inputs/row.csv": "3,5\n",
    "inputs/slm.yaml": "name: Mine\nassumed: {response: percent.csv}\n",
}
CONFIG = """
scene: {sample: two-dots}
method: {name: likelihood, histogram: inputs/row.csv}
noise:
- {kind: substitutive, snr: 1, values: inputs/swapped.csv}
- {kind: substitutive, snr: 1, values: {histogram: inputs/euro.csv}}
- {kind: substitutive, snr: 1, values: salt}
bench:
  slm: inputs/slm.yaml
  second_slm: {response: inputs/codes.csv}
sweep:
  over:
    bench.second_slm.response: [inputs/percent.csv, [0, 1, 3]]
    noise.0.values: [inputs/euro.csv, 8]
"""


@pytest.fixture
def stored(tmp_path):
    (tmp_path / "inputs").mkdir()
    for name, text in {**STORED, "config.yaml": CONFIG}.items():
        (tmp_path / name).write_text(text)
    return Document.read(tmp_path / "config.yaml")


def test_tables_hold_the_values_that_they_did(stored):
    with pytest.raises(InputError):
        stored.validate()
    config = with_tables_restated(stored).validate()
    assert config.bench.slm.response == ((0, 0), (128 / 255, 0.25), (1, 1))
    assert config.bench.second_slm.response == ((0, 0.25), (1, 1))
    assert config.method.histogram == ((3, 5),)
    assert config.noise[0].values.histogram == ((12, 0), (34, 1), (5, 2))
    assert config.noise[1].values.histogram == ((45, 5), (25, 25))
    assert config.noise[2].values.shape == "salt"


def test_a_sweep_keeps_the_fingerprint_that_the_release_gave_it(stored):
    assert Study(Experiment(with_tables_restated(stored))).fingerprint == (
        "7d5bc08286c6f06acc5535405a958d8a3d75889fdf7cd6b8751c861f9e5a1386"
    )


def test_migrating_changes_no_file_and_can_be_repeated(stored, tmp_path):
    once = with_tables_restated(stored)
    assert with_tables_restated(once) == once
    assert stored == Document.read(tmp_path / "config.yaml")
    assert {name: (tmp_path / name).read_text() for name in STORED} == STORED


def test_a_migrated_config_can_be_saved_again(stored, tmp_path):
    migrated = with_tables_restated(stored).with_values({"sweep": None})
    config = migrated.validate()
    migrated.portable().save(tmp_path / "again/config.yaml")
    assert Document.read(tmp_path / "again/config.yaml").validate() == config


def test_a_missing_file_is_left_for_validation_to_name(stored, tmp_path):
    (tmp_path / "inputs/row.csv").unlink()
    migrated = with_tables_restated(stored)
    with pytest.raises(InputError, match=r"row\.csv: no such file"):
        migrated.validate()
