"""Every separate target in a plane, or none."""

from dataclasses import dataclass
from statistics import NormalDist
from typing import Annotated

import numpy as np
from pydantic import Field

from jtc_sim.correlation.metrics import neighbourhood
from jtc_sim.correlation.scoring import Counting
from jtc_sim.schema.arrays import Array, Picture, Shape
from jtc_sim.schema.model import Model
from jtc_sim.schema.quantities import Number

_STEP = 3
_MOST = 1000
_LOCAL_WINDOW = 81
# Mean deviation to σ is 1.25; photographs have tails over twice as long as a Gaussian's.
_TAIL_FACTOR = 3.0


@dataclass(frozen=True)
class Detection:
    row: int
    col: int
    value: float
    subpixel_row: float
    subpixel_col: float
    sharpness: float


def prominence(plane: Array) -> Array:
    """Each score minus the largest, over four directions, of the mean score 3 steps to each side.

    A ridge is as high along its length as at its top, so only a true peak is prominent.
    """
    rows, cols = plane.shape
    padded = np.pad(plane.astype(np.float32), _STEP, constant_values=np.nan)
    surround = np.full(plane.shape, np.nan, np.float32)
    for down, across in ((0, _STEP), (_STEP, 0), (_STEP, _STEP), (_STEP, -_STEP)):
        ahead = padded[_STEP + down :, _STEP + across :][:rows, :cols]
        behind = padded[_STEP - down :, _STEP - across :][:rows, :cols]
        # fmax and fmin ignore NaN, so at an edge this is the one side that exists.
        np.fmax(surround, (np.fmax(ahead, behind) + np.fmin(ahead, behind)) / 2, out=surround)
    return np.asarray(plane - np.nan_to_num(surround))


def _vertex(line: Array, index: int) -> float:
    """The top of the parabola through a maximum and its two neighbours."""
    if not 0 < index < len(line) - 1:
        return float(index)
    before, top, after = line[index - 1 : index + 2].tolist()
    bend = 2 * top - before - after
    return index + float(np.clip((after - before) / (2 * bend), -0.5, 0.5) if bend > 0 else 0)


def _own_scale(plane: Array) -> Array:
    """A noise scale from the plane itself: how far scores nearby stray from their surroundings."""
    from scipy import ndimage

    cross = np.zeros((2 * _STEP + 1, 2 * _STEP + 1))
    cross[_STEP, [0, -1]] = cross[[0, -1], _STEP] = 0.25
    roughness = np.abs(plane - ndimage.correlate(plane, cross, mode="mirror"))
    local = np.maximum(ndimage.uniform_filter(roughness, _LOCAL_WINDOW), roughness.mean())
    return np.asarray(_TAIL_FACTOR * local + 1e-5 * np.abs(plane).max() + 1e-300)


class Search(Model):
    """Where targets are looked for, and how sure a detection must be."""

    false_alarm: Annotated[Number, Field(ge=1e-100, lt=1)] = 0.01
    """The nominal chance of any detection in a scene with no target."""
    overlap: Annotated[Number, Field(gt=0, le=1)] = 1.0
    """The share of the reference's height and width that must lie inside the scene."""

    def margins(self, reference_shape: Shape) -> Shape:
        down, across = (
            length - int(np.ceil(self.overlap * length - 1e-9)) for length in reference_shape
        )
        return down, across

    def widened(self, scene: Picture, reference_shape: Shape) -> Picture:
        """The scene in a border of dark pixels, for targets that stick out of it."""
        widths = [(margin, margin) for margin in self.margins(reference_shape)]
        if not np.any(widths):
            return scene
        return Picture(np.pad(scene.values, widths), np.pad(scene.mask, widths))

    def detect(
        self, plane: Array, reference_shape: Shape, counting: Counting | None
    ) -> list[Detection]:
        """Peaks whose prominence is more standard deviations than chance allows, highest first.

        A count c varies by √c. Where the surroundings n near a perfect score N there is less room
        to vary, and twice a binomial's variance, 2c·(1 − n/N), takes over. A plane that is no
        true count supplies its own scale.
        """
        threshold = -NormalDist().inv_cdf(self.false_alarm / max(plane.size, 10_000))
        height = prominence(plane)
        if counting is None:
            scale = _own_scale(plane)
        else:
            variance = plane * np.minimum(2 * (1 - (plane - height) / counting.perfect), 1)
            scale = np.sqrt(counting.unit * np.maximum(variance, counting.unit))
        sharpness = height / scale
        rows, cols = np.nonzero(sharpness > threshold)
        taken = np.zeros(plane.shape, bool)
        found: list[Detection] = []
        for index in np.argsort(-plane[rows, cols], kind="stable"):
            place = row, col = int(rows[index]), int(cols[index])
            if not taken[place] and len(found) < _MOST:
                taken[neighbourhood(place, reference_shape)] = True
                subpixel = _vertex(plane[:, col], row), _vertex(plane[row], col)
                found.append(
                    Detection(row, col, float(plane[place]), *subpixel, float(sharpness[place]))
                )
        return found
