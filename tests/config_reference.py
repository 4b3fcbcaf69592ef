"""Writes docs/config-reference.md from the models: python tests/config_reference.py"""

import inspect
import json
from typing import Literal, get_args, get_origin

from benches import ROOT

from jtc_sim.experiment.config import Config, Steps
from jtc_sim.optics.elements.phase_response import PhaseCurve
from jtc_sim.optics.elements.response import ResponseSource
from jtc_sim.schema.model import Model
from jtc_sim.schema.quantities import Quantity, with_unit

PAGE = ROOT / "docs/config-reference.md"
INTRODUCTION = """# Config reference

Every key, generated from the models by `python tests/config_reference.py`. A quantity takes a
unit (`633 nm`) or is a bare SI number, and must lie in the range given.
"""


def parts(annotation):
    yield annotation
    if get_origin(annotation) is not Literal:
        for inner in get_args(annotation):
            yield from parts(inner)


def describe(field):
    """The field's models, its units or words, and its default."""
    found = [*parts(field.annotation), *field.metadata]
    models = [part for part in found if inspect.isclass(part) and issubclass(part, Model)]
    if PhaseCurve in models:  # what a response becomes; these are the keys that users write
        models = [ResponseSource]
    takes = [
        f"{with_unit(q.low, q.unit, 3)} to {with_unit(q.high, q.unit, 3)}"
        for q in found
        if isinstance(q, Quantity)
    ]
    takes += [
        f"`{word}`" for part in found if get_origin(part) is Literal for word in get_args(part)
    ]
    takes += [f"[{model.__name__}](#{model.__name__.lower()})" for model in models]
    default = "required" if field.is_required() else ""
    if not default and field.default not in (None, (), {}) and not isinstance(field.default, Model):
        unit = next((q.unit for q in found if isinstance(q, Quantity)), None)
        is_quantity = unit and isinstance(field.default, float)
        text = with_unit(field.default, unit) if is_quantity else json.dumps(field.default)
        default = "`" + text.strip('"') + "`"
    return models, ", ".join(dict.fromkeys(takes)), default


def reference():
    sections, waiting = [INTRODUCTION], [Config]
    for model in waiting:
        rows = ["| Key | Takes | Default | Meaning |", "|---|---|---|---|"]
        meanings = model.descriptions()
        for name, field in model.model_fields.items():
            models, takes, default = describe(field)
            waiting += [
                new
                for new in dict.fromkeys(models + [Steps] * (name == "over"))
                if new not in waiting
            ]
            meaning = " ".join(meanings.get(name, "").split()).replace("|", r"\|")
            rows.append(f"| `{field.alias or name}` | {takes} | {default} | {meaning} |")
        text = inspect.getdoc(model).partition("\n\nExamples\n")[0]
        sections.append(f"## {model.__name__}\n\n{text}\n\n" + "\n".join(rows) + "\n")
    return "\n".join(sections)


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8")
