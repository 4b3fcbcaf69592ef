"""The truth file: where each reference really is in each scene."""

import math
from collections import defaultdict
from collections.abc import Iterable
from pathlib import PurePosixPath
from typing import NamedTuple

from jtc_sim.experiment.sources import TruthSource
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Position
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import nearest
from jtc_sim.storage.table_files import Row, Separator, text_rows, workbook_rows
from jtc_sim.storage.table_numbers import number_in
from jtc_sim.studies.recognition.survey import Key, Survey

_HEADINGS = {"scene": "scene", "reference": "reference", "row": "row", "col": "col"}
_HEADINGS |= {"column": "col", "page": "page", "frame": "page"}
_SEPARATORS: dict[bytes, Separator] = {b",": "comma", b"\t": "tab", b";": "semicolon"}


class Target(NamedTuple):
    reference: str
    position: Position | None
    """In the file's pixels; None for anywhere."""


class _Names:
    """A file is known by its label, with or without its suffix or any folders before it."""

    def __init__(self, labels: Iterable[str], what: str) -> None:
        self.labels, self._what = set(labels), what
        self._spellings: dict[str, set[str]] = defaultdict(set)
        for label in self.labels:
            path = PurePosixPath(label.casefold())
            for spelling in (path, path.parent / path.stem, path.name, path.stem):
                self._spellings[str(spelling)].add(label)

    def find(self, written: str) -> str | None:
        if written in self.labels:
            return written
        parts = PurePosixPath(written.removeprefix("'").replace("\\", "/").casefold()).parts
        endings = ("/".join(parts[start:]) for start in range(len(parts)))
        found = next(filter(None, map(self._spellings.get, endings)), set())
        if len(found) > 1:
            listed = " or ".join(sorted(found)[:3])
            raise ValueError(f"the {self._what} '{written}' could be {listed}. Write it in full.")
        return next(iter(found), None)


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
        words = [_text(cell).casefold() for cell in row.cells]
        columns = {_HEADINGS[word]: at for at, word in enumerate(words) if word in _HEADINGS}
        if columns.keys() >= {"scene", "reference"}:
            if "row" not in columns and {"x", "y"} & {*words}:
                problem = "name y 'row' and x 'col', and give the target's top-left corner."
                raise InputError(problem, place=f"{name}, line {row.line}")
            return number, columns
    raise InputError(f"{name}: needs the headings scene,reference,row,col above its rows.")


def read_truth(source: TruthSource, survey: Survey) -> dict[Key, list[Target]]:
    try:
        rows = _rows(source.file, survey.files.read(source.file, limits.TABLE_BYTES))
    except InputError as error:
        raise InputError(str(error), key="truth") from None
    (first, columns), truth = _columns(source.file, rows), defaultdict[Key, list[Target]](list)
    scenes = _Names((file.label for file in survey.scenes), "scene")
    references = _Names((str(each.label) for each in survey.collection.references), "reference")
    pages = defaultdict[str, list[int]](list)
    for label, page in survey.by_key:
        pages[label].append(page)

    def missing(what: str, advice: str = "") -> None:
        if source.extra_rows == "refuse":
            raise ValueError(
                f"{what} is not in this study. {advice}To pass over such rows, write "
                f"truth: {{file: {source.file}, extra_rows: ignore}}."
            )

    def known(names: _Names, cells: dict[str, str], heading: str) -> str | None:
        if (found := names.find(cells[heading])) is None:
            advice = nearest(cells[heading], sorted(names.labels)[:2000])
            missing(f"the {heading} '{cells[heading]:.80}'", f"{advice} " * advice.endswith("?"))
        return found

    def add(cells: dict[str, str]) -> None:
        scene = known(scenes, cells, "scene")
        if not (scene and cells["reference"]) or survey.by_key[scene, pages[scene][0]].error:
            return
        reference, page = known(references, cells, "reference"), _number(cells, "page")
        if page is None and len(pages[scene]) > 1:
            raise ValueError(f"{scene} has {len(pages[scene])} pages. Give its 'page', from 0.")
        key = scene, pages[scene][0] if page is None else int(page)
        if key not in survey.by_key or (page or 0) % 1:
            missing(f"page {page:g} of {scene}", "Pages count from 0. ")
        elif reference and reference not in survey.unread_references:
            truth[key].append(Target(reference, _position(cells)))

    for row in (row for row in rows[first + 1 :] if not row.is_comment):
        try:
            add({heading: _text(row.at(at)) for heading, at in columns.items()})
        except ValueError as error:
            raise InputError(str(error), place=f"{source.file}, line {row.line}") from None
    return {key: list(dict.fromkeys(targets)) for key, targets in truth.items()}
