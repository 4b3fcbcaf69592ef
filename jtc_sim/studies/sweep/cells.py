"""A swept key's value and unit, as the tables hold them."""

import json
from typing import Any, get_args

from pydantic import BaseModel

from jtc_sim.experiment.config import Config
from jtc_sim.schema.quantities import Quantity

Cell = float | int | str | bool | None


def _unit_in(*annotations: Any) -> str:
    units = (a.unit if isinstance(a, Quantity) else _unit_in(*get_args(a)) for a in annotations)
    return next(filter(None, units), "")


def resolved(config: Config, key: str) -> tuple[Any, str]:
    """The validated value at a dotted key, and its SI unit."""
    value: Any = config
    unit = ""
    for part in key.split("."):
        if isinstance(value, tuple) and len(value) == 1 and not part.isdecimal():
            value = value[0]
        if isinstance(value, BaseModel) and (field := type(value).model_fields.get(part)):
            value, unit = getattr(value, part), _unit_in(field.annotation, *field.metadata)
        elif isinstance(value, tuple) and part.isdecimal() and "aberrations" in key:
            value = dict(value).get(int(part), 0.0)
        elif isinstance(value, tuple) and part.isdecimal() and int(part) < len(value):
            value = value[int(part)]
        else:
            return None, ""
    if (
        isinstance(value, tuple)
        and len(value) == 2
        and value[0] == value[1]
        and (key.endswith(("pitch", "waist")) or key.startswith("noise"))
    ):
        value = value[0]
    return value, unit


def cell_of(config: Config, key: str, written: Any) -> Cell:
    """A swept value as the tables hold it: numbers in SI, and anything else as text."""
    value = resolved(config, key)[0]
    if key == "method" and isinstance(written, str):
        return config.method.name
    for candidate in (value, written):
        if isinstance(candidate, int | float | str):
            return candidate
    return None if written is None else json.dumps(written, ensure_ascii=False, default=repr)
