"""The study's folder: whose it is, and each scene's row, stored as it arrives."""

import contextlib
import glob
import json
import os
import sqlite3
from collections.abc import Iterator
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from jtc_sim.experiment.collection import MARKER, as_written
from jtc_sim.experiment.config import FORMAT
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.report import versions
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.version import MODEL
from jtc_sim.storage.outputs import is_as_written, new_folder, updating
from jtc_sim.studies.recognition.scene import SceneRow, search
from jtc_sim.studies.recognition.survey import Key, Survey
from jtc_sim.studies.workers.running import locked_database

_NEW_FOLDER = "Give a new folder."


class Store:
    def __init__(self, database: sqlite3.Connection, survey: Survey) -> None:
        self._database, self._survey = database, survey
        database.execute(
            "CREATE TABLE IF NOT EXISTS scenes "
            "(label, page, signature, retry, row, PRIMARY KEY (label, page))"
        )

    def add(self, rows: list[SceneRow]) -> None:
        files = self._survey.by_key
        with self._database:
            self._database.executemany(
                "INSERT OR REPLACE INTO scenes VALUES (?, ?, ?, ?, ?)",
                (
                    (
                        r.label,
                        r.page,
                        files[r.label, r.page].signature,
                        r.retry,
                        json.dumps(asdict(r)),
                    )
                    for r in rows
                ),
            )

    def done(self, folder: Path) -> set[Key]:
        """Scenes may be added or mended. One that has changed or gone makes it another study."""
        done = set()
        query = "SELECT label, page, signature FROM scenes WHERE NOT retry"
        for label, page, signature in self._database.execute(query):
            file = self._survey.by_key.get((label, page))
            if file is None or file.signature != signature:
                what = "is not among the scenes now" if file is None else "has changed since"
                raise InputError(f"{folder} holds results for {label}, which {what}. {_NEW_FOLDER}")
            done.add((label, page))
        return done

    def row(self, key: Key) -> SceneRow | None:
        query = "SELECT row FROM scenes WHERE label = ? AND page = ?"
        found = self._database.execute(query, key).fetchone()
        return SceneRow(**json.loads(found[0])) if found else None

    def __iter__(self) -> Iterator[SceneRow]:
        return filter(None, map(self.row, self._survey.by_key))


def _document(survey: Survey, folder: Path) -> Document:
    """With copies of the references and the truth. Scenes on disk are named, and not copied."""
    config, files, truth = survey.config, survey.files, survey.collection.truth

    def findable(source: Any) -> dict[str, Any]:
        """From the study's folder, so that the two can move together."""
        if source.file is None or source.file in files.held or files.folder is None:
            return as_written(source)
        start = str(files.folder.resolve())
        with contextlib.suppress(ValueError):  # Windows has no path from one drive to another
            start = os.path.relpath(start, folder.resolve())
        is_pattern = not (files.folder / source.file).exists()
        path = Path(glob.escape(start) if is_pattern else start, source.file)
        return as_written(source) | {"file": path.as_posix()}

    keys: dict[str, Any] = {"scene": findable(config.scene)}
    if config.scenes:
        # A copy gets another name, so the old one becomes its label.
        are_held = all(each.file in files.held for each in config.scenes)
        keys = {
            "scenes": list(map(findable, survey.collection.scenes if are_held else config.scenes))
        }
    keys["references"] = [as_written(source) for source in survey.sources]
    keys |= {"truth": truth.model_dump(exclude_defaults=True)} if truth else {}
    return survey.collection.with_images(**keys).portable()


def unread_references(folder: Path) -> dict[str, str]:
    """Those that a stored study had to leave out, and that its config.yaml therefore lacks."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        return dict(json.loads((folder / MARKER).read_bytes())["unread_references"])
    return {}


def _stored_model(survey: Survey, folder: Path) -> int:
    try:
        record = json.loads((folder / MARKER).read_bytes())
        version, model, fingerprint = record["format"], record["model"], record["fingerprint"]
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / MARKER}: is damaged ({error}). {_NEW_FOLDER}") from None
    if version != FORMAT:
        raise InputError(f"{folder}: has format {version}. Upgrade jtc-sim to open it.")
    if fingerprint != survey.fingerprint:
        raise InputError(
            f"{folder} holds a study of a different config or other references. Give a new "
            f"folder, or resume that study from {folder / 'config.yaml'}."
        )
    return int(model)


def _require_same_functions(survey: Survey, store: Store, folder: Path) -> None:
    """Code cannot be hashed with all that it calls, so a filter must repeat a stored scene."""
    if not any(step.kind == "python" for step in survey.config.bench.spectrum):
        return
    if stored := next((row for row in store if row.pairs and not row.retry), None):
        file = survey.by_key[stored.label, stored.page]
        for row, picture in survey.read(file, [stored.page]):
            again = picture and search(
                survey.for_workers(), survey.library, file.source, row, picture
            )
            then, now = (
                np.array([p[2:4] for p in r.pairs], float) for r in (stored, again or stored)
            )
            if not np.allclose(then, now, rtol=1e-4, atol=0, equal_nan=True):
                raise InputError(
                    f"{folder} holds a study whose Python filter gave other results. {_NEW_FOLDER}"
                )


@contextlib.contextmanager
def open_store(survey: Survey, folder: Path) -> Iterator[tuple[Store, set[Key]]]:
    """And the scenes that are done. Another study's folder is left untouched."""
    document = _document(survey, folder)
    if not (folder / MARKER).exists():
        record = {"format": FORMAT, "model": MODEL, "fingerprint": survey.fingerprint}
        record["unread_references"] = survey.unread_references
        with new_folder(folder, "recognise") as scratch:
            document.write(scratch)
            (scratch / MARKER).write_text(json.dumps(record | {"versions": versions()}), "utf-8")
    model = _stored_model(survey, folder)
    with locked_database(folder / "scenes.sqlite", "study") as database:
        done = (store := Store(database, survey)).done(folder)
        if model == MODEL:
            _require_same_functions(survey, store, folder)
        elif any(store.row(key) is None for key in survey.by_key):
            raise InputError(
                f"{folder} was computed with physical model {model}, and this is model {MODEL}. "
                f"Scenes of two models are never mixed. {_NEW_FOLDER}"
            )
        if is_as_written(folder, "config.yaml"):  # the truth or the scenes may have grown
            for name, data in document.contents().items():
                if not ((folder / name).exists() and (folder / name).read_bytes() == data):
                    with updating(folder, name) as scratch:
                        scratch.write_bytes(data)
        yield store, done if model == MODEL else set(survey.by_key)
