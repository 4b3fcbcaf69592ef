"""Random streams keyed by purpose, so that results do not depend on order or threads."""

import zlib
from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Streams:
    seed: int = 0
    trial: int = 0

    def rng(self, purpose: str, index: int = 0) -> np.random.Generator:
        key = (self.trial, zlib.crc32(purpose.encode()), index)
        return np.random.default_rng(np.random.SeedSequence(self.seed, spawn_key=key))
