"""A visitor's own image, made small enough to stay live."""

import base64
import binascii
import hashlib
import io
from dataclasses import dataclass
from typing import Any

import numpy as np
from PIL import Image

from jtc_sim.images.choice import Choice, Question
from jtc_sim.images.reading import ImageFile
from jtc_sim.lab.controls import UPLOAD, as_text
from jtc_sim.schema.arrays import Array, Picture, size_text
from jtc_sim.schema.errors import InputError

MOST_BYTES = 30_000_000
LONGEST_SIDE = 320
_SMALLEST_SIDE = 8


@dataclass(frozen=True)
class Upload:
    """`key` names its file by its content. `name` is only shown, and `box` is a first reference."""

    key: str
    name: str
    data: bytes
    box: str
    note: str


def _scaled(picture: Picture) -> Array:
    values, factor = picture.with_nan(), LONGEST_SIDE / max(picture.shape)
    if factor >= 1:
        return values
    size = max(round(factor * picture.shape[1]), 1), max(round(factor * picture.shape[0]), 1)
    small = np.asarray(
        Image.fromarray(values.astype(np.float32)).resize(size, Image.Resampling.BOX)
    )
    return small if values.dtype.kind == "f" else np.rint(small).astype(values.dtype)


def _busiest_box(values: Array) -> str:
    height, width = (max(length // 5, 4) for length in values.shape)
    rows, cols = (
        range(0, length - part + 1, part // 2)
        for length, part in zip(values.shape, (height, width), strict=True)
    )
    filled = np.nan_to_num(values.astype(float))
    row, col = max(
        ((r, c) for r in rows for c in cols),
        key=lambda at: filled[at[0] :, at[1] :][:height, :width].std(),
    )
    return as_text(row, col, height, width)


def _likeliest(data: bytes, name: str) -> tuple[Picture, int, dict[str, Any]]:
    """The first page, the page count, and the answers taken where the page cannot ask."""
    answers: dict[str, Any] = {}
    while True:
        file = ImageFile(data, name, Choice(**answers))
        try:
            return file.page(0), len(file), answers
        except Question as question:
            if question.key in answers:
                raise
            answers[question.key] = question.likeliest


def read_upload(name: str, encoded: str | None) -> Upload:
    """With no data, the browser has kept it back for its size."""
    name = name[:80]
    try:
        data = base64.b64decode(encoded or "")
    except binascii.Error:
        raise InputError(f"{name}: did not arrive whole. Upload it again.") from None
    if encoded is None or len(data) > MOST_BYTES:
        raise InputError(f"{name}: is larger than {MOST_BYTES // 10**6} MB. Save a smaller copy.")
    picture, pages, answers = _likeliest(data, name)
    values = _scaled(picture)
    if min(values.shape) < _SMALLEST_SIDE:
        raise InputError(
            f"{name}: at {size_text(picture.shape)} pixels it is too small or too narrow to search."
        )
    if len(np.unique(values[np.isfinite(values)])) < 2:
        raise InputError(f"{name}: is blank, so there is nothing to find. Choose another image.")
    stream, is_whole = io.BytesIO(), values.dtype in (np.uint8, np.uint16)
    if is_whole:
        Image.fromarray(values).save(stream, "PNG")
    else:
        np.save(stream, values)
    digest = hashlib.sha256(held := stream.getvalue()).hexdigest()
    key = f"{UPLOAD}{digest[:12]}.{'png' if is_whole else 'npy'}"
    notes = [f"Loaded {name}" + (f", the first of its {pages} pages." if pages > 1 else ".")]
    if answers:
        taken = ", ".join(f"{key}: {answer:.80}" for key, answer in answers.items())
        notes.append(f"It can be read in several ways, and was read with {taken}.")
    if values.shape != picture.shape:
        notes.append(
            f"It was scaled down from {size_text(picture.shape)} to "
            f"{size_text(values.shape)} pixels."
        )
    notes.append("Drag a box on the scene to choose the reference.")
    return Upload(key, name, held, _busiest_box(values), " ".join(notes))
