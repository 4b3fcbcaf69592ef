"""From the summed spectra, through the filters and a second rig, to scores."""

from dataclasses import dataclass, replace
from itertools import groupby
from math import inf

import numpy as np

from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.counting import linearised, pixel_transfer
from jtc_sim.optics.elements.modulator import is_two_valued
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.filters import Spectrum
from jtc_sim.optics.plan import Exposure, Pattern
from jtc_sim.optics.propagation.backend import Backend, Tensor
from jtc_sim.optics.propagation.grid import Grid, as_pair, cropped
from jtc_sim.optics.rigs import Meter, Rig
from jtc_sim.optics.timing import exposure_limits
from jtc_sim.schema.arrays import Array, Channel
from jtc_sim.schema.channels import combined
from jtc_sim.schema.errors import InputError

_HEADROOM = 1.1  # an output camera's auto exposure keeps the peak this far under saturation


def second_pattern(assembly: Assembly, spectrum: Spectrum) -> tuple[Pattern, float]:
    """The filtered spectrum at full drive, and the value that full drive stands for.

    A panel with no negative values gets a bias, or loses them.
    """
    slm, filters = assembly.second.slm, assembly.bench.filters
    if assembly.bench.counts:
        spectrum = linearised(assembly, spectrum.on_host())
    for step in filters:
        spectrum = spectrum.on_host() if step.needs_numpy else spectrum
        spectrum = replace(spectrum, joint=step.apply(spectrum))
    low, high = float(spectrum.joint.min()), float(spectrum.joint.max())
    scale = max(high, -low) or 1.0
    pattern, is_signed = spectrum.joint / scale, any(step.bipolar for step in filters)
    if low < 0 and is_signed and not slm.can_show("signed"):
        pattern, scale = (pattern + 1) / 2, 2 * scale
    elif low < 0 and not is_signed and (slm.drive_bits or not slm.can_show("signed")):
        pattern = spectrum.backend.xp.clip(
            pattern, 0.0, None
        )  # read noise is not worth half the drive
    if not slm.can_show("grey") and not is_two_valued(abs(pattern)):
        raise InputError(
            "shows only two values. End bench.spectrum with 'binarise'.", key="bench.second_slm"
        )
    return Pattern(cropped(pattern, assembly.second_panel.shape)), scale


def _at_lags(assembly: Assembly, frame: Tensor, backend: Backend, order: int = 3) -> Array:
    """Interpolate the output camera's frame. Uncalibrated, it is taken to be where it should."""
    if (grid := assembly.output_camera) is None:  # then its points are the lags
        return backend.host(frame)
    from scipy import ndimage  # slow to import, and most benches have no output camera

    if not assembly.bench.calibrated:
        grid = Grid(
            grid.shape,
            grid.pitch,
            as_pair(np.subtract(grid.centre, assembly.bench.output_camera.shift)),
        )
    places = grid.pixels_at(*assembly.lags(assembly.placement.window).positions())
    # A spline forgets a pixel within this margin, so the rest of the frame need not be filtered.
    ends = [np.clip([at.min() - 40, at.max() + 40], 0, None).astype(int) for at in places]
    part = backend.host(frame[slice(*ends[0]), slice(*ends[1])])
    within = np.broadcast_arrays(*(at - start for at, (start, _) in zip(places, ends, strict=True)))
    return np.asarray(
        ndimage.map_coordinates(part if part.size else np.zeros((1, 1)), within, order=order)
    )


@dataclass(frozen=True)
class SecondPass:
    """The scores, each channel's dose, and whether the output camera clipped any score."""

    plane: Array
    doses: list[Dose]
    is_clipped: bool

    @property
    def dose(self) -> Dose:
        """The brightest channel's."""
        return min(self.doses, key=lambda dose: dose.seconds / dose.attenuation)


def second_pass(assembly: Assembly, spectra: dict[Channel, Spectrum], rig: Rig) -> SecondPass:
    """√irradiance over the window, divided by the pass's scalar gains and the inverse DFT's N."""
    arm, doses, clipped = assembly.second, [], []

    def readings(image: Tensor, _: Exposure, backend: Backend) -> Array:
        return np.array([_HEADROOM * _at_lags(assembly, image, backend).max()])

    def scores(index: int, spectrum: Spectrum) -> Array:
        pattern, scale = second_pattern(assembly, spectrum)
        (frame,) = rig.record(
            [Exposure(index, [pattern])], Meter(readings, 0, exposure_limits(arm))
        )
        doses.append(frame.dose)
        scale *= abs(np.linalg.det(assembly.cycles))
        scale /= (arm.dn_per_irradiance(frame.dose) * arm.gain) ** 0.5
        signal, backend = frame.signal, rig.backend
        if frame.saturated:  # most often only in the zero order
            is_full = signal + arm.camera.black_level >= (arm.camera.saturation_level or inf)
            clipped.append(_at_lags(assembly, backend.array(is_full), backend, 1).max() > 0.2)
        amplitude = np.sqrt(_at_lags(assembly, signal, backend).clip(0, inf), dtype=float)
        return np.asarray(
            amplitude * (scale / pixel_transfer(assembly) if assembly.bench.counts else scale)
        )

    planes = zip(spectra, map(scores, range(len(spectra)), spectra.values()), strict=True)
    plane = np.zeros(assembly.tiling.placements)
    for tile, channels in groupby(planes, lambda each: each[0].tile):
        assembly.tiling.stitch(plane, tile, combined(channels))
    return SecondPass(plane, doses, any(clipped))
