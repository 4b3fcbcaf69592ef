"""A scene in overlapping tiles, for a bench that cannot take it whole."""

from bisect import bisect_left, bisect_right
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from math import ceil, prod

import numpy as np

from jtc_sim.schema.arrays import Array, Shape

# Placements along a seam that are left to the next tile. Behind a saturating camera the images'
# own edges make peaks there.
_MARGIN = 8


def _count(scene: int, reference: int, tile: int) -> int:
    """Of tiles along one axis."""
    margins = 2 * min(_MARGIN, (tile - reference) // 4)
    return max(ceil((scene - reference + 1 - margins) / (tile - reference + 1 - margins)), 1)


@dataclass(frozen=True)
class Tiling:
    """Tiles of one `shape`, in reading order. Every placement lies wholly inside one or more."""

    scene: Shape
    reference: Shape
    shape: Shape

    @property
    def counts(self) -> Shape:
        down, across = map(_count, self.scene, self.reference, self.shape)
        return down, across

    def __len__(self) -> int:
        return prod(self.counts)

    @property
    def placements(self) -> Shape:
        """The shape of the whole plane of scores."""
        return self.scene[0] - self.reference[0] + 1, self.scene[1] - self.reference[1] + 1

    @cached_property
    def _starts(self) -> list[list[int]]:
        return [
            np.linspace(0, scene - tile, count).round().astype(int).tolist()
            for scene, tile, count in zip(self.scene, self.shape, self.counts, strict=True)
        ]

    @cached_property
    def _seams(self) -> list[list[int]]:
        """The first placement that each tile gives, in the middle of its overlap; then the end."""
        return [
            [0, *((a + b + tile - reference + 1) // 2 for a, b in pairwise(s)), end]
            for s, tile, reference, end in zip(
                self._starts, self.shape, self.reference, self.placements, strict=True
            )
        ]

    def corner(self, tile: int) -> Shape:
        down, across = divmod(tile, self.counts[1])
        return self._starts[0][down], self._starts[1][across]

    def cut(self, scene: Array, tile: int) -> Array:
        row, col = self.corner(tile)
        return scene[row : row + self.shape[0], col : col + self.shape[1]]

    def giving(self, place: Shape) -> int:
        """The tile from which a placement's score is taken."""
        down, across = (bisect_right(self._seams[axis], place[axis]) - 1 for axis in (0, 1))
        return down * self.counts[1] + across

    def stitch(self, plane: Array, tile: int, scores: Array) -> None:
        """Write one tile's share of the whole plane."""
        (down, across), (row, col) = divmod(tile, self.counts[1]), self.corner(tile)
        (top, bottom), (left, right) = self._seams[0][down:][:2], self._seams[1][across:][:2]
        plane[top:bottom, left:right] = scores[top - row : bottom - row, left - col : right - col]

    @classmethod
    def fewest(
        cls, scene: Shape, reference: Shape, serves: Callable[[Shape], bool]
    ) -> "Tiling | None":
        """The fewest tiles that serve, each as small as their number allows."""
        heights, widths = (
            _useful_sizes(*lengths) for lengths in zip(scene, reference, strict=True)
        )
        best = None
        for height in reversed(heights):
            if best and _count(scene[0], reference[0], height) > len(best):
                break
            if serves((height, widths[0])):
                too_wide = bisect_left(widths, True, 1, key=lambda w: not serves((height, w)))
                found = cls(scene, reference, (height, widths[too_wide - 1]))
                best = min(best or found, found, key=lambda each: (len(each), sum(each.shape)))
        return best


def _useful_sizes(scene: int, reference: int) -> list[int]:
    """The least size for each number of tiles along one axis, smallest first."""
    sizes = {_count(scene, reference, tile): tile for tile in range(scene, reference - 1, -1)}
    return sorted(sizes.values())
