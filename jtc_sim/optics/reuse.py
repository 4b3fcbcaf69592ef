"""What runs that differ only after the lens, or only after the sum, need not work out again.

Everything is kept under all that decides it, the slices' contents included. So a run gives the
same result to the last bit, whether or not it finds anything here.
"""

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import dataclass, field
from math import prod

import cachetools
import numpy as np

from jtc_sim.optics.elements.read_out import Image, Recall
from jtc_sim.optics.first_pass import FirstPass
from jtc_sim.optics.plan import Plan
from jtc_sim.optics.rigs.simulated import HELD_BYTES, Known, SimulatedRig
from jtc_sim.optics.timing import first_limits
from jtc_sim.schema.arrays import Array, Slices

_RUNS = 4  # a run can take a second look, and a first match


def digest_of(pairs: Slices) -> bytes:
    digest = hashlib.sha256()
    for pair in pairs:
        for image in (pair.scene, pair.reference):
            digest.update(repr((image.shape, image.dtype.str, pair.weight, pair.channel)).encode())
            digest.update((np.packbits(image) if image.dtype == bool else image).tobytes())
    return digest.digest()


def _bytes_in(images: dict[int, Image]) -> int:
    return sum(image.values.nbytes for image in images.values())


def kept_bytes(plan: Plan, *, double: bool) -> int:
    """The most that is kept for runs that share this plan's light."""
    light = (
        (plan.channel_count if plan.assembly.is_linear else len(plan))
        * prod(plan.assembly.camera.shape)
        * (8 if double else 4)
    )
    return min(light, HELD_BYTES) + min(Recall.FRAMES * light, HELD_BYTES)


@dataclass
class Reuse:
    _light: dict[Hashable, dict[int, Image]] = field(default_factory=dict)
    _sums: cachetools.LRUCache[Hashable, FirstPass] = field(
        default_factory=lambda: cachetools.LRUCache(_RUNS)
    )
    _recalls: dict[Hashable, dict[int, Recall]] = field(default_factory=dict)
    """For the last size of frame only. Other light is read out with the same random draws."""
    _aside: tuple[Hashable, Array] | None = None

    def aside(self, pairs: Slices, inputs: Hashable, work: Callable[[], Array]) -> Array:
        """What a caller works out from the pairs with no light, such as a digital check."""
        key, last = (digest_of(pairs), inputs), self._aside
        if last is None or last[0] != key:
            self._aside = last = key, work()
        return last[1].copy()

    def forget_light(self) -> None:
        """For a caller that knows that it will not meet the same light again."""
        self._light.clear()

    def first_pass(
        self, plan: Plan, rig: SimulatedRig, work: Callable[[Known], FirstPass]
    ) -> FirstPass:
        """`work` is given what is known, and adds to it."""
        assembly, arm = plan.assembly, rig.arm
        patterns = digest_of(plan.pairs), assembly.tiling, assembly.placement, *assembly.bench.terms
        pixels = arm.grid, arm.camera.aperture, arm.camera.beam_block
        light = patterns, plan.on_chip, arm.source, arm.slm, arm.lens, pixels, rig.backend
        read = light, arm.camera, arm.adds_filter, first_limits(plan), rig.streams
        if (found := self._sums.get(read)) is None:
            self._light[light] = images = self._light.pop(light, {})
            size = arm.grid.shape, rig.backend
            self._recalls = {size: self._recalls.get(size, {})}
            self._sums[read] = found = work(Known(images, self._recalls[size]))
            while (
                len(self._light) > _RUNS or sum(map(_bytes_in, self._light.values())) > HELD_BYTES
            ):
                del self._light[next(iter(self._light))]
        return found
