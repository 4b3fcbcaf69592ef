"""Sets of scenes that need no file. Each brings its references and its truth."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from jtc_sim.images.samples import SAMPLES, glyph
from jtc_sim.schema.arrays import Array, Shape

_DIGITS = (
    ".###. #...# #..## #.#.# ##..# #...# .###.",
    "..#.. .##.. ..#.. ..#.. ..#.. ..#.. .###.",
    ".###. #...# ....# ...#. ..#.. .#... #####",
    "####. ....# ....# .###. ....# ....# ####.",
    "...#. ..##. .#.#. #..#. ##### ...#. ...#.",
    "##### #.... ####. ....# ....# #...# .###.",
    "..##. .#... #.... ####. #...# #...# .###.",
    "##### ....# ...#. ..#.. .#... .#... .#...",
    ".###. #...# #...# .###. #...# #...# .###.",
    ".###. #...# #...# .#### ....# ...#. .##..",
)


@dataclass(frozen=True)
class SampleSet:
    """Images by name; a 3-D scene is a stack. `truth` holds scene, page, reference, row and col."""

    scenes: dict[str, Array]
    references: dict[str, Array]
    truth: list[tuple[str, int, str, int, int]]


def _printed(name: str, count: int, grid: Shape) -> SampleSet:
    """`count` sheets, each with a grid of random digits."""
    rng, (height, width) = np.random.default_rng(10), (25, 19)
    digits = {str(digit): np.pad(glyph(dots, 3), 2) for digit, dots in enumerate(_DIGITS)}
    found = SampleSet({}, digits, [])
    for number in range(1, count + 1):
        sheet = np.zeros((grid[0] * (height + 2) + 24, grid[1] * (width + 2) + 24), np.uint8)
        found.scenes[label := f"{name}-{number:02d}"] = sheet
        for (down, across), digit in np.ndenumerate(rng.integers(10, size=grid)):
            row, col = 13 + down * (height + 2), 13 + across * (width + 2)
            sheet[row : row + height, col : col + width] = digits[str(digit)]
            found.truth.append((label, 0, str(digit), row, col))
    return found


def _patches() -> SampleSet:
    """As in a set of faces, each scene is the size of the references, and is one of them."""
    photograph = SAMPLES["photograph"]().scene
    corners = [(row, col) for row in (40, 90, 140, 190) for col in (80, 130)]
    patches = {
        name: photograph[row : row + 48, col : col + 40]
        for name, (row, col) in zip("ABCDEFGH", corners, strict=True)
    }
    copies = {f"{name}-{number}": name for name in patches for number in range(1, 6)}
    truth = [(copy, 0, name, 0, 0) for copy, name in copies.items()]
    return SampleSet({copy: patches[name] for copy, name in copies.items()}, patches, truth)


def _pan() -> SampleSet:
    """Forty frames from a camera that circles over the photograph."""
    photograph, angles = SAMPLES["photograph"]().scene, np.linspace(0, 2 * np.pi, 40)
    corners = np.rint([55 + 20 * np.sin(angles), 45 + 35 * np.cos(angles)]).astype(int).T.tolist()
    frames = np.stack([photograph[row : row + 150, col : col + 170] for row, col in corners])
    places = {"eye": (80, 100), "mouth": (118, 114)}
    truth = [
        ("pan", page, name, top - row, left - col)
        for page, (row, col) in enumerate(corners)
        for name, (top, left) in places.items()
    ]
    parts = {name: photograph[y : y + 28, x : x + 32] for name, (y, x) in places.items()}
    return SampleSet({"pan": frames}, parts, truth)


SAMPLE_SETS: dict[str, Callable[[], SampleSet]] = {
    "digits": partial(_printed, "label", 40, (1, 5)),
    "digit-page": partial(_printed, "page", 1, (10, 20)),
    "patches": _patches,
    "pan": _pan,
}
