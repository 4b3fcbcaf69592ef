"""From slice pairs to exposures: what the SLM shows, for how long, and how frames are added."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import get_args

import numpy as np

from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.correlator import JointTransformCorrelator
from jtc_sim.optics.elements.accumulator import Role
from jtc_sim.optics.elements.modulator import Kind, kind_of
from jtc_sim.optics.filters import Term
from jtc_sim.optics.propagation.backend import Tensor
from jtc_sim.schema.arrays import Array, Channel, Shape, SlicePair, Slices, shape_of
from jtc_sim.schema.errors import InputError


@dataclass(frozen=True)
class Survey:
    """What one look through the pairs tells."""

    scene: Shape
    reference: Shape
    kind: Kind
    weights: dict[Channel, list[float]]
    energy: float
    """Z, the weighted sum of squares of all slices, which is the zero order's height."""
    largest_score: float

    @property
    def count(self) -> int:
        return sum(len(weights) for weights in self.weights.values())

    @classmethod
    def of(cls, pairs: Slices) -> "Survey":
        weights: dict[Channel, list[float]] = {}
        kinds: set[Kind] = set()
        energy = largest = 0.0
        pair = None
        for pair in pairs:
            weights.setdefault(pair.channel, []).append(pair.weight)
            kinds |= {kind_of(pair.scene), kind_of(pair.reference)}
            energy += pair.weight * (_energy(pair.scene) + _energy(pair.reference))
            largest += pair.weight * float(np.abs(pair.reference).sum())
        if pair is None:
            raise InputError(
                "is dark in every slice, so there is nothing to show on the SLM. "
                "Choose a reference with detail, or levels that resolve it.",
                key="reference",
            )
        kind = max(kinds, key=get_args(Kind).index)
        return cls(shape_of(pair.scene), shape_of(pair.reference), kind, weights, energy, largest)


def _energy(image: Array) -> float:
    return float(np.count_nonzero(image) if image.dtype == bool else np.sum(np.abs(image) ** 2))


@dataclass(frozen=True)
class Pattern:
    """Amplitudes in the middle of an SLM, shown for `dwell` times the exposure."""

    amplitudes: Tensor
    dwell: float = 1.0
    label: str = ""

    def __post_init__(self) -> None:
        if isinstance(self.amplitudes, np.ndarray):
            self.amplitudes.flags.writeable = False  # which spares the SLM a copy


@dataclass(frozen=True)
class Exposure:
    """One camera read-out. Its frame, times `coefficient`, is added to a channel's spectrum."""

    index: int
    patterns: Iterable[Pattern]
    coefficient: float = 1.0
    channel: Channel = field(default_factory=Channel)
    role: Role = "joint"


@dataclass(frozen=True)
class _Patterns:
    """One term of some pairs, made afresh on each iteration."""

    assembly: Assembly
    pairs: Iterable[SlicePair]
    term: Term
    channel: Channel
    full_weight: float

    def __iter__(self) -> Iterator[Pattern]:
        term, tiling, tile = self.term, self.assembly.tiling, self.channel.tile
        for pair in self.pairs:
            if pair.channel == replace(self.channel, tile=0):
                reference = pair.reference if term.reference > 0 else -1.0 * pair.reference
                amplitudes = self.assembly.placement.compose(
                    tiling.cut(pair.scene, tile) if term.scene else None,
                    reference if term.reference else None,
                )
                label = ", ".join(filter(None, (pair.label, term.name)))
                yield Pattern(amplitudes, pair.weight / self.full_weight, label)


@dataclass(frozen=True)
class Plan:
    """The first pass's exposures, tile by tile, made afresh on each iteration."""

    assembly: Assembly
    pairs: Slices
    survey: Survey
    on_chip: bool
    only_tile: int | None = None

    @classmethod
    def of(cls, bench: JointTransformCorrelator, pairs: Slices) -> "Plan":
        survey = Survey.of(pairs)
        assembly = Assembly.of(bench, survey.scene, survey.reference)
        return cls(assembly, pairs, survey, bench.accumulate == "on-chip")

    @property
    def pattern_count(self) -> int:
        return len(replace(self, on_chip=False))

    @property
    def tiles(self) -> Sequence[int]:
        return range(len(self.assembly.tiling)) if self.only_tile is None else [self.only_tile]

    @property
    def channel_count(self) -> int:
        """The number of sums, each with a second pass of its own."""
        return len(self.tiles) * len(self.survey.weights)

    def __len__(self) -> int:
        channels = len(self.survey.weights)
        return len(self.tiles) * sum(
            channels if self.on_chip or term.is_dark else self.survey.count
            for term in self.assembly.bench.terms
        )

    def _parts(self, tile: int) -> Iterator[tuple[Iterable[Pattern], float, Channel, Role]]:
        assembly, terms = self.assembly, self.assembly.bench.terms
        for pair in () if self.on_chip else self.pairs:
            channel = replace(pair.channel, tile=tile)
            for term in (term for term in terms if not term.is_dark):
                patterns = _Patterns(assembly, [pair], term, channel, pair.weight)
                yield patterns, term.coefficient * pair.weight, channel, term.role
        for channel, weights in self.survey.weights.items():
            channel, full, total = replace(channel, tile=tile), max(weights), sum(weights)
            for term in terms:
                if term.is_dark:  # the same for every pair, so it is recorded once
                    dwell = total / full if self.on_chip else 1.0
                    dark = Pattern(assembly.placement.compose(None, None), dwell, term.name)
                    yield [dark], term.coefficient * total / dwell, channel, term.role
                elif self.on_chip:
                    patterns = _Patterns(assembly, self.pairs, term, channel, full)
                    yield patterns, term.coefficient * full, channel, term.role

    def __iter__(self) -> Iterator[Exposure]:
        each = len(self) // len(self.tiles)
        for tile in self.tiles:
            for index, parts in enumerate(self._parts(tile), tile * each):
                yield Exposure(index, *parts)
