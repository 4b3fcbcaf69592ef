"""Tables: a config's numbers, in place or in a CSV or .npy file, and CSV output."""

import csv
import io
import itertools
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ValidationInfo

from jtc_sim.schema import limits
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import files_in

Rows = tuple[tuple[float, ...], ...]
# A heading starts with a word. `50%`, `0,5`, `#DIV/0!` and `N/A` are values gone wrong.
_HEADING = re.compile(r"(?!N/?A$)[(\[]?[^\W\d]", re.IGNORECASE)


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _read_csv(data: bytes, name: str) -> tuple[list[str], list[list[float]]]:
    """The headings, if there are any, and the rows."""
    try:
        lines = io.StringIO(data.decode("utf-8-sig"), newline=None).read().split("\n")
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines)]
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{name}: not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    table: list[list[float]] = []
    headings: list[str] = []
    gap = 0
    for line, cells in enumerate(rows, 1):
        while cells and not cells[-1]:  # spreadsheets pad rows with empty cells
            cells.pop()
        if not cells or cells[0].startswith("# "):
            gap = line if table and not cells else gap
            continue
        if gap and len(cells) == 1:  # in one column, a row's place is its meaning
            raise InputError(f"{name}, line {gap}: is empty. Fill in its value, or delete the row.")
        if any(mark in cell for cell in cells for mark in ";\t\0"):
            raise InputError(
                f"{name}, line {line}: separated by semicolons or tabs, so a comma could be a "
                "decimal mark. Save it with commas between cells and decimal points."
            )
        numeric = [_is_number(cell) for cell in cells]
        if all(numeric):
            table.append([float(cell) for cell in cells])
        elif table or headings or any(numeric) or not any(map(_HEADING.match, cells)):
            raise InputError(
                f"{name}, line {line}: '{cells[numeric.index(False)]:.40}' is not a number. "
                "Use numbers with decimal points, under one row of headings at most."
            )
        else:
            headings = cells
    return headings, table


def read_table(value: Any, info: ValidationInfo) -> tuple[list[str], Rows]:
    """Any headings, and rows of finite numbers. A flat list is one column."""
    name, headings = "the table", list[str]()
    if isinstance(value, str | Path):
        name = str(value)
        data = files_in(info).read(name, limits.TABLE_BYTES)
        is_npy = name.lower().endswith(".npy")
        headings, value = ([], io.BytesIO(data)) if is_npy else _read_csv(data, name)
    try:
        table = np.array(np.load(value) if isinstance(value, io.BytesIO) else value, dtype=float)
    except (ValueError, TypeError, OverflowError, EOFError, MemoryError):
        raise InputError(f"{name} needs numbers only, in rows of one length.") from None
    if table.ndim not in (1, 2) or table.size == 0 or not (np.abs(table) < 1e30).all():
        raise InputError(f"{name} needs one or more rows of finite numbers.")
    return headings, tuple(map(tuple, table.reshape(len(table), -1).tolist()))


def _as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return "" if isinstance(cell, float) and np.isnan(cell) else cell


def write_csv(path: Path, headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerows(map(_as_text, row) for row in itertools.chain([headings], rows))


WrittenTable = str | list[float] | list[list[float]]
Table = Annotated[
    Rows,
    BeforeValidator(
        lambda value, info: read_table(value, info)[1], json_schema_input_type=WrittenTable
    ),
]
