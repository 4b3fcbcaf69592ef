"""`vary`: from what is written to draws, and from their trials to which of them matters most."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.config import Variation
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.quantities import in_si, split_number
from jtc_sim.studies.draws import Draw
from jtc_sim.studies.sweep.cells import resolved

_DEGREES = 2, 12  # of the curve that is fitted; misalignment costs on both sides of nominal
_TRIALS_A_DEGREE = 10
_SIGNIFICANT = 0.01
_SHUFFLES = 500  # for each key


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


def _numbers(experiment: Experiment, key: str) -> tuple[tuple[Any, ...], str]:
    """A key's one or two values as the bench has them, and their unit."""
    bench = experiment.config.bench
    mounted = bench.changed(second_lens=bench.output_lens, second_source=bench.output_source)
    value, unit = resolved(experiment.config.changed(bench=mounted), key)
    return value if isinstance(value, tuple) and len(value) == 2 else (value,), unit


def draw_for(experiment: Experiment, key: str, variation: Variation) -> Draw:
    if not key.startswith("bench."):
        raise InputError("only the bench's keys can vary. Noise takes ranges of its own.")
    centre, unit = _numbers(experiment, key)
    if variation.between is not None:
        ends = [
            _numbers(experiment.with_values({key: [end, end] if len(centre) > 1 else end}), key)[0]
            for end in variation.between
        ]
        if not all(_is_number(end[0]) for end in ends):
            raise InputError("'between' needs two numbers. Put other values in 'over'.")
        low, high = sorted(end[0] for end in ends)
        return Draw(key, unit, (low,) * len(centre), None, (low, high), isinstance(low, int))
    if not all(map(_is_number, centre)):
        experiment.with_values({key: centre[0]})  # which names a key that is misspelt
        raise InputError("has no number for 'sigma' to vary about. Give it one, or use 'between'.")
    try:
        number, suffix = split_number(variation.sigma)
        is_relative = suffix == "%" and bool(unit)
        sigma = (
            number / 100 * max(map(abs, centre)) if is_relative else in_si(variation.sigma, unit)
        )
    except ValueError as error:
        raise InputError(f"sigma: {error}.") from None
    if not sigma > 0:
        raise InputError("sigma must be above 0, and a percentage needs a value that is not 0.")
    is_whole, problems = isinstance(centre[0], int), []
    for step in (sigma, -sigma):
        values = [round(value + step) if is_whole else value + step for value in centre]
        try:
            experiment.with_values({key: values if len(values) > 1 else values[0]})
        except InputError as error:
            problems.append(error.message)
    if len(problems) == 2:
        raise InputError(f"one sigma to either side is past the key's range: {problems[0]}")
    return Draw(key, unit, centre, sigma, (0.0, 0.0), is_whole)


def _explained(drawn: Array, kept: Array, shuffles: int) -> tuple[float, float]:
    """The share of the variance that a smooth curve of the draws explains, and its p-value.

    That is found by shuffling, since a few failures among many survivors are far from normal.
    """
    degree = int(np.clip(len(kept) // _TRIALS_A_DEGREE, *_DEGREES))
    degree = min(degree, len(np.unique(drawn)) - 1)
    spare = len(kept) - degree - 1
    if degree < 1 or spare < 2 or np.ptp(kept) == 0:
        return np.nan, np.nan
    ranks = pd.Series(drawn).rank(pct=True).to_numpy()  # so that no far draw bends the curve
    curves = np.linalg.qr(np.polynomial.legendre.legvander(2 * ranks - 1, degree))[0][:, 1:]

    def fitted(values: Array) -> Array:
        return np.asarray(np.square(values @ curves).sum(axis=-1) / (len(kept) * kept.var()))

    rng, share, at_once = np.random.default_rng(0), float(fitted(kept)), 100
    as_high = sum(
        np.count_nonzero(fitted(rng.permuted(np.tile(kept, (at_once, 1)), axis=1)) >= share - 1e-12)
        for _ in range(shuffles // at_once)
    )
    adjusted = 1 - (1 - share) * (len(kept) - 1) / spare
    return max(adjusted, 0.0), float(as_high + 1) / (shuffles + 1)


def sensitivities(columns: list[str], trials: list[tuple[str, float]]) -> Iterator[dict[str, Any]]:
    """For one point's draws and kept discriminations, the column that matters most first."""
    drawn = np.array([json.loads(values) for values, _ in trials], float).reshape(-1, len(columns))
    kept = np.array([share for _, share in trials])
    found = [
        (name, *_explained(values, kept, _SHUFFLES * len(columns)))
        for name, values in zip(columns, drawn.T, strict=True)
    ]
    for name, share, chance in sorted(found, key=lambda each: -np.nan_to_num(each[1])):
        matters = bool(chance < _SIGNIFICANT / len(columns))
        yield {"varied": name, "explains": share, "p_value": chance, "matters": matters}
