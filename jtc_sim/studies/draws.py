"""The bench parameters that `vary` draws afresh for each trial."""

from collections.abc import Sequence
from dataclasses import dataclass

from jtc_sim.experiment.config import Config
from jtc_sim.experiment.document import Document
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.streams import Streams

_TRIES = 200


@dataclass(frozen=True)
class Draw:
    """Normal about `centre` if there is a `sigma`, and else uniform `between` two values, in SI.

    A key such as a shift has two components, which are drawn apart.
    """

    key: str
    unit: str
    centre: tuple[float, ...]
    sigma: float | None
    between: tuple[float, float]
    is_whole: bool

    @property
    def columns(self) -> list[str]:
        return [self.key] if len(self.centre) == 1 else [f"{self.key}.{i}" for i in (0, 1)]

    def applied(self, document: Document, streams: Streams) -> tuple[Document, list[float]]:
        """A value that the key cannot take is drawn again."""
        rng, count = streams.rng(f"vary {self.key}"), len(self.centre)
        for _ in range(_TRIES):
            if self.sigma is not None:
                drawn = rng.normal(self.centre, self.sigma)
            else:
                half = self.is_whole / 2
                drawn = rng.uniform(self.between[0] - half, self.between[1] + half, count)
            values = [round(v) if self.is_whole else float(f"{v:.9g}") for v in drawn.tolist()]
            varied = document.with_values({self.key: values if count > 1 else values[0]})
            try:
                varied.validate()
            except InputError as error:
                problem = error.message
            else:
                return varied, values
        raise InputError(f"no draw is usable: {problem}", key=f"sweep.vary.{self.key}")


def with_draws(
    document: Document, config: Config, draws: Sequence[Draw]
) -> tuple[Document, list[float]]:
    """The config of one trial, and a value for each of the draws' columns."""
    streams, drawn = Streams(config.seed, config.trial), []
    for draw in draws:
        document, values = draw.applied(document, streams)
        drawn += values
    return document, drawn
