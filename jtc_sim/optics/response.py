"""An SLM's measured response curve."""

import re
from typing import Annotated, Any

import numpy as np
from pydantic import BeforeValidator, ValidationInfo

from jtc_sim.optics.backend import Backend, Tensor
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.tables import Rows, WrittenTable, read_table

_FULL_DRIVES = {1, 100, *(2**bits - less for bits in range(1, 17) for less in (0, 1))}


def _read_curve(value: Any, info: ValidationInfo) -> Rows:
    """[drive, amplitude] rows, each column scaled to end at 1."""
    headings, table = read_table(value, info)
    if headings and re.search(r"(?i)drive|gr[ae]y|^level", headings[-1]):
        raise ValueError(f"its last column is '{headings[-1]}'. Give drive first, then amplitude")
    if headings and re.search(r"(?i)power|intensity|irradiance", headings[-1]):
        raise ValueError(f"its last column is '{headings[-1]}'. Give amplitude, the square root")
    rows = np.array(table)
    if min(rows.shape) == 1:
        rows = np.column_stack([np.linspace(0, 1, rows.size), rows.ravel()])
    if rows.shape[1] != 2 or len(rows) < 2 or rows.min() < 0 or np.ptp(rows[:, 1]) == 0:
        raise ValueError("needs two or more [drive, amplitude] rows that differ, none negative")
    rows = rows[np.argsort(rows[:, 0])]
    if rows[0, 0] != 0 or rows[-1, 0] not in _FULL_DRIVES or np.diff(rows[:, 0]).min() <= 0:
        raise ValueError(
            f"its drive runs from {rows[0, 0]:g} to {rows[-1, 0]:g}. "
            "It needs each value once, from "
            "0 to full drive (1, 100, 255, 1023 …). Decimal marks must be points"
        )
    return tuple(map(tuple, (rows / rows.max(axis=0)).tolist()))


Response = Annotated[Rows, BeforeValidator(_read_curve, json_schema_input_type=WrittenTable)]


def interpolate(values: Tensor, knots: Array, heights: Array, backend: Backend) -> Tensor:
    """`numpy.interp`, which the array API lacks."""
    xp, flat = backend.xp, backend.xp.reshape(values, (-1,))
    slopes = np.diff(heights) / np.diff(knots)
    segment = xp.searchsorted(backend.array(knots[1:-1]), flat)
    base = xp.take(backend.array(heights[:-1] - slopes * knots[:-1]), segment)
    return xp.reshape(base + xp.take(backend.array(slopes), segment) * flat, values.shape)
