"""A study's references and scenes, all listed and checked before any work starts."""

import hashlib
import json
import pickle
import secrets
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.collection import Collection, as_written, open_image
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.sources import ReferenceSet, SceneSet
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Picture
from jtc_sim.schema.errors import InputError, MachineError
from jtc_sim.storage.files import Files, opened
from jtc_sim.studies.fingerprint import essence
from jtc_sim.studies.recognition.scene import Reference, SceneBatch, SceneRow
from jtc_sim.studies.workers.batch import Finished

Key = tuple[str, int]
"""A scene's label and page."""


@dataclass(frozen=True)
class SceneFile:
    """`signature` stands for its contents and its framing. One with an `error` has one page."""

    source: SceneSet
    pages: range
    signature: str
    error: str | None = None

    @property
    def label(self) -> str:
        return str(self.source.label)


class Survey:
    def __init__(self, experiment: Experiment) -> None:
        config = self.config = experiment.config
        for key, is_set in (
            ("true_position", config.true_position is not None),
            ("target", config.target == "absent"),
        ):
            if is_set:
                raise InputError("is for one scene. List the targets in a 'truth' file.", key=key)
        self.collection = Collection.of(experiment.document, config)
        self.files = self.collection.document.files
        self.library: list[Reference] = []
        self.sources: list[ReferenceSet] = []
        self.unread_references: dict[str, str] = {}
        for source in self.collection.references:
            self._add_reference(source)
        if not self.library:
            raise InputError(next(iter(self.unread_references.values())), key="references")
        self.scenes = [self._scene_file(source) for source in self.collection.scenes]
        self.by_key: dict[Key, SceneFile] = {}
        for file in self.scenes:
            for page in file.pages:
                if self.by_key.setdefault((file.label, page), file) is not file:
                    raise InputError(
                        f"{file.label} is listed twice. Give each a label.", key="scenes"
                    )
        if len(self.by_key) * len(self.library) > limits.SWEEP_TRIALS:
            raise InputError(
                f"{len(self.by_key):,} scenes and {len(self.library):,} references are past the "
                f"limit of {limits.SWEEP_TRIALS:,} pairs. Split the study.",
                key="scenes",
            )

    def _page_alone(self, source: ReferenceSet) -> ReferenceSet:
        """So that workers, and the folder, do not get a whole video for one of its frames."""
        page = open_image(source, self.files).page(source.page).with_nan()
        name = self.files.hold_array(
            f"page-{hashlib.sha256(page.tobytes()).hexdigest()[:12]}", page
        )
        return source.changed(file=name, page=None, name=None, axes=None)

    def _add_reference(self, source: ReferenceSet) -> None:
        try:
            source = source if source.page is None else self._page_alone(source)
            self.library.append(Reference.load(source, self.files, self.collection.scenes[0].bin))
        except MachineError:
            raise
        except InputError as error:
            self.unread_references[str(source.label)] = error.message
        else:
            self.sources.append(source)

    def _scene_file(self, source: SceneSet) -> SceneFile:
        try:
            count = len(open_image(source, self.files, source.label))
            if isinstance(data := self.files.source(str(source.file)), Path):
                with opened(data) as stream:
                    digest = hashlib.file_digest(stream, "sha256")  # type: ignore[call-overload]
            else:
                digest = hashlib.sha256(data)
        except MachineError:
            raise
        except InputError as error:
            return SceneFile(source, range(1), "", str(error))
        digest.update(repr(as_written(source.changed(file=None, page=None))).encode())
        pages = range(count) if source.page is None else range(source.page, source.page + 1)
        return SceneFile(source, pages, digest.hexdigest())

    def for_workers(self) -> Document:
        """With the references and their files, and no scene."""
        written = [as_written(source) for source in self.sources]
        others = {file.source.file for file in self.scenes} - {each.file for each in self.sources}
        held = {name: data for name, data in self.files.held.items() if name not in others}
        return Document(self.collection.with_images(references=written).written, Files(None, held))

    @property
    def fingerprint(self) -> str:
        """Of all that decides a scene's row, besides the scene."""
        document = self.for_workers()
        config = document.validate().changed(sweep=None)
        parts = essence(config, document.files.hashes()), config.trial
        return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()

    def read(self, file: SceneFile, pages: list[int]) -> Iterator[tuple[SceneRow, Picture | None]]:
        """One at a time, so that a long video is never in memory."""
        waiting, error = pages[::-1], file.error
        try:
            image = open_image(file.source, self.files, file.label)
            for picture, seconds in () if error else image.each(pages):
                row = SceneRow(file.label, waiting.pop(), seconds)
                if isinstance(picture, InputError):
                    row.error, row.retry = str(picture), True
                yield row, picture if isinstance(picture, Picture) else None
        except InputError as problem:  # it has changed since it was listed
            error = str(problem)
        for page in reversed(waiting):
            yield SceneRow(file.label, page, error=error, retry=True), None


class SceneBatches:
    """The scenes that are not `done`. This process reads them, so workers need no file system."""

    def __init__(self, survey: Survey, done: set[Key]) -> None:
        self._survey, self._done, self._size = survey, done, 1
        self._name, document = secrets.token_hex(8), survey.for_workers()
        self._written, self.files = document.written, document.files
        self.count = len(survey.by_key.keys() - done)
        self.needs_torch = survey.config.compute.backend != "numpy"

    def __iter__(self) -> Iterator[SceneBatch]:
        waiting = (
            (file.source, row, None if picture is None else pickle.dumps(picture))
            for file in self._survey.scenes
            if (pages := [page for page in file.pages if (file.label, page) not in self._done])
            for row, picture in self._survey.read(file, pages)
        )
        while scenes := list(islice(waiting, self._size)):
            yield SceneBatch(self._name, self._written, scenes)

    def note(self, finished: Finished) -> None:
        # A scene that fails is quick, and says nothing of the next.
        if not any(row.error or any(pair[-1] for pair in row.pairs) for row in finished.rows):
            self._size = min(finished.fitting, 16)
