"""The truth file: where each reference really is in each scene."""

import math
import re
from collections import defaultdict
from pathlib import PurePosixPath
from typing import NamedTuple

import numpy as np

from jtc_sim.experiment.collection import open_image, path_parts
from jtc_sim.experiment.sources import SceneSet, TruthSource
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Position, Shape, size_text
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import nearest
from jtc_sim.storage.table_files import Row, Separator, text_rows, workbook_rows
from jtc_sim.storage.table_numbers import is_number, number_in
from jtc_sim.studies.recognition.survey import Key, Survey

_HEADINGS = {"scene": "scene", "reference": "reference", "row": "row", "col": "col"}
_HEADINGS |= {"column": "col", "page": "page", "frame": "page"}
_SEPARATORS: dict[bytes, Separator] = {b",": "comma", b"\t": "tab", b";": "semicolon"}


class Target(NamedTuple):
    reference: str
    position: Position | None
    """In the file's pixels; None for anywhere."""


class _Names:
    """A file is known by its label, with or without its suffix, and a number by its value.

    `folders` holds the name of the folder above each label, where that is known.
    """

    def __init__(self, folders: dict[str, str | None], what: str) -> None:
        self.folders, self._what = folders, what
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for label in folders:
            path = PurePosixPath(label.casefold())
            number = path.stem.lstrip("0") or "0" if path.stem.isdecimal() else path.stem
            for spelling in (path, path.parent / path.stem, path.name, path.stem, number):
                self._spellings[str(spelling)].add(label)

    def find(self, written: str) -> str | None:
        if written in self.folders:
            return written
        parts = PurePosixPath(written.removeprefix("'").replace("\\", "/").casefold()).parts
        for start in range(len(parts)):
            found = [
                label
                for label in sorted(self._spellings.get("/".join(parts[start:]), ()))
                if not start or self.folders[label] in (None, parts[start - 1])
            ]
            if len(found) > 1:
                listed = " or ".join(found[:3])
                raise ValueError(
                    f"the {self._what} '{written}' could be {listed}. Write it in full."
                )
            if found:
                return found[0]
        return None


def _rows(name: str, data: bytes) -> list[Row]:
    if name.lower().endswith((".xlsx", ".xlsm")):
        return workbook_rows(data, name, None)
    heading = next((line for line in data.splitlines() if b"scene" in line.lower()), b"")
    separator = _SEPARATORS[max(_SEPARATORS, key=heading.count)]
    return text_rows(data, name, separator, decimal_commas=False)[0]


def _text(cell: str | float) -> str:
    return f"{cell:.15g}" if isinstance(cell, float) else cell


def _number(cells: dict[str, str], heading: str) -> float | None:
    if not (cell := cells.get(heading)):
        return None
    number = number_in(cell.replace(",", "."), "point")
    if number is None or not math.isfinite(number):
        raise ValueError(f"the {heading} '{cell:.40}' is not a number.")
    return number


def _position(cells: dict[str, str]) -> Position | None:
    row, col = _number(cells, "row"), _number(cells, "col")
    if (row is None) != (col is None):
        raise ValueError("give both row and col, or neither.")
    return None if row is None or col is None else (row, col)


def _columns(name: str, rows: list[Row]) -> tuple[int, dict[str, int]]:
    """The number of the row of headings, and the columns that it names."""
    for number, row in enumerate(rows):
        words = [re.sub(r"\s*[(\[].*", "", _text(cell).casefold()) for cell in row.cells]
        columns = {_HEADINGS[word]: at for at, word in enumerate(words) if word in _HEADINGS}
        if columns.keys() >= {"scene", "reference"}:
            others = (
                r.at(at)
                for r in rows[number + 1 :][:1]
                for at in {*range(len(words))} - {*columns.values()}
            )
            if not {"row", "col"} <= columns.keys() and any(map(is_number, others)):
                raise InputError(
                    "has numbers, but not under 'row' and 'col'. Give the target's top-left corner "
                    "there, with y as the row. For 'anywhere', add both and leave them empty.",
                    place=f"{name}, line {row.line}",
                )
            return number, columns
    raise InputError(f"{name}: needs the headings scene,reference,row,col above its rows.")


class Truth:
    """The `targets` of each scene, and the count of rows that were `ignored`."""

    def __init__(self, source: TruthSource, survey: Survey) -> None:
        self._source, self._survey, self.ignored = source, survey, 0
        self.targets: dict[Key, list[Target]] = {}
        self._pages, self._shapes = defaultdict[str, list[int]](list), dict[str, Shape]()
        for label, page in survey.by_key:
            self._pages[label].append(page)
        labels = [*(each.label for each in survey.library), *survey.unread_references]
        self._names = {
            "scene": _Names({f.label: self._folder_of(f.source) for f in survey.scenes}, "scene"),
            "reference": _Names(dict.fromkeys(labels), "reference"),
        }
        try:
            rows = _rows(source.file, survey.files.read(source.file, limits.TABLE_BYTES))
        except InputError as error:
            raise InputError(str(error), key="truth") from None
        first, columns = _columns(source.file, rows)
        for row in rows[first + 1 :]:
            try:
                if cells := self._cells(row, columns):
                    self._add(cells)
            except ValueError as error:
                raise InputError(str(error), place=f"{source.file}, line {row.line}") from None
        if self.ignored and not self.targets:
            raise InputError(f"{source.file}: no row names a scene and a reference of this study.")

    def _folder_of(self, scene: SceneSet) -> str | None:
        parts, label = path_parts(self._survey.files, str(scene.file)), str(scene.label).split("/")
        is_path = scene.file not in self._survey.files.held and [*parts[-len(label) :]] == label
        return parts[-len(label) - 1].casefold() if is_path else None

    def _cells(self, row: Row, columns: dict[str, int]) -> dict[str, str] | None:
        """None for a comment. A file's name may start with # too."""
        cells = {heading: _text(row.at(at)) for heading, at in columns.items()}
        if not row.is_comment:
            return cells
        first = next((heading for heading in self._names if columns[heading] == 0), None)
        if first and self._names[first].find(f"#{cells[first]}"):
            return cells | {first: f"#{cells[first]}"}
        return None

    def _pass_over(self, what: str, advice: str) -> None:
        self.ignored += 1
        if self._source.extra_rows == "refuse":
            raise ValueError(
                f"{what} is not in this study. {advice}To pass over such rows, write "
                f"truth: {{file: {self._source.file}, extra_rows: ignore}}."
            )

    def _known(self, cells: dict[str, str], heading: str) -> str | None:
        if (found := self._names[heading].find(cells[heading])) is None:
            is_refused = self._source.extra_rows == "refuse"
            advice = nearest(cells[heading], [*self._names[heading].folders][: 2000 * is_refused])
            what = f"the {heading} '{cells[heading]:.80}'"
            self._pass_over(what, f"{advice} " * advice.endswith("?"))
        return found

    def _require_inside(self, position: Position, key: Key) -> None:
        """The first page's size serves, unless it would refuse the position."""
        image = open_image(self._survey.by_key[key].source, self._survey.files)
        try:
            if key[0] not in self._shapes or np.greater_equal(position, self._shapes[key[0]]).any():
                self._shapes[key[0]] = image.shape(key[1])
        except InputError:  # it is named when it is read
            return
        if np.greater_equal(np.abs(position), shape := self._shapes[key[0]]).any():
            raise ValueError(
                f"{list(position)} lies outside {key[0]}, which is {size_text(shape)} pixels. "
                "Check that the row comes first."
            )

    def _add(self, cells: dict[str, str]) -> None:
        if not (scene := self._known(cells, "scene")):
            return
        pages = self._pages[scene]
        if not cells["reference"] or self._survey.by_key[scene, pages[0]].error:
            return
        if not (reference := self._known(cells, "reference")):
            return
        if (page := _number(cells, "page")) is None and len(pages) > 1:
            raise ValueError(f"{scene} has {len(pages)} pages. Give its 'page', from 0.")
        key = scene, pages[0] if page is None else int(page)
        if key not in self._survey.by_key or (page or 0) % 1:
            self._pass_over(f"page {page:g} of {scene}", "Pages count from 0. ")
        elif reference not in self._survey.unread_references:
            if position := _position(cells):
                self._require_inside(position, key)
            if (target := Target(reference, position)) not in self.targets.setdefault(key, []):
                self.targets[key].append(target)
