"""A config as it was written, with its files: what `--set`, sweeps and saving work on."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path, PurePath, PureWindowsPath
from typing import Any

import numpy as np
from pydantic import BaseModel, ValidationError

from jtc_sim.experiment.config import FORMAT, Config, is_named
from jtc_sim.optics.elements.catalogue import FILE_KEYS
from jtc_sim.optics.elements.response import ResponseSource
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import nan_filled
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import KeyPath, dotted, first_problem
from jtc_sim.storage.files import Files, beside, read_bytes, readable
from jtc_sim.storage.outputs import write_files
from jtc_sim.storage.tables import labelled_csv
from jtc_sim.storage.yaml_text import dump_yaml, line_of, load_yaml

_SET_KEYS = {"scenes", "references"}
_IMAGE_KEYS = {"scene", "reference", "file", "mask"} | _SET_KEYS
_DEVICE_KEYS = {"slm", "camera", "second_slm", "output_camera"}
_TABLE_KEYS = {"response", "efficiency_curve", "matrix", "histogram", "values"}
_FILE_KEYS = _IMAGE_KEYS | _DEVICE_KEYS | _TABLE_KEYS | {"device", "rows", "flatness", "truth"}
_SPREAD_KEYS = {"over": ("from", "to", "steps"), "vary": ("sigma", "between")}
# The key that a bare value stands for.
_SHORTHANDS = dict.fromkeys(_DEVICE_KEYS, "device") | {
    **dict.fromkeys(("scene", "reference", "mask", "truth", *_SET_KEYS), "file"),
    "levels": "count",
    "method": "name",
    "noise": "kind",
    "spectrum": "kind",
}


def plain(value: Any, files: Files, path: KeyPath = ()) -> Any:
    """Python values as YAML would hold them. Images and large arrays become files in memory."""
    if isinstance(value, BaseModel):
        tags = {key for key in ("kind", "name") if key in type(value).model_fields}
        value = {key: item for key, item in value if key in value.model_fields_set | tags}
    if len(path) == 3 and path[:2] == ("sweep", "over") and is_named(value):
        return dict(zip(map(str, value), plain(list(value.values()), files, path), strict=True))
    if isinstance(value, Mapping):
        return {plain(key, files): plain(item, files, (*path, key)) for key, item in value.items()}
    keys = ["", "", *(key for part in path if isinstance(part, str) for key in part.split("."))]
    if path[:1] == ("truth",) and (text := labelled_csv(value)):
        files.held["truth.csv"] = text
        return "truth.csv"
    if len(path) == 1 and path[0] in _SET_KEYS and isinstance(value, list | tuple):
        return [plain(item, files, (*path, index)) for index, item in enumerate(value)]
    in_table = keys[-2 if keys[-1] in ("file", "rows") else -1] in _TABLE_KEYS
    in_image = keys[-1] in _IMAGE_KEYS and not in_table
    is_image = in_image and not (path[0] == "sweep" and isinstance(path[-1], str))
    if isinstance(value, np.generic):
        return value.item()
    if is_image and hasattr(value, "getbands"):  # its array would lack palette and orientation
        raise InputError("give a Pillow image's path, or an array of its values.", key=dotted(path))
    stem = "-".join(str(part) for part in path if part not in ("file", "rows"))
    is_swept_list = len(path) == 3 and path[:2] == ("sweep", "over")
    if in_table and not is_swept_list and (text := labelled_csv(value)):
        files.held[f"{stem}.csv"] = text
        return f"{stem}.csv"
    is_table = in_table and path[0] != "sweep" and isinstance(path[-1], str)
    is_rows = isinstance(value, list | tuple) if is_table else is_image and isinstance(value, list)
    if hasattr(value, "__array__") or is_rows:
        try:
            array = nan_filled(value) if isinstance(value, list) else np.asanyarray(value)
        except ValueError:
            raise InputError("its rows must have one length.", key=dotted(path)) from None
        if is_image or (is_table and array.size > 256):
            return files.hold_array(stem, array)
        return array.tolist()
    if isinstance(value, list | tuple | range):
        return [plain(item, files, (*path, index)) for index, item in enumerate(value)]
    return str(value) if isinstance(value, PurePath) else value


def _as_list(written: Any, name: str, key: str) -> list[Any]:
    """The list that a short form, or a default, stands for."""
    if written is None and name in ("shift", "centre"):
        return [0, 0]
    if written is not None and name in ("pitch", "waist", "gain", "offset", "scale", "blur"):
        return [written, written]
    if written is not None and name in ("noise", "spectrum"):
        return [written]
    raise InputError(f"'{name}' is not written as a list. Set the whole of it first.", key=key)


def _assign(tree: Any, parts: list[str], value: Any, parent: str, key: str) -> Any:
    """A copy of `tree` with one dotted key set. Branches that do not change are shared."""
    if not parts:
        return copy.deepcopy(value) if isinstance(value, dict | list) else value
    part, rest = parts[0], parts[1:]
    is_bare_table = parent in _TABLE_KEYS and isinstance(tree, str | list)
    if is_bare_table and part in ResponseSource.model_fields:
        source = "file" if isinstance(tree, str) else "rows"
        tree = {} if part in ("file", "rows") else {source: tree}
    if part.isdecimal() and parent != "aberrations" and not isinstance(tree, list):
        tree = _as_list(tree, parent, key)
    if isinstance(tree, list):
        if not part.isdecimal() and len(tree) == 1:
            return [_assign(tree[0], parts, value, parent, key)]
        if not part.isdecimal() or int(part) >= len(tree):
            raise InputError(
                f"'{parent}' is a list of {len(tree)}. Name an item by its number, from 0.", key=key
            )
        return [
            _assign(item, rest, value, parent, key) if i == int(part) else item
            for i, item in enumerate(tree)
        ]
    if not isinstance(tree, dict):
        if tree == "computer":
            raise InputError("this is 'computer', which has no keys. Choose an SLM first.", key=key)
        if tree == "same":
            raise InputError("this is 'same'. Set the key on bench.slm instead.", key=key)
        tree = {_SHORTHANDS[parent]: tree} if tree is not None and parent in _SHORTHANDS else {}
    return tree | {part: _assign(tree.get(part), rest, value, part, key)}


def map_leaves(tree: Any, change: Callable[[Any, str], Any], key: str = "") -> Any:
    def branch(item: Any, name: str) -> Any:
        if key == "over" and is_named(item):  # the names are labels, and not keys
            return {label: map_leaves(value, change, name) for label, value in item.items()}
        return map_leaves(item, change, name)

    if isinstance(tree, dict):
        return {name: branch(item, str(name).split(".")[-1]) for name, item in tree.items()}
    return (
        [map_leaves(item, change, key) for item in tree]
        if isinstance(tree, list)
        else change(tree, key)
    )


@dataclass(frozen=True)
class Document:
    written: dict[str, Any]
    files: Files
    name: str = ""
    text: bytes = b""
    edited: tuple[str, ...] = ()

    @classmethod
    def parse(cls, text: bytes, name: str, files: Files) -> "Document":
        written = load_yaml(text, name)
        if not isinstance(written, dict):
            raise InputError(
                f"{name}: holds no keys such as 'scene:' and 'method:'. "
                "`jtc-sim init` prints an example."
            )
        return cls(written, files, name, text)

    @classmethod
    def read(cls, path: Path) -> "Document":
        return cls.parse(
            read_bytes(path, limits.CONFIG_BYTES), str(path), Files(path.absolute().parent)
        )

    def with_values(self, changes: Mapping[str, Any]) -> "Document":
        written, files = self.written, self.files.copy()
        for key, value in changes.items():
            parts = key.split(".")
            if len(parts) > limits.CONFIG_DEPTH or not all(parts):
                raise InputError(
                    f"'{key:.80}' is not a dotted key such as bench.lens.focal_length."
                )
            if parts[:2] in (["sweep", "over"], ["sweep", "vary"]) and len(parts) > 2:
                # Their own keys hold dots.
                is_spacing = parts[-1] == "scale" and isinstance(value, str) and value.isalpha()
                end = -1 if is_spacing or parts[-1] in _SPREAD_KEYS[parts[1]] else len(parts)
                parts = [*parts[:2], ".".join(parts[2:end]), *parts[end:]]
            written = _assign(written, parts, plain(value, files, tuple(parts)), "", key)
        return replace(self, written=written, files=files, edited=(*self.edited, *changes))

    def place(self, path: KeyPath) -> str:
        """The file and line on which a key was written."""
        if any(f"{dotted(path)}.".startswith(f"{edit}.") for edit in self.edited):
            return ""
        line = line_of(self.text, path) if self.text else None
        return f"{self.name}, line {line}" if line else self.name

    def error(self, path: KeyPath, message: str) -> InputError:
        return InputError(message, key=dotted(path), place=self.place(path))

    @contextlib.contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Give the file and line to any error that has a key."""
        try:
            yield
        except InputError as error:
            if error.place or not error.key:
                raise
            place = self.place(tuple(error.key.split(".")))
            raise type(error)(error.message, key=error.key, fix=error.fix, place=place) from None

    def validate(self) -> Config:
        try:
            return Config.model_validate(self.written, context=self.files)
        except ValidationError as error:
            raise self.error(*first_problem(error, self.written)) from None

    def portable(self, prefix: str = "inputs/") -> "Document":
        """The same config with each file that it has read renamed to prefix + NAME."""
        held: dict[str, bytes] = {}
        names: dict[str, str] = {}

        def rename(value: Any, key: str) -> Any:
            if callable(value):
                name = getattr(value, "__name__", "function")
                return name if key == "function" else {"kind": "python", "function": name}
            if key not in _FILE_KEYS or not isinstance(value, str) or value not in self.files.held:
                return value
            if value not in names:
                name = readable(PureWindowsPath(value).name)  # splits at / and at \
                while f"{prefix}{name}".casefold() in map(str.casefold, held):
                    name = f"{len(held)}-{name}"
                names[value] = f"{prefix}{name}"
                held[names[value]] = data = self.files.held[value]
                if value.lower().endswith((".yaml", ".yml")):
                    device = load_yaml(data, value)
                    if (renamed := map_leaves(device, partial(rename_beside, value))) != device:
                        held[names[value]] = dump_yaml(renamed).encode()
            return names[value]

        def rename_beside(device: str, value: Any, key: str) -> Any:
            """A device file's curves and map go with it, into the same folder."""
            if key not in (*FILE_KEYS, "file") or not isinstance(value, str):
                return value
            return PureWindowsPath(rename(beside(device, value), key)).name

        written = {"format": FORMAT} | map_leaves(self.written, rename)
        return Document(written, Files(None, held))

    def contents(self, name: str = "config.yaml") -> dict[str, bytes]:
        """The config, and every file that it holds, by relative path."""
        return {name: dump_yaml(self.written).encode()} | self.files.held

    def write(self, folder: Path) -> None:
        """Into a folder that is being made."""
        for name, data in self.contents().items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(data)

    def save(
        self,
        path: Path,
        *,
        force: bool = False,
        command: str = "save",
        others: Mapping[str, bytes] | None = None,
    ) -> None:
        """`others` holds more files, which are written with it or not at all."""
        contents = self.contents(path.name) | dict(others or {})
        write_files(path.parent, contents, command, force=force)
