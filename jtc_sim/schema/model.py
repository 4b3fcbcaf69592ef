"""The base of every config model, and validation errors in the user's terms."""

import ast
import difflib
import functools
import inspect
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self, get_args

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    GetJsonSchemaHandler,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    WrapValidator,
    model_validator,
)
from pydantic_core import CoreSchema, PydanticCustomError

KeyPath = tuple[str | int, ...]


def nearest(word: object, valid: Iterable[str]) -> str:
    """A remedy for a word that is not among the valid ones."""
    choices = list(valid)
    close = difflib.get_close_matches(str(word).lower()[:100], choices, n=1, cutoff=0.5)
    return f"Did you mean '{close[0]}'?" if close else f"Choose from: {', '.join(choices)}"


def _word(value: object) -> object:
    return value.strip().lower().replace("_", "-") if isinstance(value, str) else value


AnyCase = BeforeValidator(_word)


@functools.cache
def _statements(owner: type) -> list[ast.stmt]:
    (definition,) = ast.parse(inspect.getsource(owner)).body
    assert isinstance(definition, ast.ClassDef)
    return [*definition.body, ast.Pass()]


class Model(BaseModel):
    """Frozen and hashable. A bare value stands for the field named by `shorthand`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)
    shorthand: ClassVar[str | None] = None

    @classmethod
    def descriptions(cls) -> dict[str, str]:
        """The text under each field in the source.

        pydantic can read these, but does so on import, which slows every command by 0.25 s.
        """
        texts = {}
        for owner in reversed(cls.__mro__):
            if issubclass(owner, Model) and owner.__module__.startswith("jtc_sim."):
                for above, below in pairwise(_statements(owner)):
                    match above, below:
                        case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                            texts[name] = inspect.cleandoc(text)
                        case ast.AnnAssign(ast.Name(name)), _:
                            texts.pop(name, None)
        return texts

    def changed(self, **values: Any) -> Self:
        """A copy with other values, which are not validated."""
        return self.model_copy(update=values)

    @classmethod
    def expand(cls, written: dict[str, Any], info: ValidationInfo) -> dict[str, Any]:
        """A hook that fills in what the written keys imply."""
        return written

    @model_validator(mode="before")
    @classmethod
    def _as_written(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, cls):
            return value
        if value is None:  # a heading with nothing under it
            value = {}
        if not isinstance(value, Mapping):
            if cls.shorthand is None:
                keys = ", ".join(list(cls.model_fields)[:4])
                raise ValueError(f"needs keys with values (such as {keys}), not {value!r:.60}")
            value = {cls.shorthand: value}
        valid = [field.alias or name for name, field in cls.model_fields.items()]
        for key in value:
            if key not in valid:
                # Between braces, YAML splits `pitch: 6,4 um` at the comma.
                is_split = str(key)[:1].isdigit()
                remedy = "Write a decimal point, not a comma" if is_split else nearest(key, valid)
                details = {"key": key, "remedy": remedy}
                raise PydanticCustomError("unknown_key", "unknown key. {remedy}", details)
        return cls.expand(dict(value), info)

    @classmethod
    def __get_pydantic_json_schema__(
        cls, schema: CoreSchema, handler: GetJsonSchemaHandler
    ) -> dict[str, Any]:
        result = handler(schema)
        own, texts = handler.resolve_ref_schema(result), cls.descriptions()
        for name, field in cls.model_fields.items():
            if name in texts and (key := field.alias or name) in own.get("properties", ()):
                own["properties"][key]["description"] = texts[name]
        if cls.shorthand:
            own["type"] = ["object", "string", "number", "array"]
        return result


def by_word(key: str, union: Any) -> dict[str, Any]:
    """The models of a union, by the word that their literal `key` takes."""
    return {get_args(model.model_fields[key].annotation)[0]: model for model in get_args(union)}


def one_of(key: str, union: Any) -> BeforeValidator:
    """Choose among models by their literal `key`. The bare word stands for `{key: word}`."""
    models = by_word(key, union)

    def choose(value: Any, info: ValidationInfo) -> Model:
        if isinstance(value, Model):
            return value
        written = dict(value) if isinstance(value, Mapping) else {key: value}
        if key not in written:
            raise ValueError(f"needs '{key}:', one of {', '.join(models)}")
        word = _word(written[key])
        if not isinstance(word, str) or word not in models:
            raise ValueError(f"{written[key]!r:.60} is not known. {nearest(word, models)}")
        chosen: type[Model] = models[word]
        return chosen.model_validate({**written, key: word}, context=info.context)

    return BeforeValidator(choose, json_schema_input_type=Literal[tuple(models)] | union)


def or_word(kind: Any, *words: str, strict: bool = True) -> Any:
    """Metadata for `kind | Literal[words]` that reports only the error that is meant.

    With `strict`, any other word is taken for a misspelling and not offered to `kind`.
    """

    adapter = functools.cache(lambda: TypeAdapter(kind))

    def choose(value: Any, _: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str) and _word(value) in words:
            return _word(value)
        if strict and isinstance(value, str) and value.replace("-", "").isalpha():
            raise ValueError(f"'{value:.60}' is not known. {nearest(value, words)}")
        return adapter().validate_python(value, context=info.context)

    return WrapValidator(choose)


def as_list(value: Any) -> Sequence[Any]:
    if value is None:
        return ()
    return value if isinstance(value, list | tuple) else (value,)


def one_or_many(item: Any) -> BeforeValidator:
    """Metadata for a tuple field that also takes a single item."""
    return BeforeValidator(as_list, json_schema_input_type=item | list[item] | None)


def first_problem(error: ValidationError, written: Any) -> tuple[KeyPath, str]:
    """The key, as the user wrote it, and the message of the first error."""
    problem = error.errors(include_url=False)[0]
    location = problem["loc"]
    message = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "unknown_key":
        location = (*location, problem["ctx"]["key"])
    elif problem["type"] == "missing" and isinstance(location[-1], int):
        message = "needs two values, in the order [rows, columns] or [low, high]"
    elif problem["type"] == "missing":
        message = f"'{location[-1]}' is missing. Add it"
    elif problem["type"] in ("tuple_type", "too_long"):
        message = (
            f"needs a list in square brackets, of the right length, not {problem['input']!r:.60}"
        )
    elif problem["type"] != "value_error":
        message = f"{message.replace('Input should', 'must')}, not {problem['input']!r:.60}"
    path: list[str | int] = []
    for part in location:  # leave out the parts that shorthands and unions added
        in_mapping = isinstance(written, Mapping) and part in written
        in_list = isinstance(written, list) and isinstance(part, int) and part < len(written)
        if in_mapping or in_list:
            path.append(part)
            written = written[part]
    return tuple(path), message if message.endswith((".", "?")) else message + "."


def dotted(path: KeyPath) -> str:
    return ".".join(str(part) for part in path)


Text = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, Path) else v)]
