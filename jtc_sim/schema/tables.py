"""Tables: a config's numbers, in place or in a CSV or .npy file, and CSV output."""

import csv
import io
import itertools
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ValidationInfo

from jtc_sim.schema import limits
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import files_in

Rows = tuple[tuple[float, ...], ...]


def _is_number(cell: str) -> bool:
    try:
        float(cell)
    except ValueError:
        return False
    return True


def _csv_rows(data: bytes, name: str) -> list[list[float]]:
    try:
        lines = io.StringIO(data.decode("utf-8-sig"), newline=None).read().split("\n")
        rows = [[cell.strip() for cell in row] for row in csv.reader(lines)]
    except (UnicodeDecodeError, csv.Error):
        raise InputError(f"{name}: not UTF-8 text. Save it as 'CSV UTF-8'.") from None
    table: list[list[float]] = []
    header_seen = False
    for line, cells in enumerate(rows, 1):
        while cells and not cells[-1]:  # spreadsheets pad rows with empty cells
            cells.pop()
        if not cells or cells[0].startswith("#"):
            continue
        if any(mark in cell for cell in cells for mark in ";\t\0"):
            raise InputError(
                f"{name}, line {line}: separated by semicolons or tabs, so a comma could be a "
                "decimal mark. Save it with commas between cells and decimal points."
            )
        numeric = [_is_number(cell) for cell in cells]
        if all(numeric):
            table.append([float(cell) for cell in cells])
        elif table or header_seen or any(numeric):
            raise InputError(
                f"{name}, line {line}: '{cells[numeric.index(False)]:.40}' is not a number. "
                "Use numbers with decimal points, under one row of headings at most."
            )
        else:
            header_seen = True
    return table


def read_table(value: Any, info: ValidationInfo) -> Rows:
    """Rows of finite numbers. A flat list is one column."""
    name = "the table"
    if isinstance(value, str | Path):
        name = str(value)
        data = files_in(info).read(name, limits.TABLE_BYTES)
        is_npy = name.lower().endswith(".npy")
        value = io.BytesIO(data) if is_npy else _csv_rows(data, name)
    try:
        table = np.array(np.load(value) if isinstance(value, io.BytesIO) else value, dtype=float)
    except (ValueError, TypeError, OverflowError, EOFError, MemoryError):
        raise InputError(f"{name} needs numbers only, in rows of one length.") from None
    if table.ndim not in (1, 2) or table.size == 0 or not (np.abs(table) < 1e30).all():
        raise InputError(f"{name} needs one or more rows of finite numbers.")
    return tuple(map(tuple, table.reshape(len(table), -1).tolist()))


def _as_text(cell: object) -> object:
    """A spreadsheet would run text that starts like a formula; an apostrophe keeps it text."""
    if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@")):
        return f"'{cell}"
    return "" if isinstance(cell, float) and np.isnan(cell) else cell


def write_csv(path: Path, headings: Iterable[str], rows: Iterable[Iterable[object]]) -> None:
    with path.open("w", newline="", encoding="utf-8") as stream:
        writer = csv.writer(stream)
        writer.writerows(map(_as_text, row) for row in itertools.chain([headings], rows))


Table = Annotated[
    Rows, BeforeValidator(read_table, json_schema_input_type=str | list[float] | list[list[float]])
]
