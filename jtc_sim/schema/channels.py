"""From the channels' correlations to one plane of scores."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from jtc_sim.schema.arrays import Array, Channel


def combined(planes: Iterable[tuple[Channel, Array]]) -> Array:
    """Σ sign·plane, over the dividing channel if there is one."""
    total: Any = 0.0
    divisor = None
    for channel, plane in planes:
        if channel.divisor_offset is None:
            total += plane if channel.sign > 0 else -plane
        else:
            divisor = plane + channel.divisor_offset
    return np.asarray(total if divisor is None else total / divisor)
