"""The patterns that were shown and the frames that they gave, in pairs."""

import contextlib
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from scipy import fft, ndimage

from jtc_sim.images.choice import Choice
from jtc_sim.images.reading import Stack
from jtc_sim.optics import JointTransformCorrelator
from jtc_sim.optics.arm import Arm
from jtc_sim.optics.calibration.geometry import axis_pixel
from jtc_sim.optics.elements import driver
from jtc_sim.optics.elements.slm import DEFAULT_PITCH
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.propagation.grid import centred, cropped
from jtc_sim.optics.rigs.recorded import bit_divisor, listed, read_frames
from jtc_sim.schema.arrays import Array, Shape, pooled, shape_of, size_text
from jtc_sim.schema.errors import InputError
from jtc_sim.studies.building.frame_folder import alignment_dose, first_dose, manifest_beside

_MOST_USED = 24
_MOST_FITTED = 4
_FAINT = 0.1  # of the brightest pattern's light, under which a blank frame is no fault
_WINDOW = 410_000  # pixels of each frame


@dataclass(frozen=True, eq=False)
class Pair:
    """`frame` is as it was read, within the window, and above the black level."""

    name: str
    pattern: Array
    frame: Array


@dataclass(frozen=True)
class Recording:
    """`corner` is the window's in a frame, and `top` the signal at which a pixel saturates."""

    pairs: list[Pair]
    corner: Shape
    top: float
    is_hot: Array
    dose: Dose | None

    @property
    def shape(self) -> Shape:
        return shape_of(self.pairs[0].frame)

    @cached_property
    def fitted(self) -> list[Pair]:
        """Evenly spread, and with the strongest fringes among them. The rest are held out."""
        count = len(self.pairs)
        chosen = np.array(_spread(count, min(_MOST_FITTED, count - count // 3)))
        details = [np.std(p.frame - ndimage.uniform_filter(p.frame, 9)) for p in self.pairs]
        chosen[np.abs(chosen - np.argmax(details)).argmin()] = np.argmax(details)
        return [self.pairs[index] for index in chosen.tolist()]


def _spread(count: int, most: int) -> list[int]:
    return sorted({round(place) for place in np.linspace(0, count - 1, most).tolist()})


def _are_signed(patterns: Path, bench: JointTransformCorrelator) -> bool:
    with contextlib.suppress(LookupError, TypeError):
        return bool(manifest_beside(patterns)["frames"][0]["patterns"][0]["encoding"] == "signed")
    return bench.shifts_phase


def _patterns(stack: Stack, path: Path, arm: Arm, signed: bool, used: list[int]) -> list[Array]:
    """As drive signals, in the smallest centred box that holds them all."""
    panel, patterns, reach = arm.slm.shape or (0, 0), [], np.zeros(2, int)
    stack_top = 0
    for index, (name, picture) in enumerate(stack):
        if index not in used:
            continue
        if np.greater(picture.shape, panel).any():
            raise InputError(
                f"{path}: pattern {name} is {size_text(picture.shape)} pixels, but the SLM is "
                f"{size_text(panel)}. Check that patterns and frames are not swapped, or set "
                "bench.slm.shape."
            )
        try:
            drive = driver.decode(arm.slm, picture.darkened(picture.values), signed=signed)
        except InputError as error:
            raise InputError(f"{path}: pattern {name}: {error}") from None
        stack_top = max(stack_top, picture.values.max())
        patterns.append(centred(drive, panel))
        for axis in (0, 1):
            lit = np.flatnonzero(patterns[-1].any(axis=1 - axis)) - panel[axis] // 2
            reach[axis] = np.abs(lit).max(initial=reach[axis])
    if stack_top == 1 and max(np.abs(pattern).max() for pattern in patterns) < 0.01:
        raise InputError(
            f"{path}: the patterns use only the levels 0 and 1, which this panel shows as dark. "
            "Save the levels that the driver loaded, such as 0 and 255."
        )
    rows, cols = (2 * reach + 1).tolist()
    return [cropped(pattern, (rows, cols)).copy() for pattern in patterns]


def _window(frames: list[Array], axis: Array) -> tuple[Shape, Shape]:
    """The corner and shape of the part that is used: round the brightest light, and of two such
    orders the one nearer to where the `axis` is thought to be."""
    size = np.array(frames[0].shape)
    shape = np.minimum(size, max(int(_WINDOW**0.5), _WINDOW // size.min()))
    light = ndimage.gaussian_filter(sum(pooled(frame, 64) for frame in frames), 1.0)
    places = (np.indices(light.shape).reshape(2, -1).T + 0.5) / light.shape * size
    nearness = np.exp(-2 * (((places - axis) / size.max()) ** 2).sum(axis=1))
    middle = places[np.argmax((light.ravel() - np.median(light)) * nearness)]
    row, col = np.clip(middle - shape / 2, 0, size - shape).astype(int).tolist()
    return (row, col), (int(shape[0]), int(shape[1]))


def _mend_hot_pixels(frames: Array) -> Array:
    """And say where they are. Light is never far above all its neighbours in every frame."""
    least, ring = frames.min(axis=0), np.arange(9).reshape(3, 3) != 4
    around = ndimage.maximum_filter(least, footprint=ring, mode="mirror")
    noise = np.median(np.abs(np.diff(least, axis=1)))
    is_hot = least - around > 3 * np.abs(around - np.median(least)) + 10 * noise + 2
    for frame in frames if is_hot.any() else ():
        frame[is_hot] = ndimage.median_filter(frame, footprint=ring, mode="mirror")[is_hot]
    return np.asarray(is_hot)


def _is_blank(frame: Array) -> bool:
    """Light has a grain or a spot of its own; noise alone averages away."""
    whole = frame[: len(frame) // 4 * 4, : frame.shape[1] // 4 * 4].astype(np.float32)
    blocks = whole.reshape(len(whole) // 4, 4, -1, 4).mean(axis=(1, 3))
    blocks = blocks - blocks.mean(axis=0) - blocks.mean(axis=1, keepdims=True)
    powers = np.abs(fft.rfft2(whole - whole.mean())[1:, 1:]) ** 2  # fine fringes average away too
    return bool(blocks.std() <= 0.35 * whole.std() and powers.max() <= 40 * np.median(powers))


def first_arm(bench: JointTransformCorrelator, patterns: Stack) -> Arm:
    slm = bench.slm.changed(
        shape=bench.slm.shape or patterns.shape, pitch=bench.slm.pitch or DEFAULT_PITCH
    )
    arm = Arm(bench.source, slm, bench.lens, bench.camera, None, bench.source.attenuation == "auto")
    return arm.aligned(patterns.shape)[0]


def read_recording(
    bench: JointTransformCorrelator, arm: Arm, frames: Path, patterns: Path, choice: Choice
) -> Recording:
    shown, seen, camera = Stack(patterns), Stack(frames, choice), arm.camera
    dose = alignment_dose(arm, frames) or first_dose(arm, frames)
    each = len(dose.times) if dose and len(seen) != len(shown) else 1
    if len(seen) != each * len(shown) or len(shown) < 2:
        raise InputError(
            f"{frames} holds {len(seen)} frame(s) ({listed(seen.names)}), and {patterns} "
            f"{len(shown)} pattern(s) ({listed(shown.names)}). Give one frame for each pattern, "
            "and two or more of them."
        )
    used = _spread(len(shown), _MOST_USED)
    signed = _are_signed(patterns, bench)
    drives = _patterns(shown, patterns, arm, signed, used)
    read = enumerate(read_frames(frames, choice, arm.frame_shape))
    images = [frame for index, frame in read if index % each == 0 and index // each in used]
    if fault := next(filter(None, map(camera.scaling_fault, images)), None):
        raise InputError(f"{frames}: {fault}")
    divisor = bit_divisor(frames, iter(images), camera.bits, "bench.camera.bits")
    names = [seen.names[index * each] for index in used]
    lit = [index for index, drive in enumerate(drives) if drive.any()]
    if len({drives[index].tobytes() for index in lit}) < 2:
        raise InputError(
            f"{patterns}: a fit needs two or more different patterns that are not dark."
        )
    (row, col), (height, width) = _window([images[index] for index in lit], axis_pixel(arm))
    parts = np.array([images[i][row : row + height, col : col + width] for i in lit])
    is_hot = _mend_hot_pixels(signals := parts / divisor - camera.black_level)
    pairs = [Pair(names[i], drives[i], signal) for i, signal in zip(lit, signals, strict=True)]
    powers = [np.square(pair.pattern, dtype=float).sum() for pair in pairs]
    is_faint = dict(zip(pairs, np.less(powers, _FAINT * max(powers)), strict=True))
    blanks = [pair for pair in pairs if _is_blank(pair.frame)]
    pairs = [pair for pair in pairs if pair not in blanks]
    if blank := [pair.name for pair in blanks if len(pairs) < 2 or not is_faint[pair]]:
        raise InputError(
            f"{frames}: frame(s) {listed(blank)} are blank or saturated all over. Record them "
            "again, or leave them out with their patterns."
        )
    # Of a camera that the config does not describe, a value that many pixels share is the top.
    most = max(float(pair.frame.max()) for pair in pairs)
    is_clipped = sum(np.count_nonzero(pair.frame == most) for pair in pairs) > 10 * len(pairs)
    top = min(
        (camera.saturation_level or np.inf) - camera.black_level, most if is_clipped else np.inf
    )
    return Recording(pairs, (row, col), top, is_hot, dose)
