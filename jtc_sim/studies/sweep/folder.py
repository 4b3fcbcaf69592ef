"""The sweep's folder: whose it is, which model computed it, and its one writer."""

import contextlib
import json
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from jtc_sim.experiment import Experiment, Workspace
from jtc_sim.experiment.config import FORMAT
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.migration import read_config
from jtc_sim.experiment.report import versions
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.version import MODEL
from jtc_sim.storage.outputs import is_as_written, new_folder, replacing, updating
from jtc_sim.studies.sweep.store import Store
from jtc_sim.studies.sweep.study import Study
from jtc_sim.studies.trials import COLUMNS, run_trial
from jtc_sim.studies.workers.running import locked_database

MARKER = "sweep.json"


@dataclass(frozen=True)
class Stored:
    """The trials a point of the folder's tables, and the model and version that computed them."""

    trials: int
    model: int
    version: str

    def other_model(self, folder: Path) -> str:
        return (
            f"{folder} was computed by jtc-sim {self.version} with physical model {self.model}, "
            f"and this is model {MODEL}."
        )


def _document(study: Study) -> Document:
    return Document(study.experiment.document.written, study.files).portable()


def _description(study: Study) -> str:
    record = {
        "format": FORMAT,
        "model": MODEL,
        "fingerprint": study.fingerprint,
        "trials": study.trials,
        "keys": study.keys,
        "points": [point.cells for point in study.points],
        "config": study.experiment.config.model_dump(
            mode="json", exclude={"scene", "reference", "sweep"}
        ),
        "inputs": _document(study).files.hashes(),
        "versions": versions(),
    }
    return json.dumps(record, indent=1) + "\n"


def note_trials(study: Study, folder: Path) -> None:
    """Store the tables' count of trials. A config that the user has edited is left as it is."""
    record = json.loads((folder / MARKER).read_bytes())
    if record["trials"] == study.trials:
        return
    with replacing(folder / MARKER) as scratch:
        scratch.write_text(json.dumps(record | {"trials": study.trials}, indent=1) + "\n", "utf-8")
    if (folder / "config.yaml").exists() and is_as_written(folder, "config.yaml"):
        own = Document.read(folder / "config.yaml").with_values({"sweep.trials": study.trials})
        with updating(folder, "config.yaml") as scratch:
            scratch.write_bytes(own.contents()["config.yaml"])


def _is_own_config(study: Study, folder: Path) -> bool:
    """Defaults and devices change with the model, and the fingerprint of a config with them."""
    for read in (read_config, Document.read):  # with the meaning that it had, and as it is written
        with contextlib.suppress(InputError):
            if Study(Experiment(read(folder / "config.yaml"))).fingerprint == study.fingerprint:
                return True
    return False


def adopt(study: Study, folder: Path) -> Stored:
    """Refuse another sweep's folder, or take its cells."""
    try:
        record = json.loads((folder / MARKER).read_bytes())
        if record["format"] != FORMAT:
            raise InputError(
                f"{folder}: has format {record['format']}. Upgrade jtc-sim to open it."
            )
        stored = Stored(
            int(record["trials"]), record.get("model", 1), record["versions"]["jtc-sim"]
        )
        same = record["fingerprint"] == study.fingerprint
        same_files = set(record["inputs"].values()) == set(study.files.hashes().values())
        same_grid = (record["keys"], len(record["points"])) == (study.keys, len(study.points))
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MARKER}: is damaged ({error}). Give a new folder.") from None
    if not (same or (stored.model != MODEL and same_grid and _is_own_config(study, folder))):
        raise InputError(
            f"{folder} holds a sweep "
            f"{'of a different config' if same_files else 'with different input files'}. "
            f"Give a new folder, or resume that sweep from {folder / 'config.yaml'}."
        )
    study.rename_points(record["points"])
    return stored


def _require_same_functions(study: Study, store: Store, folder: Path) -> None:
    """Code cannot be hashed with all that it calls, so each filter must repeat a stored trial."""
    tried: set[tuple[int, ...]] = {()}
    for index, point in enumerate(study.points):
        functions = tuple(map(id, point.functions))
        if functions in tried or (row := next(store.rows(index, settled=True), None)) is None:
            continue
        tried.add(functions)
        experiment = study.row(index * study.trials + row[0])
        again = run_trial(experiment.document, experiment.config, Workspace())[:-1]
        places = [COLUMNS.index(name) for name in ("peak_value", "pce", "psr", "similarity")]
        then, now = np.array([row[1:], again], object)[:, places].astype(float)
        if not np.allclose(then, now, rtol=1e-4, atol=0, equal_nan=True):
            raise InputError(
                f"{folder} holds a sweep whose Python filter gave other results. Give a new folder."
            )


@contextlib.contextmanager
def open_store(study: Study, folder: Path) -> Iterator[tuple[Store, Stored]]:
    """A folder that is not this sweep's, or that another process writes, is left untouched."""
    if not (folder / MARKER).exists():
        with new_folder(folder, "sweep") as scratch:
            _document(study).write(scratch)
            (scratch / MARKER).write_text(_description(study), "utf-8")
    stored = adopt(study, folder)
    if stored.model != MODEL:  # its tables are given whole
        study.trials = max(study.trials, stored.trials)
    with locked_database(folder / "trials.sqlite", "sweep") as database:
        store = Store(database, study)
        if stored.model == MODEL:
            _require_same_functions(study, store, folder)
        elif study.trials > max(stored.trials, store.most_trials()):
            raise InputError(
                f"{stored.other_model(folder)} Trials of two models are never mixed. Give a "
                f"new folder, or keep sweep.trials at {stored.trials} to redraw this one."
            )
        yield store, stored
