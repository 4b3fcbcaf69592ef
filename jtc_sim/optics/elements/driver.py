"""The levels that an SLM's driver loads, and the look-up table that it needs for them."""

import numpy as np

from jtc_sim.optics.elements.modulator import Modulator
from jtc_sim.optics.propagation.grid import centred
from jtc_sim.schema.arrays import Array, shape_of
from jtc_sim.schema.errors import InputError


def encode(slm: Modulator, pattern: Array, *, signed: bool = False) -> tuple[Array, str]:
    """What a driver loads to show a pattern, at the panel's size; and its encoding.

    With `signed`, mid-grey stands for zero.
    """
    pattern = pattern.astype(np.result_type(pattern, np.float32))
    pattern = centred(pattern, slm.shape or shape_of(pattern))
    drive, steps = slm.drive(pattern), 2 ** (slm.drive_bits or 16) - 1
    if np.iscomplexobj(pattern):
        return drive * np.exp(1j * np.angle(pattern)), "complex"
    if steps == 1 and not signed:
        # Drivers read the top bit.
        return np.where(drive > 0.5, 255, 0).astype(np.uint8), "drive"
    drive = (1 + np.sign(pattern) * drive) / 2 if signed else drive
    levels = np.rint(drive * steps).astype(np.uint8 if steps < 256 else np.uint16)
    return levels, "signed" if signed else "phase" if slm.waves_at_full_drive else "drive"


def decode(slm: Modulator, levels: Array, *, signed: bool = False) -> Array:
    """The drive signal of levels as `encode` gives them. Floats are that signal already."""
    steps = 2 ** (slm.drive_bits or 8 * min(levels.itemsize, 2)) - 1
    if steps == 1 and not signed:
        return np.asarray(levels > levels.max() / 2)
    drive = levels / (1 if levels.dtype.kind == "f" else steps)
    if not 0 <= drive.min() <= drive.max() <= 1:
        raise InputError(
            f"its levels run from {levels.min():g} to {levels.max():g}, but the panel's from 0 "
            f"to {1 if levels.dtype.kind == 'f' else steps}. Set bench.slm.bits, or save the "
            "levels that the driver loaded."
        )
    return np.asarray(np.trunc((2 * drive - 1) * steps / 2) * 2 / (steps - 1) if signed else drive)


def look_up_table(slm: Modulator, *, grey: bool) -> str | None:
    """What the panel must do to the levels of `encode`, if it does not as it is."""
    if slm.waves_at_full_drive:
        return (
            f"its maker's linear one for this wavelength, in which {2 ** (slm.bits or 16)} "
            f"levels span {slm.phase_range:g} wave(s) of phase"
        )
    if slm.response or slm.gamma or slm.drive_bits == 1:
        return None
    if slm.modulation == "phase":
        effect = "amplitude between the polarisers" if slm.crossed_polarisers else "phase"
        return f"one of your own that makes the {effect} follow the level"
    if grey and slm.modulation == "amplitude":
        return "one of your own that makes the amplitude, not the intensity, follow the level"
    return None
