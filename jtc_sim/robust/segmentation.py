"""Anomalies against a Gaussian mixture fitted to the background (Palm, §3.2)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from jtc_sim.robust import flattening
from jtc_sim.robust.medians import SAMPLE_SIZE, Estimator, Seed, draw_places, location_and_scale
from jtc_sim.robust.saturation import saturated as find_saturated
from jtc_sim.schema.arrays import Array, nan_filled, shape_of
from jtc_sim.schema.errors import InputError

Side = Literal["high", "low", "both", "none"]

_OUTLIER_SIGMAS = 5.0
_NARROWER = 1.25  # what flattening must gain, to be worth a model with 15 more terms
_TELEMETRY_LINES = 4  # the most that cameras add at one edge


@dataclass(frozen=True)
class Mixture:
    """p(b) = Σ αᵢ·N(b; μᵢ, σᵢ) (Palm, Eq. 6)."""

    weights: Array
    means: Array
    sigmas: Array

    def log_density(self, values: Array) -> Array:
        terms = [
            np.log(weight / (sigma * np.sqrt(2 * np.pi))) - 0.5 * ((values - mean) / sigma) ** 2
            for weight, mean, sigma in zip(self.weights, self.means, self.sigmas, strict=True)
        ]
        return np.asarray(np.logaddexp.reduce(terms))


@dataclass(frozen=True)
class Region:
    """A connected anomaly: its bounding box, area in pixels, centroid and mean value."""

    label: int
    row: int
    col: int
    height: int
    width: int
    area: int
    centre_row: float
    centre_col: float
    mean: float


@dataclass(frozen=True)
class Segmentation:
    """`mask` holds the anomalies, and never a pixel that is `saturated` or `telemetry`."""

    image: Array
    mask: Array
    saturated: Array
    mixture: Mixture | None
    telemetry: Array

    def labels(self) -> Array:
        from scipy import ndimage

        return np.asarray(ndimage.label(self.mask, np.ones((3, 3)))[0])

    def regions(self, min_area: int = 1) -> list[Region]:
        """The 8-connected regions, largest first."""
        from scipy import ndimage

        labels = self.labels()
        regions = []
        for label, box in enumerate(ndimage.find_objects(labels), 1):
            inside = labels[box] == label
            if (area := int(inside.sum())) >= min_area:
                (top, left), (height, width) = (box[0].start, box[1].start), inside.shape
                row, col = (np.argwhere(inside).mean(axis=0) + np.array([top, left])).tolist()
                mean = float(self.image[box][inside].mean(dtype=float))
                regions.append(Region(label, top, left, height, width, area, row, col, mean))
        return sorted(regions, key=lambda region: -region.area)


def _fit(sample: Array, groups: int, estimator: Estimator, rng: np.random.Generator) -> Mixture:
    """Split the widest group at its median until there are enough groups."""

    def described(values: Array) -> tuple[float, float, Array]:
        centre, sigma = location_and_scale(values, estimator=estimator, rng=rng)
        return sigma, centre, values

    parts = [described(sample)]
    floor = 1e-3 * (parts[0][0] or sample.std()) or 1e-9 * abs(sample[0]) or 1e-30
    while len(parts) < groups:
        widest = max(range(len(parts)), key=lambda index: parts[index][0])
        sigma, centre, values = parts[widest]
        above = values > centre
        if sigma == 0 or min(above.sum(), (~above).sum()) < 9:
            break
        parts[widest : widest + 1] = described(values[~above]), described(values[above])
    return Mixture(
        weights=np.array([values.size / sample.size for _, _, values in parts]),
        means=np.array([centre for _, centre, _ in parts]),
        sigmas=np.array([max(sigma, floor) for sigma, _, _ in parts]),
    )


def _background(
    sample: Array, groups: int, outliers: Side, estimator: Estimator, rng: np.random.Generator
) -> tuple[Mixture, Array]:
    """The mixture, and the log density of the samples that it was fitted to."""
    centre, sigma = location_and_scale(sample, estimator=estimator, rng=rng)
    if outliers in ("high", "both"):
        sample = sample[sample <= centre + _OUTLIER_SIGMAS * sigma]
    if outliers in ("low", "both"):
        sample = sample[sample >= centre - _OUTLIER_SIGMAS * sigma]
    mixture = _fit(sample, groups, estimator, rng)
    return mixture, mixture.log_density(sample)


def _below(frame: Array, mixture: Mixture, log_threshold: float) -> Array:
    """Where the density is under the threshold, judged between the values where it crosses it."""
    reach = np.sqrt(2 * max(float(mixture.log_density(mixture.means).max()) - log_threshold, 0)) + 3
    grid = np.unique(mixture.means + np.outer(np.linspace(-reach, reach, 1000), mixture.sigmas))
    excess = mixture.log_density(grid) - log_threshold
    (at,) = np.nonzero(np.diff(excess >= 0))
    crossings = grid[at] + np.diff(grid)[at] * excess[at] / (excess[at] - excess[at + 1])
    below = np.isfinite(frame)
    for low, high in crossings.reshape(-1, 2).tolist():
        below &= (frame < low) | (frame > high)
    return np.asarray(below)


def _telemetry(odd: Array) -> Array:
    """A few whole lines at an edge that are mostly unlike the picture: the camera's own data."""
    lines = np.zeros(odd.shape, bool)
    for turns in range(4 if min(odd.shape) > 4 * _TELEMETRY_LINES else 0):
        shares = np.rot90(odd, turns)[: _TELEMETRY_LINES + 1].mean(axis=1)
        count = int(np.argmin(shares > 0.5))
        if shares[count] < 0.25:  # it ends abruptly, as a horizon does not
            np.rot90(lines, turns)[:count] = True
    return lines


def segment(
    image: ArrayLike,
    *,
    groups: int = 3,
    k: float = 6.0,
    tau: float | None = None,
    outliers: Side = "high",
    saturation: float | None = None,
    flatten: bool = True,
    samples: int = SAMPLE_SIZE,
    estimator: Estimator = "exact",
    rng: Seed = 0,
) -> Segmentation:
    """Flag pixels with log p(b) < median(log p(sample)) − k²/2, or with p(b) < `tau`.

    With `flatten`, b is the frame minus a smooth surface, if that clearly narrows the background.
    Samples more than 5σ̂ from the median on the side `outliers` are left out of the fit.
    Pixels at or above `saturation` (by default the maximum, if it looks clipped) are reported
    apart. The exact median is the default: on a sample this small it is as quick as the median
    of medians, and steadier.
    """
    frame = nan_filled(image)
    frame = frame.astype(np.uint8) if frame.dtype == bool else frame
    if frame.ndim != 2 or frame.size == 0:
        raise InputError(f"segment needs a 2-D image, not an array of shape {frame.shape}.")
    if groups < 1 or not k > 0 or not (tau is None or tau > 0):
        raise InputError("groups must be at least 1, and k and tau must be positive.")
    if outliers not in ("high", "low", "both", "none"):
        raise InputError(f"outliers must be high, low, both or none, not {outliers!r}.")
    generator = np.random.default_rng(rng)
    saturated = find_saturated(frame) if saturation is None else frame >= saturation
    places = draw_places(frame.ravel(), samples, generator)
    if outliers in ("high", "both"):
        places = places[~saturated.ravel()[places]]
    if places.size == 0:
        nothing = np.zeros(frame.shape, bool)
        return Segmentation(frame, nothing, saturated, None, nothing)
    sample = frame.ravel()[places].astype(float)
    steps = np.diff(np.unique(sample))
    # Ties give empty groups and MAD = 0, so dither by the data's own step, whatever the gain.
    step = steps.min() if steps.size > 8 else float(frame.dtype.kind in "iu")
    sample += step * generator.uniform(-0.5, 0.5, sample.size)
    mixture, densities = _background(sample, groups, outliers, estimator, generator)
    judged = frame
    if flatten and steps.size > 8 and sample.size >= flattening.LEAST_SAMPLES:
        rows, cols = np.unravel_index(places, frame.shape)
        surface = flattening.fit_surface(shape_of(frame), rows, cols, sample)
        flat = _background(sample - surface.at(rows, cols), groups, outliers, estimator, generator)
        # A sharp horizon is better left to the mixture than smeared by the surface.
        if np.median(flat[1]) > np.median(densities) + np.log(_NARROWER):
            mixture, densities = flat
            judged = frame - surface.values(np.result_type(frame, np.float32))
    odd = _below(judged, mixture, np.log(tau) if tau else np.median(densities) - k**2 / 2)
    telemetry = _telemetry(odd | saturated)
    return Segmentation(frame, odd & ~saturated & ~telemetry, saturated, mixture, telemetry)
