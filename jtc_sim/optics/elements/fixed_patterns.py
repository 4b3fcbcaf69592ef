"""One sensor's fixed patterns, which cameras that differ in nothing else share."""

from itertools import accumulate
from typing import Any, NamedTuple

import numpy as np

from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.schema.arrays import Shape
from jtc_sim.schema.cache import prepared
from jtc_sim.schema.streams import Streams


class Specimen(NamedTuple):
    """The sensor's keys of these names."""

    specimen: int
    prnu: float
    row_prnu: float
    column_prnu: float
    prnu_correlation: tuple[float, float]
    dsnu: float
    row_dsnu: float
    column_dsnu: float

    @prepared
    def patterns(self, shape: Shape, backend: Backend) -> list[Tensor | None]:
        """Each pixel's relative sensitivity, and its offset in electrons."""

        def drawn(name: str, size: Shape) -> Any:
            if not (spread := getattr(self, name)):
                return 0.0
            return spread * Streams(self.specimen).rng(f"camera {name}").standard_normal(size)

        def banded(name: str, axis: int) -> Any:
            if not getattr(self, name) or shape[axis] == 1:
                return 0.0
            kept = self.prnu_correlation[axis]
            steps = drawn(name, (shape[axis], 1))
            profile = np.array(list(accumulate(steps, lambda last, step: kept * last + step)))
            profile = (profile - profile.mean()) * getattr(self, name) / profile.std()
            return profile.T if axis else profile

        spread = drawn("prnu", shape) + banded("row_prnu", 0) + banded("column_prnu", 1)
        offset = (
            drawn("dsnu", shape)
            + drawn("row_dsnu", (shape[0], 1))
            + drawn("column_dsnu", (1, shape[1]))
        )
        return [
            backend.array(np.maximum(spread + np.ones(shape), 0)) if np.ndim(spread) else None,
            backend.array(offset + np.zeros(shape)) if np.ndim(offset) else None,
        ]
