"""`vary`: from what is written to draws."""

from typing import Any

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.config import Variation
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.quantities import in_si, split_number
from jtc_sim.studies.draws import Draw
from jtc_sim.studies.sweep.cells import resolved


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
