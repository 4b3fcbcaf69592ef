"""The running sum of camera frames."""

from typing import Any, Literal

from jtc_sim.schema.arrays import Channel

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
        term = (frame - float(self.black_level) if self.black_level else frame) * float(coefficient)
        key = channel or Channel(), role
        if key in self.sums:
            self.sums[key] += term
        else:
            self.sums[key] = term

    @property
    def spectrum(self) -> Any:
        """The joint power spectra of all channels together."""
        return sum(total for (_, role), total in self.sums.items() if role == "joint")
