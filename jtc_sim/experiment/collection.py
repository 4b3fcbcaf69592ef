"""`scenes` and `references`: from folders, patterns, lists and samples to files with names."""

import glob
import os
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import takewhile
from pathlib import Path
from typing import Any, TypeVar

from jtc_sim.experiment.config import Config
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.inputs import choice_of
from jtc_sim.experiment.sources import ImageSource, ReferenceSet, SceneSet, TruthSource
from jtc_sim.images.reading import SUFFIXES, ImageFile, natural_key
from jtc_sim.images.sample_sets import SAMPLE_SETS
from jtc_sim.images.samples import SAMPLES
from jtc_sim.schema.errors import InputError, MachineError
from jtc_sim.storage.files import Files, readable
from jtc_sim.storage.tables import csv_text

MARKER = "recognise.json"
"""In a recognition study's folder."""

Source = TypeVar("Source", SceneSet, ReferenceSet)


def _names_in(files: Files, written: str, key: str) -> tuple[Path, list[str]]:
    """The images of a folder or a pattern, in natural order, or the one file; after the folder
    that all of them must lie in."""
    folder = files.folder
    if written in files.held or folder is None or os.path.isfile(folder / written):  # noqa: PTH113 - never raises
        return Path(written).parent, [written]
    is_folder = os.path.isdir(folder / written)  # noqa: PTH112
    if not (is_folder or glob.has_magic(written)):
        raise InputError(f"{folder / written}: no such file or folder. Correct the path.", key=key)
    pattern = str(Path(glob.escape(written), "*")) if is_folder else written
    fixed = len(Path(written).parts)
    if not is_folder:
        fixed = len(
            [*takewhile(lambda part: "*" not in part and "?" not in part, Path(written).parts[:-1])]
        )

    def is_wanted(name: str) -> bool:
        """A study's own folder holds plots, and copies of the references."""
        between = Path(name).parents[: len(Path(name).parts) - fixed - 1]
        return name.lower().endswith(SUFFIXES) and not any(
            (folder / each / MARKER).exists() for each in between
        )

    found = glob.glob(pattern, root_dir=folder, recursive=True)  # noqa: PTH207 - may be absolute
    if names := sorted(filter(is_wanted, found), key=natural_key):
        return Path(*Path(names[0]).parts[:fixed]), names
    advice = f"For its subfolders too, write {Path(written, '**', '*')}." * is_folder
    raise InputError(f"{folder / written}: holds no images. {advice}".strip(), key=key)


def path_parts(files: Files, name: str | Path) -> tuple[str, ...]:
    return Path(os.path.abspath(Path(files.folder or "", name))).parts  # noqa: PTH100 - follows no link


def _one_file_each(sets: Sequence[Source], files: Files, key: str) -> list[Source]:
    """Each is labelled by its path from the folder that holds all that is listed."""
    found: list[Source] = []
    folders: list[tuple[str, ...]] = []
    for each in sets:
        folder, names = _names_in(files, str(each.file), key)
        if each.label and len(names) > 1:
            raise InputError(f"a label names one file, and {each.file} has {len(names)}.", key=key)
        found += [each.changed(file=name) for name in names]
        folders += [] if each.label else [path_parts(files, folder)]
    shared = len([*takewhile(lambda names: len({*names}) == 1, zip(*folders, strict=False))])
    return [
        each.changed(
            label=each.label or readable("/".join(path_parts(files, str(each.file))[shared:]))
        )
        for each in found
    ]


def open_image(source: ImageSource, files: Files, name: str | None = None) -> ImageFile:
    return ImageFile(files.source(str(source.file)), name or source.file, choice_of(source))


def _by_page(reference: ReferenceSet, files: Files) -> Iterator[ReferenceSet]:
    try:
        count = 1 if reference.page is not None else len(open_image(reference, files))
    except MachineError:
        raise
    except InputError:  # it is named when it is read
        count = 1
    yield from (reference.changed(page=page) for page in range(count)) if count > 1 else [reference]


def _told_apart(references: list[ReferenceSet]) -> Iterator[ReferenceSet]:
    """Pages or crops of one file are numbered from 0."""
    counts, seen = Counter(each.label for each in references), Counter[str | None]()
    for each in references:
        number = f"[{seen[each.label]}]" * (counts[each.label] > 1)
        seen[each.label] += 1
        yield each.changed(label=f"{each.label}{number}")


def as_written(source: SceneSet | ReferenceSet) -> dict[str, Any]:
    return source.model_dump(mode="json", exclude_defaults=True)


@dataclass(frozen=True)
class Collection:
    """Each scene is one file, with all its pages, and each reference one page. All have labels."""

    document: Document
    scenes: list[SceneSet]
    references: list[ReferenceSet]
    truth: TruthSource | None

    @classmethod
    def of(cls, document: Document, config: Config) -> "Collection":
        files, truth, own = document.files.copy(), config.truth, []
        sets = list(config.scenes)
        if not sets:
            one = {key: value for key, value in config.scene if key != "sample"}
            if name := config.scene.sample:
                one |= {"file": files.hold_array(name, SAMPLES[name]().scene), "label": name}
            sets = [SceneSet.model_construct(**one)]
        if name := next((each.sample for each in sets if each.sample), None):
            if len(sets) > 1:
                raise InputError("a sample cannot be listed with other scenes.", key="scenes")
            sample = SAMPLE_SETS[name]()
            sets = [
                sets[0].changed(sample=None, file=files.hold_array(label, image), label=label)
                for label, image in sample.scenes.items()
            ]
            own = [
                ReferenceSet(file=files.hold_array(label, image), label=label)
                for label, image in sample.references.items()
            ]
            headings = "scene", "page", "reference", "row", "col"
            files.held[f"{name}.csv"] = csv_text(headings, sample.truth).encode()
        scenes = _one_file_each(sets, files, "scenes")
        if len({each.bin for each in scenes}) > 1:
            raise InputError("all must have one bin, which the references share.", key="scenes")
        given = config.references or [ReferenceSet.model_construct(**dict(config.reference))]
        if own and not config.references and config.reference == type(config.reference)():
            given, truth = own, truth or TruthSource(file=f"{name}.csv")
        key = "references" if config.references else "reference"
        listed = _one_file_each([_with_file(each, scenes[0], key) for each in given], files, key)
        references = _told_apart([page for each in listed for page in _by_page(each, files)])
        return cls(replace(document, files=files), scenes, list(references), truth)

    def with_images(self, **keys: Any) -> Document:
        """The config with these keys in place of all that name images."""
        images = "scene", "scenes", "reference", "references", "truth"
        rest = {key: value for key, value in self.document.written.items() if key not in images}
        return Document(keys | rest, self.document.files)

    def first_pair(self) -> Document:
        scene, reference = self.scenes[0], self.references[0].changed(label=None)
        scene = scene.changed(page=scene.page or 0, label=None)
        return self.with_images(scene=as_written(scene), reference=as_written(reference))


def _with_file(reference: ReferenceSet, first: SceneSet, key: str) -> ReferenceSet:
    if reference.file is not None:
        return reference
    if reference.sample or not (reference.crop or reference.segment):
        raise InputError(
            "needs a file, folder or pattern, or a crop of the first scene. "
            "`jtc-sim init recognise-digits` prints an example.",
            key=key,
        )
    page = reference.page or first.page or 0
    label = reference.label or "crop"
    return reference.changed(
        file=first.file, page=page, name=first.name, axes=first.axes, label=label
    )
