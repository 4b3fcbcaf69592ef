"""A bench put together for two image sizes, with every size settled. No plane is allocated."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import inf, prod

import numpy as np

from jtc_sim.optics.arm import Arm
from jtc_sim.optics.correlator import JointTransformCorrelator
from jtc_sim.optics.elements.detector import SquareLawDetector
from jtc_sim.optics.elements.slm import DEFAULT_PITCH
from jtc_sim.optics.elements.source import Source
from jtc_sim.optics.layout import Placement
from jtc_sim.optics.propagation.beam import Beam
from jtc_sim.optics.propagation.fourier import Indices
from jtc_sim.optics.propagation.grid import Grid, Pair, as_pair
from jtc_sim.optics.propagation.pixel_integrals import is_plain_dft
from jtc_sim.optics.propagation.routes import autocorrelation_grid
from jtc_sim.optics.tiling import Tiling
from jtc_sim.schema import limits
from jtc_sim.schema.arrays import Array, Shape, size_text
from jtc_sim.schema.cache import prepared
from jtc_sim.schema.errors import InputError

_MOST_SHOWINGS = 16  # of each pixel; past that a lens that is too short is better reported


@dataclass(frozen=True)
class Assembly:
    bench: JointTransformCorrelator
    tiling: Tiling
    placement: Placement
    """Of one tile and the reference."""
    first: Arm
    second: Arm
    period: Pair
    """Camera pixels in one diffraction order, λf/(p·p_cam)."""
    lag: Grid
    """Its steps are those of one lag in the output plane: p·(f₂/f)·(p_cam/p₂) as drawn.
    Its centre is where the second pass is aimed."""

    @classmethod
    def of(
        cls,
        bench: JointTransformCorrelator,
        scene: Shape,
        reference: Shape,
        *,
        all_orders: bool = False,
    ) -> "Assembly":
        """With `all_orders`, even an ideal bench gets a grid that holds all three orders whole."""
        return _assemble(bench, _written(bench), scene, reference, all_orders)

    def of_bench(self, bench: JointTransformCorrelator) -> "Assembly":
        """Another bench, for the same images."""
        return Assembly.of(bench, self.tiling.scene, self.tiling.reference)

    @property
    def pinned_layout(self) -> dict[str, list[int]]:
        """The keys that keep this layout, whatever else of the bench changes."""
        keys = {"bench.layout.separation": list(self.placement.separation)}
        return keys | (
            {"bench.layout.tile": list(self.tiling.shape)} if len(self.tiling) > 1 else {}
        )

    @cached_property
    def is_ideal(self) -> bool:
        return self.bench.is_ideal

    @cached_property
    def is_linear(self) -> bool:
        return self.bench.is_linear

    @property
    def panel(self) -> Grid:
        return self.first.focus.beam.panel

    @property
    def second_panel(self) -> Grid:
        return self.second.focus.beam.panel

    @property
    def shown(self) -> Array:
        """How many of the camera's rows and columns the second SLM holds."""
        return np.asarray(np.minimum(self.camera.shape, self.second_panel.shape))

    @property
    def cycles(self) -> Array:
        """The matrix that takes a lag to the frequency of its fringes, per camera pixel."""
        return self.first.focus.frequencies(self.camera)[0].T

    @property
    def panels(self) -> dict[str, Arm]:
        """The arms with an SLM of their own, by that SLM's key."""
        has_own = not isinstance(self.bench.second_slm, str)
        return {"slm": self.first} | ({"second_slm": self.second} if has_own else {})

    @property
    def has_dmd(self) -> bool:
        return any(arm.slm.tilt for arm in self.panels.values())

    @property
    def blaze_gain(self) -> float:
        """What the DMDs' blazes leave of the score of one pair of bright pixels."""
        shown = np.minimum(self.shown / self.period, 1)
        spectrum = np.ix_(*np.outer(shown, np.linspace(-0.5, 0.5, 21)))
        window = np.divide(self.placement.separation, self.period)

        def score(first: Beam, second: Beam) -> float:
            return float(np.mean(first.envelope(*spectrum) ** 2 * np.abs(second.envelope(*window))))

        beams = self.first.focus.beam, self.second.focus.beam
        on_blaze = score(*(replace(beam, blaze=(0.0, 0.0)) for beam in beams))
        return min(score(*beams) / (on_blaze or 1), 1.0)

    @property
    def camera(self) -> Grid:
        return self.first.grid

    @property
    def output_camera(self) -> Grid | None:
        return None if self.second.points else self.second.grid

    @property
    def lit(self) -> Shape:
        return self.first.slm.beam(self.placement.shape, self.first.source).lit_shape

    @property
    def images_diagonal(self) -> float:
        return float(np.hypot(*np.multiply(self.placement.shape, self.panel.pitch)))

    def position(self, lag: Array | Shape) -> Pair:
        """(y, x) of a lag in the output plane, in metres."""
        return as_pair(self.lag.steps @ lag + self.lag.centre)

    def lags(self, indices: Indices) -> Grid:
        """Where a rectangle of lags falls in the output plane."""
        centre = self.position(np.add(indices.first, np.floor_divide(indices.shape, 2)))
        return replace(self.lag, shape=indices.shape, centre=centre)

    @cached_property
    def samples(self) -> int:
        """Roughly, the samples that one slice needs at a time."""
        first, second, pixels = self.first, self.second, prod(self.camera.shape)
        sizes = [pixels, prod(second.slm.beam(self.camera.shape, second.source).lit_shape)]
        if not is_plain_dft(first.focus, self.camera, first.camera.aperture):
            turned = 4 if first.focus.frequencies(self.camera)[0][0, 1] else 2
            sizes.append(prod(autocorrelation_grid(self.lit)) + turned * pixels)
        if self.output_camera or any(second.focus.beam.dispersion):
            sizes.append(8 * sizes[1] + 4 * prod(second.grid.shape))
        return max(sizes)

    def memory(self, *, double: bool, threads: int = 1, channels: int = 1) -> int:
        """An estimate of the peak, in bytes."""
        sums = (len(self.tiling) - 1) * channels * prod(self.camera.shape)
        return (self.samples * (5 + 3 * threads + 2 * channels) + sums) * (8 if double else 4)


def _placed(
    bench: JointTransformCorrelator, arm: Arm, scene: Shape, reference: Shape
) -> tuple[Placement, tuple[bool, bool, bool]]:
    """And its faults."""
    period, panel = (inf, inf), bench.slm.shape
    if bench.camera.has_own_grid:
        period = as_pair(np.divide(arm.focus.order, arm.grid.pitch))
    harmless = ("zero order",) * bench.cancels_zero_order
    placement = bench.layout.place(
        scene,
        reference,
        panel=panel,
        period=period,
        diagonal=bench.spreads_zero_order,
        blur=2 * bench.slm.crosstalk_reach,
        slope=arm.level_diagonal,
        harmless=harmless,
    )
    return placement, placement.faults(panel, period, harmless)


def _first_arm(
    bench: JointTransformCorrelator, scene: Shape, reference: Shape, all_orders: bool
) -> tuple[Arm, Placement]:
    slm, camera = bench.slm.changed(pitch=bench.slm.pitch or DEFAULT_PITCH), bench.camera
    adds = _adds_filter(bench.source, camera, is_given=bench.source.attenuation is not None)
    arm = Arm(bench.source, slm, bench.lens, camera, None, adds)
    placement = _placed(bench, arm, scene, reference)[0]
    margin = placement.blur
    slm = slm.changed(shape=slm.shape or (placement.shape[0] + margin, placement.shape[1] + margin))
    if not camera.has_own_grid:
        samples = (
            placement.smallest_grid()
            if bench.is_ideal and not all_orders
            else placement.whole_grid(slm.beam(placement.shape, bench.source).lit_shape)
        )
        square = max(samples), max(samples)  # which makes a rotated lattice faster
        camera = camera.changed(
            shape=square if camera.rotation else samples, fill_factor=camera.aperture**2
        )
    arm = replace(arm, slm=slm, camera=camera)
    return arm.aligned(placement.shape)[0] if arm.lens.defocus == "auto" else arm, placement


def _written(bench: JointTransformCorrelator) -> object:
    """Equal benches can differ in their second pass, by which keys were written."""
    return bench.output_lens, frozenset(bench.second_source.model_fields_set)


def _adds_filter(source: Source, camera: SquareLawDetector, *, is_given: bool) -> bool:
    return source.attenuation == "auto" or (not is_given and isinstance(camera.exposure, str))


def _chosen_tiling(whole: Assembly) -> Tiling:
    """The fewest tiles that mend the whole scene's layout, if any do."""
    bench, scene, reference = whole.bench, whole.tiling.scene, whole.tiling.reference
    if not (bench.slm.shape or bench.camera.has_own_grid):
        return whole.tiling
    is_too_large, *others = _placed(bench, whole.first, scene, reference)[1]
    if not (is_too_large or any(others)):
        return whole.tiling
    window = np.full(2, inf)
    if bench.output_camera.shape and (seen := whole.output_camera):
        window = np.multiply(seen.shape, seen.pitch) / whole.lag.pitch

    def fewest(faults: int) -> Tiling | None:
        """With none of the first few faults. The last is a line through the window."""

        def serves(tile: Shape) -> bool:
            placement, found = _placed(bench, whole.first, tile, reference)
            is_seen = (np.subtract(tile, reference) < window - 1).all()
            is_lined = bench.spreads_zero_order and placement.crosses_an_axis
            return bool(is_seen) and not any((*found, is_lined)[:faults])

        tiling = Tiling.fewest(scene, reference, serves)
        return tiling if tiling and len(tiling) <= limits.TILES else None

    for faults in (4, 3):
        if (found := fewest(faults)) and len(found) * prod(found.shape) <= _MOST_SHOWINGS * prod(
            scene
        ):
            return found
    if is_too_large or others[0]:  # then it is tiles or nothing, and a rule reports the camera
        return found or fewest(2) or whole.tiling
    return whole.tiling


def _given_tiling(scene: Shape, reference: Shape, tile: Shape) -> Tiling:
    if np.less(tile, reference).any():
        problem = f"is smaller than the {size_text(reference)} reference"
    else:
        tiling = Tiling(scene, reference, (min(tile[0], scene[0]), min(tile[1], scene[1])))
        if len(tiling) <= limits.TILES:
            return tiling
        problem = f"makes {len(tiling):,} tiles, past the limit of {limits.TILES:,}"
    raise InputError(f"{problem}. Make it larger, or leave it out.", key="bench.layout.tile")


@prepared
def _assemble(
    bench: JointTransformCorrelator,
    written: object,
    scene: Shape,
    reference: Shape,
    all_orders: bool,
) -> Assembly:
    tile = bench.layout.tile
    if not isinstance(tile, str):
        return _mount(bench, _given_tiling(scene, reference, tile), all_orders)
    whole = _mount(bench, Tiling(scene, reference, scene), all_orders)
    if tile == "whole" or bench.layout.separation or len(tiling := _chosen_tiling(whole)) == 1:
        return whole
    return _mount(bench, tiling, all_orders)


def _mount(bench: JointTransformCorrelator, tiling: Tiling, all_orders: bool) -> Assembly:
    first, placement = _first_arm(bench, tiling.shape, tiling.reference, all_orders)
    slm, camera, window = bench.output_slm, bench.output_camera, placement.window
    pitch = first.slm.pitch if bench.second_slm == "same" else slm.pitch or first.grid.pitch
    slm = slm.changed(pitch=pitch, shape=slm.shape or first.grid.shape)
    period = as_pair(np.divide(first.focus.order, first.grid.pitch))
    rows, cols = np.minimum(first.grid.shape, np.ceil(period)).astype(int).tolist()
    source = bench.output_source
    adds = _adds_filter(source, camera, is_given=bench.second_source.attenuation is not None)
    second, axis = Arm(source, slm, bench.output_lens, camera, None, adds).aligned((rows, cols))
    axis = axis if bench.aim == "auto" else bench.aim
    lag = Grid((1, 1), as_pair(np.divide(second.focus.order, period)), axis)
    assembly = Assembly(bench, tiling, placement, first, second, period, lag)
    if bench.calibrated:
        down, across = np.linalg.solve(second.focus.cycles, assembly.cycles) / lag.pitch
        assembly = replace(assembly, lag=replace(lag, distortion=(as_pair(down), as_pair(across))))
    if not camera.has_own_grid:
        return replace(assembly, second=replace(second, points=assembly.lags(window)))
    aim = assembly.position(np.add(window.first, window.last) / 2)
    camera = camera.changed(shift=as_pair(np.add(aim, camera.shift)))
    return replace(assembly, second=replace(second, camera=camera))
