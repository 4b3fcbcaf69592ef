"""How much light a camera is given, and one frame from its read-outs."""

from collections.abc import Callable
from dataclasses import dataclass
from math import ceil, inf, log, log10, prod

import numpy as np

from jtc_sim.optics.elements.detector import SquareLawDetector
from jtc_sim.optics.propagation.backend import Backend, Tensor

_BRACKET_STEP = 8  # at most, so that a pixel which saturates one exposure is well lit in the next
_BRACKET_TRUSTED = 0.9  # of the well; one clipped pixel in a thousand reads well under full scale
_REPEATED = 3  # the shortest times, whose pixels carry most of the noise
_BRACKET_FILL = 0.8  # of the well, for the brightest pixel in the shortest exposure


@dataclass(frozen=True)
class Dose:
    """The `times` of each pattern's read-outs, longest first, behind a filter that was added.

    `excess` is the light over what was wanted, where the camera's limits leave no choice.
    """

    times: tuple[float, ...]
    attenuation: float = 1.0
    excess: float = 1.0

    @property
    def seconds(self) -> float:
        return self.times[0]

    @classmethod
    def chosen(
        cls,
        camera: SquareLawDetector,
        wanted: float,
        unsaturated: float,
        limits: tuple[float, float] = (0.0, inf),
        *,
        adds_filter: bool = False,
    ) -> "Dose":
        """As an experimenter would, from the times that give the `wanted` share of saturated
        pixels and that just saturate none. Stock filters stack to tenths of a decade."""
        if not isinstance(camera.exposure, str):
            density = ceil(10 * log10(camera.exposure / wanted) - 1e-9) / 10
            return cls((camera.exposure,), 10 ** max(density, 0) if adds_filter else 1.0)
        least = min(_BRACKET_FILL * unsaturated, wanted) if camera.exposure == "bracket" else wanted
        (shortest, longest), attenuation = limits, 1.0
        if adds_filter and least < shortest:  # in halves, which leaves room to adjust the time
            attenuation = 10 ** (ceil(2 * log10(shortest / least)) / 2)
        low, high = (min(max(time * attenuation, shortest), longest) for time in (least, wanted))
        times = np.geomspace(high, low, ceil(log(high / low, _BRACKET_STEP) - 1e-9) + 1).tolist()
        if camera.exposure == "bracket":
            times = times[:-_REPEATED] + [
                time for time in times[-_REPEATED:] for _ in range(camera.repeats)
            ]
        return cls(tuple(times), attenuation, low / (least * attenuation))


Read = Callable[[int, Tensor | None], Tensor]
"""One read-out, upright: the whole of it, or the pixels at some flat indices. It may be
changed."""


def combined_frame(
    camera: SquareLawDetector, dose: Dose, read: Read, backend: Backend, dark: Tensor | None = None
) -> tuple[Tensor, float, float]:
    """Each pixel from the longest time that does not saturate it, as a signal after the longest.

    Also the shares of pixels that all times saturate, and that the longest leaves at black.
    `dark` is what no light reads, if not the black level.
    """
    xp, raw, full = backend.xp, read(0, None), camera.saturation_level
    black, size = camera.black_level if dark is None else dark, prod(raw.shape)
    if full is None:
        return (raw - black if dark is not None or black else raw), 0.0, 0.0
    blocks = (raw[rows, :] for rows in backend.blocks(*raw.shape))  # each is fetched only once
    counts = [
        [int(xp.count_nonzero(m)) for m in (b <= camera.black_level, b >= full)] for b in blocks
    ]
    empty, saturated = (sum(each) / size for each in zip(*counts, strict=True))
    if len(dose.times) == 1:
        if dark is not None or black:
            raw -= black
        return raw, saturated, empty
    signal = xp.reshape(raw - black, (-1,))
    full = camera.black_level + _BRACKET_TRUSTED * (full - camera.black_level)
    where = xp.arange(size, device=backend.device)
    for time in dict.fromkeys(dose.times):
        steps = [step for step, its_time in enumerate(dose.times) if its_time == time]
        reads = xp.stack([read(step, where) if step else xp.reshape(raw, (-1,)) for step in steps])
        level = black if dark is None else xp.reshape(dark, (-1,))[where]
        signal[where] = (xp.mean(reads, axis=0) - level) * (dose.seconds / time)
        where = where[xp.any(reads >= full, axis=0)]
    return xp.reshape(signal, raw.shape), int(where.shape[0]) / size, empty
