"""From the light on a sensor to the electrons that reach its converter, with all their noise."""

import pickle
import weakref
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import repeat
from math import inf, prod
from typing import Any, cast

import numpy as np

from jtc_sim.optics.elements.shot_noise import (
    LOUD,
    SMOOTHING,
    count_faint,
    doubtful_means,
    with_both_noises,
    with_shot_noise,
)
from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.optics.propagation.grid import Grid
from jtc_sim.schema.arrays import Array, Shape

_FEW = 0.04  # of the pixels, which are quicker to draw again than to tell apart
_CACHED = 1 << 16  # pixels


@dataclass(frozen=True, eq=False)
class Image:
    """Σ dwell·irradiance on each of a camera's pixels, in W/m², and Σ dwell."""

    values: Tensor
    dwell: float
    grid: Grid
    wavelength: float
    backend: Backend

    @cached_property
    def brightest(self) -> float:
        return float(self.values.max())

    @cached_property
    def readings(self) -> dict[Hashable, Array]:
        """What meters have read of it."""
        return {}

    @property
    def blocks(self) -> list[slice]:
        """Runs of rows that are read out together."""
        return self.backend.blocks(*self.grid.shape, _CACHED)


class Recall:
    """The stages of an exposure's last read-out, for a camera that differs only in later ones.

    A stage is kept only once it has been seen to repeat. All are `FRAMES` frames at most, which
    must not be changed.
    """

    FRAMES = 3

    def __init__(self) -> None:
        self._keys: dict[str, object] = {}
        self._kept: dict[str, tuple[Any, Any] | None] = {}

    def holds(self, frame: Tensor) -> bool:
        return any(kept and kept[0] is frame for kept in self._kept.values())

    def stage(
        self,
        name: str,
        inputs: object,
        rng: np.random.Generator,
        work: Callable[[], Any],
        keep: Callable[[Any], Any] = lambda value: value,
    ) -> Any:
        """What `work` gives, with `rng` left as `work` leaves it. `keep` ends any lazy work."""
        key = inputs, pickle.dumps(rng.bit_generator.state)
        repeats, self._keys[name] = self._keys.get(name) == key, key
        if not (repeats or name in self._kept):
            return work()
        if not repeats:
            self._kept[name] = None  # whose memory then serves again
        kept = self._kept[name] = self._kept.get(name) or (keep(work()), rng.bit_generator.state)
        value, rng.bit_generator.state = kept
        return value


def _normals(
    name: str, image: Image, rng: np.random.Generator, recall: Recall | None
) -> Iterable[Tensor]:
    """Block by block. Nothing else may draw from `rng` until they have all been taken."""
    draws: Iterable[Tensor] = (
        image.backend.normal(image.values[rows, :], rng) for rows in image.blocks
    )
    if recall is None:
        return draws

    def as_one(blocks: Iterable[Tensor]) -> list[Tensor]:
        """One large array gets its memory from the system far more quickly than many small."""
        whole = image.backend.xp.concat(list(blocks))
        return [whole[rows, :] for rows in image.blocks]

    return cast(
        Iterable[Tensor],
        recall.stage(name, (image.grid.shape, image.backend), rng, lambda: draws, as_one),
    )


@dataclass(frozen=True)
class Charging:
    """min(Poisson(rate·sensitivity·E + dark), well), bent, + offset + noise, in electrons.

    E is the irradiance. `specimen` stands for the fixed `patterns`: sensitivity and offset.
    """

    rate: float
    dark: float
    has_shot_noise: bool
    well: float | None
    bend: float
    bend_top: float
    own_noise: float
    row_noise: float
    row_shape: Shape
    most_spread: float
    """No pixel's sensitivity is further than this from 1."""
    specimen: object
    patterns: list[Tensor | None] = field(compare=False)

    def _mean(self, light: Tensor, sensitivity: Tensor | None) -> Tensor:
        signal = light * self.rate
        if sensitivity is not None:
            signal *= sensitivity
        if self.dark:
            signal += self.dark
        return signal

    def _step_by_step(
        self, signal: Tensor, shot: Tensor, read: Tensor, rng: np.random.Generator, backend: Backend
    ) -> Tensor:
        """`shot` and `read` are normal draws."""
        xp = backend.xp
        if self.has_shot_noise:
            signal = with_shot_noise(signal, shot, rng, backend)
        if self.well is not None:
            signal = xp.clip(signal, -inf, self.well)  # None is slower
        if self.bend_top:
            signal += self.bend * signal * xp.clip(1 - signal / self.bend_top, 0.0, None)
        if self.own_noise:
            signal += self.own_noise * read
        return signal

    def _offset(self, image: Image, rng: np.random.Generator) -> Tensor | None:
        offset, backend = self.patterns[1], image.backend
        if not self.row_noise:
            return offset
        stripes = backend.array(rng.normal(0, self.row_noise, self.row_shape))
        if offset is None:
            return backend.xp.broadcast_to(stripes, image.grid.shape)
        return offset + stripes

    def _at(self, image: Image, where: Tensor, rng: np.random.Generator) -> Tensor:
        backend, gains = image.backend, self.patterns[0]
        gains = None if gains is None else backend.picked(gains, where)
        mean = self._mean(backend.picked(image.values, where), gains)
        shot, read = (
            backend.normal(mean, rng) if is_drawn else None
            for is_drawn in (self.has_shot_noise, self.own_noise)
        )
        return self._step_by_step(mean, shot, read, rng, backend)

    def some(self, image: Image, where: Tensor, rng: np.random.Generator) -> Tensor:
        """The pixels at those flat indices."""
        offset = self._offset(image, rng)
        signal = self._at(image, where, rng)
        return signal if offset is None else signal + image.backend.picked(offset, where)

    def _means(self, image: Image) -> Iterable[Tensor]:
        gains = self.patterns[0]
        for rows in image.blocks:
            yield self._mean(image.values[rows, :], None if gains is None else gains[rows, :])

    def _in_doubt(self, image: Image) -> tuple[Tensor | None, bool]:
        """The pixels that may or may not fill the well; and whether sure ones are left out."""
        if not (self.well and self.rate):
            return None, False
        spread, backend = self.most_spread, image.backend
        low, high = ((count - self.dark) / self.rate for count in doubtful_means(self.well))
        is_near = image.values > min(low / (1 + spread), 2 * image.brightest)
        is_bright = spread < 0.5 and backend.xp.count_nonzero(is_near) > _FEW * prod(is_near.shape)
        if is_bright:
            is_near &= image.values < high / (1 - spread)
        return backend.indices(is_near), is_bright

    def _in_one_draw(self, image: Image, rng: np.random.Generator, recall: Recall | None) -> Tensor:
        """One draw for both noises. A full well clips between them, so near it both are drawn."""
        backend, (doubtful, is_bright) = image.backend, self._in_doubt(image)
        frame, well = backend.empty(image.grid.shape), self.well if is_bright else None
        counting = np.random.default_rng(rng.integers(2**63)) if self.own_noise < LOUD else None
        for rows, mean, draw in zip(
            image.blocks, self._means(image), _normals("shot", image, rng, recall), strict=True
        ):
            frame[rows, :] = with_both_noises(mean, self.own_noise, draw, backend, well)
            if counting:
                count_faint(
                    frame[rows, :], mean, self.own_noise, draw, self.well, counting, backend
                )
        if doubtful is not None:
            backend.xp.reshape(frame, (-1,))[doubtful] = self._at(image, doubtful, rng)
        return frame

    def _in_steps(self, image: Image, rng: np.random.Generator, recall: Recall | None) -> Tensor:
        if not (self.has_shot_noise or self.own_noise or self.bend_top) and self.well is None:
            return self._mean(image.values, self.patterns[0])
        frame = image.backend.empty(image.grid.shape)
        shots, reads = (
            _normals(name, image, np.random.default_rng(rng.integers(2**63)), recall)
            if is_drawn
            else repeat(None)
            for name, is_drawn in (("shot", self.has_shot_noise), ("read", self.own_noise))
        )
        for rows, mean, shot, read in zip(
            image.blocks, self._means(image), shots, reads, strict=False
        ):
            frame[rows, :] = self._step_by_step(mean, shot, read, rng, image.backend)
        return frame

    def whole(self, image: Image, rng: np.random.Generator, recall: Recall | None) -> Tensor:
        """All the pixels. The `recall` may hold that frame."""

        def work() -> Tensor:
            offset = self._offset(image, rng)
            is_smooth = self.has_shot_noise and self.own_noise >= SMOOTHING and not self.bend_top
            frame = (self._in_one_draw if is_smooth else self._in_steps)(image, rng, recall)
            if offset is not None:
                frame += offset
            return frame

        if recall is None:
            return work()
        return recall.stage("electrons", (self, weakref.ref(image)), rng, work)
