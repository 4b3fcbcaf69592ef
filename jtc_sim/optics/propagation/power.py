"""|FFT|² of many fields, summed: the one step that every slice needs."""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from math import prod
from typing import NamedTuple

from jtc_sim.optics.propagation.axis_sums import spectrum_rows
from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.optics.propagation.field import PanelField
from jtc_sim.schema.arrays import Array, Shape
from jtc_sim.schema.threads import shared_map

_CACHED = 1 << 17  # samples
_LARGE = 1 << 22  # samples

Light = tuple[PanelField, float]
"""A field, and for how many exposure times it shines."""


class Sums(NamedTuple):
    """Σ dwell·|FFT|², Σ dwell, and if it is kept, Σ dwell·FFT."""

    power: Tensor
    dwell: float
    field: Tensor = None


class _Halfway(NamedTuple):
    """A field transformed down its columns, as runs of columns."""

    runs: list[tuple[slice, Tensor]]
    dwell: float


def _add(total: Tensor, rows: slice, weight: float, term: Tensor, is_first: bool) -> None:
    term = term if weight == 1 else weight * term
    if is_first:
        total[rows, :] = term
    else:
        total[rows, :] += term


class PowerGrid:
    """Fields are padded with zeros to `shape`. Only some `rows` of frequency may be wanted.

    If the fields are real, "all rows" are those of frequency ≥ 0.
    With a `dark` panel's field, only what a pattern adds to that is transformed down the columns.
    """

    def __init__(
        self,
        shape: Shape,
        backend: Backend,
        is_real: bool,
        rows: Array | None = None,
        dark: PanelField | None = None,
        *,
        keeps_field: bool = False,
    ) -> None:
        self.shape, self.is_real, self._backend, self._dark = shape, is_real, backend, None
        self._keeps_field, self._rows = keeps_field, rows
        if dark is not None:  # rolled, so that the pattern's first row is the transform's
            field, top = dark.relative(), dark.beam.box_corner[0]
            rolled = backend.zeros((shape[0], field.shape[1]), backend.is_complex(field))
            rolled[: field.shape[0] - top, :] = field[top:, :]
            rolled[shape[0] - top :, :] = field[:top, :]
            self._dark = self._down(rolled)

    def _down(self, field: Tensor) -> Tensor:
        backend, length = self._backend, self.shape[0]
        if self._rows is not None:
            return spectrum_rows(field, length, self._rows, backend)
        return backend.fft("rfft" if self.is_real else "fft", field, length, 0)

    def _down_columns(self, light: Light) -> _Halfway:
        """The first half of the FFT. Columns that are all dark need none."""
        panel, dwell = light
        left = 0 if self._dark is None else panel.beam.box_corner[1]
        panel = panel if self._dark is None else panel.without_leak()
        runs = [
            (slice(run.start + left, run.stop + left), self._down(panel.relative(run)))
            for run in panel.lit_columns()
        ]
        return _Halfway(runs, dwell)

    def _add_rows(self, sums: Sums, group: list[_Halfway], is_new: bool, rows: slice) -> None:
        """The second half, squared and added while it is still in cache."""
        backend, length, dark = self._backend, self.shape[1], self._dark
        squares: Tensor = None
        for number, halfway in enumerate(group):
            # New zeros come three times as fast as complex ones are written.
            block = backend.zeros((rows.stop - rows.start, length), is_complex=True)
            if dark is not None:
                block[:, : dark.shape[1]] = dark[rows, :]
            for columns, part in halfway.runs:
                if dark is None:
                    block[:, columns] = part[rows, :]
                else:
                    block[:, columns] += part[rows, :]
            spectrum = backend.fft("fft", block, length, 1, overwrite=True)
            if self._keeps_field:
                _add(sums.field, rows, halfway.dwell, spectrum, is_new and not number)
            parts = backend.as_pairs(spectrum)  # their squares are faster than a complex `abs`
            parts *= parts
            if halfway.dwell != 1:
                parts *= halfway.dwell
            if number:
                squares += parts
            else:
                squares = parts
        _add(sums.power, rows, 1, squares[:, ::2] + squares[:, 1::2], is_new)

    def total(self, lights: Iterable[Light], threads: int = 1) -> Sums:
        """Intensities add, never fields. Each row is summed in one order, whatever the threads."""
        rows = self.shape[0] // 2 + 1 if self.is_real else self.shape[0]
        shape = rows if self._rows is None else self._rows.shape[0], self.shape[1]
        samples = min(max(prod(shape) // threads, _CACHED // 4), _CACHED)
        backend, blocks = self._backend, self._backend.blocks(*shape, samples)
        if len(blocks) > 1 and shape[0] - blocks[-1].start == 1:  # as a real FFT's rows often end
            blocks[-2:] = [slice(blocks[-2].start, shape[0])]
        total = Sums(
            backend.empty(shape), 0.0, backend.empty(shape, True) if self._keeps_field else None
        )
        waiting, total_dwell, is_new = iter(lights), 0.0, True
        size = 8 if prod(shape) < _LARGE else 4  # fields at a time
        while batch := shared_map(self._down_columns, islice(waiting, size), threads):
            shared_map(partial(self._add_rows, total, batch, is_new), blocks, threads)
            total_dwell, is_new = total_dwell + sum(halfway.dwell for halfway in batch), False
            del batch  # or the next batch would be held beside this one
        return total._replace(dwell=total_dwell)
