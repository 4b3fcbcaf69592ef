"""Where a peak's tip lies between the placements, from the scores round it alone.

A count's peak is an oblique cone, and a parabola through it locks towards whole pixels. So the
drop from the tip, at an offset d, is fitted as 1 − exp(−b·(d·Q·d)^a). That is a cone for a = ½,
and the round top of a linear correlation for a = 1.
"""

import numpy as np

from jtc_sim.schema.arrays import Array

_DOWN, _ACROSS = np.mgrid[-2:3, -2:3].reshape(2, -1)
_IS_NEXT = (np.abs(_DOWN) < 2) & (np.abs(_ACROSS) < 2)
# The tip's row and column, Q's log aspect and shear, log a and log b.
_EXPECTED = np.array([0, 0, 0, 0, np.log(0.5), np.log(0.5)])
_FIRMNESS = np.array(
    [0.02, 0.02, 0.003, 0.003, 0.06, 0.02]
)  # which decides where the scores do not
_NUDGE = 1e-4
_NUDGES = _NUDGE * np.eye(7, 6, -1)[:, None]
_DAMPING = 1e-3 * np.eye(6)
_STEP_SHARES = np.array([0, 1, 0.4, 0.1])[:, None, None]
_STEPS = 5


def _misfits(shapes: Array, drops: Array, weights: Array) -> Array:
    """For each set of parameters, with the best height and offset."""
    row, col, aspect, shear, power, bend = shapes.transpose(2, 0, 1)[..., None]
    down, across, aspect = _DOWN - row, _ACROSS - col, np.exp(aspect)
    form = (aspect * down + shear * across) ** 2 + (across / aspect) ** 2 + 1e-4
    model = np.expm1(-np.exp(bend) * form ** np.exp(power)) * weights
    model -= weights * np.vecdot(model, weights)[..., None] / np.vecdot(weights, weights)[..., None]
    model *= (np.vecdot(model, drops) / (np.vecdot(model, model) + 1e-30))[..., None]
    return np.concatenate([model - drops, (shapes - _EXPECTED) * _FIRMNESS], axis=-1)


def surroundings(plane: Array, rows: Array, cols: Array) -> Array:
    """The 5 × 5 scores round each place, in a row, with NaN beyond the plane."""
    near = np.column_stack([rows, cols])[:, None] + np.column_stack([_DOWN, _ACROSS])
    inside = near.clip(0, np.subtract(plane.shape, 1))
    return np.where((near == inside).all(axis=-1), plane[inside[..., 0], inside[..., 1]], np.nan)


def tip_offsets(around: Array) -> Array:
    """From each local maximum to its tip. Across the plane's edge the offset is 0."""
    is_inside = ~np.isnan(around)
    drops = np.where(is_inside, around[:, 12:13] - around.astype(float), 0)
    typical = drops[:, _IS_NEXT].mean(axis=1, keepdims=True)
    is_free = is_inside[:, [7, 11]] & is_inside[:, [17, 13]] & (typical > 0)
    if not is_free.any():
        return np.zeros((len(around), 2))
    drops /= np.where(typical > 0, typical, 1)
    # The model is truest near the tip and along a ridge.
    weights = 1.1 * is_inside / ((1 + _DOWN**2 + _ACROSS**2) * (0.1 + np.abs(drops)))
    shapes, square = np.tile(_EXPECTED, (len(around), 1)), drops.reshape(-1, 5, 5)
    for axis, (before, after) in enumerate((square[:, 1::2, 2].T, square[:, 2, 1::2].T)):
        shapes[:, axis] = np.clip((before - after) / (2 * (before + after) + 1e-12), -0.5, 0.5)
    drops = weights * (drops - np.average(drops, 1, weights**2, keepdims=True))
    for _ in range(_STEPS):  # Gauss and Newton's, for all peaks at once
        misfits = _misfits(shapes + _NUDGES, drops, weights)
        slopes = (misfits[1:] - misfits[0]).swapaxes(0, 1) / _NUDGE
        curvature = slopes @ slopes.swapaxes(1, 2) + _DAMPING
        step = np.linalg.solve(curvature, slopes @ misfits[0, ..., None])[..., 0]
        tried = shapes - _STEP_SHARES * step / np.abs(step).max(axis=1, keepdims=True, initial=1)
        costs = np.square(_misfits(tried, drops, weights)).sum(axis=-1)
        shapes = tried[costs.argmin(axis=0), np.arange(len(around))]
    return np.asarray(is_free * shapes[:, :2].clip(-1, 1))
