"""The running sum of camera frames."""

from typing import Any, Literal

import numpy as np

from jtc_sim.optics.propagation.backend import DOUBLE
from jtc_sim.schema.arrays import Channel, shape_of

_CACHED = 1 << 16  # pixels
Role = Literal["joint", "reference"]
"""Which of a channel's sums a frame goes to."""


class JointPowerSpectrumAccumulator:
    """J = Σ coefficient·(frame − black level), one sum for each channel.

    Examples
    --------
    >>> total = JointPowerSpectrumAccumulator(black_level=10)
    >>> total.add(14, coefficient=2)
    >>> total.spectrum
    8.0
    """

    def __init__(self, black_level: float = 0.0) -> None:
        self.black_level = black_level
        self.sums: dict[tuple[Channel, Role], Any] = {}

    def add(
        self,
        frame: Any,
        coefficient: float = 1.0,
        channel: Channel | None = None,
        role: Role = "joint",
    ) -> None:
        signal = frame - float(self.black_level) if self.black_level else frame
        key, coefficient = (channel or Channel(), role), float(coefficient)
        if key not in self.sums:
            self.sums[key] = signal * coefficient
        elif isinstance(signal, np.ndarray) and signal.ndim == 2:  # with no whole frame in between
            for rows in DOUBLE.blocks(*shape_of(signal), _CACHED):
                self.sums[key][rows] += signal[rows] * coefficient
        else:
            self.sums[key] += signal * coefficient

    @property
    def spectrum(self) -> Any:
        """The joint power spectra of all channels together."""
        return sum(total for (_, role), total in self.sums.items() if role == "joint")
