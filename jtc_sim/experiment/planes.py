"""The bench's planes with their axes in metres, for figures and for inspection."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice
from math import ceil, prod
from typing import TYPE_CHECKING

import numpy as np

from jtc_sim.experiment.preparation import Setup
from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.bench import OpticalRun, merged, simulated_rigs
from jtc_sim.optics.filters import Spectrum
from jtc_sim.optics.first_pass import FirstPass, first_pass, running_sums
from jtc_sim.optics.plan import Exposure, Pattern, Plan
from jtc_sim.optics.propagation.fourier import Indices
from jtc_sim.optics.propagation.grid import Grid
from jtc_sim.optics.rigs.simulated import SimulatedRig
from jtc_sim.optics.second_pass import second_pass, second_pattern
from jtc_sim.schema.arrays import Array, Channel, Picture, Plane, pooled

if TYPE_CHECKING:
    from jtc_sim.experiment.result import Result

_LARGEST_DISPLAY_GRID = 1 << 24  # samples; a larger run is shown on its own, tighter grid
_LARGEST_WHOLE = 8_000_000  # samples of a display plane that is kept as it is
_REDUCED = 1_000_000  # samples, at most, of one that is not
_SLICES_SHOWN = 8


def _reduction(shape: tuple[int, ...]) -> int:
    return 1 if prod(shape) <= _LARGEST_WHOLE else ceil((prod(shape) / _REDUCED) ** 0.5)


def _for_display(plane: Plane) -> Plane:
    return plane.reduced(_reduction(plane.values.shape))


@dataclass(frozen=True)
class Step:
    """The bench after one more exposure. Spectra are in W/m²; `frame` is in digital numbers."""

    label: str
    slm: Plane
    frame: Plane
    spectrum: Plane
    running_sum: Plane
    output: Plane
    scores: Array


@dataclass(frozen=True)
class _Beginning(Plan):
    """A plan with only the patterns that are named, each by its channel and label."""

    shown: frozenset[tuple[Channel, str]] = frozenset()

    def __iter__(self) -> Iterator[Exposure]:
        for exposure in super().__iter__():
            if kept := [p for p in exposure.patterns if (exposure.channel, p.label) in self.shown]:
                yield replace(exposure, patterns=kept)


class View:
    """A run on a grid that holds all three orders whole. Of tiles it shows the peak's."""

    def __init__(self, setup: Setup, run: OpticalRun) -> None:
        self._setup, self._run, self._double = setup, run, run.first_pass.backend.double
        survey, self.assembly = run.plan.survey, run.assembly
        wide = Assembly.of(setup.config.bench, survey.scene, survey.reference, all_orders=True)
        is_wider = wide.camera != run.assembly.camera
        if is_wider and wide.samples <= _LARGEST_DISPLAY_GRID and not run.is_measured:
            self.assembly, self._double = wide, setup.config.compute.asks_for_double
        self._plan = replace(run.plan, assembly=self.assembly, only_tile=run.peak_tile)
        self._one_by_one = replace(self._plan, on_chip=False)

    def _rigs(self, plan: Plan) -> tuple[SimulatedRig, SimulatedRig]:
        setup = self._setup
        return simulated_rigs(plan, setup.config.compute, setup.streams, double=self._double)

    def first_pass(self) -> FirstPass:
        if self.assembly is self._run.assembly:
            return self._run.first_pass
        rig = self._rigs(plan := merged(self._plan))[0]
        is_part = len(self.assembly.tiling) > 1
        return first_pass(plan, replace(rig, dose=self._run.first_pass.dose) if is_part else rig)

    @property
    def step_count(self) -> int:
        return self._plan.pattern_count

    def _spectra(self, first: FirstPass) -> list[Spectrum]:
        return [each for key, each in first.spectra.items() if key.tile == self._run.peak_tile]

    def _tile(self, scene: Array) -> Array:
        return self.assembly.tiling.cut(scene, self._run.peak_tile)

    def _on_camera(self, values: Array) -> Plane:
        return Plane(values, *self.assembly.camera.axes())

    def _on_slm(self, values: Array) -> Plane:
        return Plane(values, *Grid(self.assembly.placement.shape, self.assembly.panel.pitch).axes())

    def spectrum(self, first: FirstPass) -> Plane:
        """All channels' sums together, as irradiance."""
        parts = [_for_display(self._on_camera(s.joint)) for s in self._spectra(first)]
        total = (
            sum(part.values for part in parts) * self.assembly.first.gain / first.dose.attenuation
        )
        return replace(parts[0], values=np.asarray(total))

    def first_spectrum(self) -> tuple[str, Plane]:
        """The first pattern's label, and its irradiance on the camera."""
        (pattern,), rig = next(iter(self._one_by_one)).patterns, self._rigs(self._plan)[0]
        return pattern.label, self._on_camera(
            rig.backend.host(rig.image([pattern]).values) / self._run.first_pass.dose.attenuation
        )

    def output(self, first: FirstPass) -> Plane:
        assembly = self.assembly
        reach = np.max([np.abs(ends) for ends in assembly.placement.orders.values()], (0, 1)) + 4
        if not assembly.bench.camera.has_own_grid:  # beyond this an FFT only repeats itself
            reach = np.minimum(reach, (np.array(assembly.camera.shape) - 1) // 2)
        rows, cols = reach.tolist()
        lags = Indices((-rows, -cols), (2 * rows + 1, 2 * cols + 1))
        patterns = (second_pattern(assembly, spectrum)[0] for spectrum in self._spectra(first))
        parts = [self._output_of(pattern, lags) for pattern in patterns]
        total = sum(part.values for part in parts) / self._run.second_pass.dose.attenuation
        return replace(parts[0], values=np.asarray(total))

    def _output_of(self, pattern: Pattern, lags: Indices) -> Plane:
        """A large plane is worked out in strips and shrunk by maxima, so that peaks survive."""
        lag, (rows, cols), factor = self.assembly.lag.pitch, lags.shape, _reduction(lags.shape)
        y, x = Grid(lags.shape, lag).axes()
        width = max(_LARGEST_WHOLE // 2 // (rows * factor), 1) * factor if factor > 1 else cols
        arm, strips = self.assembly.second, []
        field = arm.slm.display(pattern.amplitudes, arm.source, self._rigs(self._plan)[1].backend)
        for start in range(0, cols, width):
            across = x[start : start + width]
            strip = Indices((lags.first[0], lags.first[1] + start), (rows, len(across)))
            values = arm.lens.transform(field, self.assembly.lags(strip)).irradiance
            strips.append(Plane(values, y, across).reduced(factor, np.maximum))
        middles = x[::factor] + (factor - 1) / 2 * lag[1]
        return Plane(np.hstack([strip.values for strip in strips]), strips[0].y, middles)

    def input(self) -> Plane:
        """The level images side by side, from 0 to 1."""
        images = self._setup.images
        low, high = 0.0, (images.count or 1) - 1.0
        if images.count is None:
            values = [picture.samples() for picture in (images.scene, images.reference)]
            low, high = (
                min(0.0, *(float(v.min()) for v in values)),
                max(float(v.max()) for v in values),
            )

        def scaled(picture: Picture) -> Array:
            return picture.darkened((picture.values - np.float32(low)) / ((high - low) or 1.0))

        scene = self._tile(scaled(images.scene))
        both = self.assembly.placement.compose(scene, scaled(images.reference))
        return _for_display(self._on_slm(both.astype(np.float32, copy=False)))

    def steps(self, start: int = 0) -> Iterator[Step]:
        """One for each SLM pattern from `start`. The last has the run's own scores.

        On a chip, the sum is what one read-out of all the patterns so far would give.
        """
        arm, dose, plan = self.assembly.first, self._run.first_pass.dose, self._plan
        rig, second_rig = self._rigs(self._one_by_one)
        shown: frozenset[tuple[Channel, str]] = frozenset()
        sums = running_sums(self._one_by_one, replace(rig, dose=dose))
        for count, (frame, first) in enumerate(sums, 1):
            (pattern,) = frame.exposure.patterns
            shown |= {(frame.exposure.channel, pattern.label)}
            if count <= start:
                continue
            if plan.on_chip:
                so_far = _Beginning(
                    self.assembly, plan.pairs, plan.survey, True, plan.only_tile, shown
                )
                first = first_pass(so_far, replace(self._rigs(plan)[0], dose=dose))
            adds_other_tiles = count == self.step_count and len(self.assembly.tiling) > 1
            signal = rig.backend.host(frame.signal)
            yield Step(
                pattern.label,
                self._on_slm(1.0 * pattern.amplitudes),
                self._on_camera(signal + arm.camera.black_level),
                self._on_camera(signal / (arm.dn_per_irradiance(dose) * dose.attenuation)),
                self.spectrum(first),
                self.output(first),
                self._run.plane
                if adds_other_tiles
                else second_pass(self.assembly, first.spectra, second_rig).plane,
            )

    def arrays(self) -> dict[str, Array]:
        first, placement, lag = self.first_pass(), self.assembly.placement, self.assembly.lag.pitch
        planes = {
            "input_plane": self.input(),
            "joint_power_spectrum": self.spectrum(first),
            "output_intensity": self.output(first),
        }
        arrays: dict[str, Array] = {}
        for name, plane in planes.items():
            arrays |= {name: plane.values, f"{name}_y": plane.y, f"{name}_x": plane.x}
        tiling = self.assembly.tiling
        start = np.subtract(placement.window.first, tiling.corner(self._run.peak_tile))
        arrays["optical_y"], arrays["optical_x"] = (
            (start[axis] + np.arange(tiling.placements[axis])) * lag[axis] for axis in (0, 1)
        )
        stride = -(-self._plan.survey.count // _SLICES_SHOWN)
        pairs = islice(self._plan.pairs, 0, None, stride)
        patterns = ((p.label, placement.compose(self._tile(p.scene), p.reference)) for p in pairs)
        shown = [(label, pooled(np.abs(p).astype(np.float32), 400)) for label, p in patterns]
        arrays["slice_labels"], arrays["slices"] = map(np.array, zip(*shown, strict=True))
        return arrays


def stored_arrays(result: "Result") -> dict[str, Array]:
    """What planes.npz holds."""
    setup = result.setup
    arrays = {
        "digital": result.digital,
        "scene": setup.scene.with_nan(),
        "reference": setup.inputs.reference.with_nan(),
    }
    if result.optical is None:
        return arrays
    return arrays | {"optical": result.optical} | View(setup, result.run).arrays()
