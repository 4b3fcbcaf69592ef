"""Anomalies against a Gaussian mixture fitted to the background (Palm, §3.2)."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from jtc_sim.robust.medians import SAMPLE_SIZE, Estimator, Seed, draw_sample, location_and_scale
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError

Side = Literal["high", "low", "both", "none"]

_OUTLIER_SIGMAS = 5.0
_SHARED_MAXIMUM = 0.001  # a maximum that more of the frame shares is taken as saturation
_TABLE_SIZE = 1 << 16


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
    """`mask` holds the anomalies; saturated pixels are in `saturated` and never in `mask`."""

    image: Array
    mask: Array
    saturated: Array
    mixture: Mixture | None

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


def _saturated(frame: Array, saturation: float | None) -> Array:
    if saturation is not None:
        return frame >= saturation
    at_top = frame == np.fmax.reduce(frame, axis=None)
    count = np.count_nonzero(at_top)
    # A maximum that is most of the frame is its background.
    is_shared = max(1, _SHARED_MAXIMUM * frame.size) < count < frame.size / 2
    return np.asarray(at_top & is_shared)


def _below(frame: Array, mixture: Mixture, log_threshold: float) -> Array:
    """Where the density is under the threshold; through a table if the values are few."""
    if frame.dtype.kind in "iu" and int(frame.max()) - int(frame.min()) < _TABLE_SIZE:
        low = int(frame.min())
        table = mixture.log_density(np.arange(low, int(frame.max()) + 1.0)) < log_threshold
        return np.asarray(table[frame.astype(np.intp) - low])
    with np.errstate(invalid="ignore", over="ignore"):
        return (mixture.log_density(frame.astype(float)) < log_threshold) & np.isfinite(frame)


def segment(
    image: ArrayLike,
    *,
    groups: int = 3,
    k: float = 6.0,
    tau: float | None = None,
    outliers: Side = "high",
    saturation: float | None = None,
    samples: int = SAMPLE_SIZE,
    estimator: Estimator = "exact",
    rng: Seed = 0,
) -> Segmentation:
    """Flag pixels with log p(b) < median(log p(sample)) − k²/2, or with p(b) < `tau`.

    Samples more than 5σ̂ from the median on the side `outliers` are left out of the fit.
    Pixels at or above `saturation` (by default the maximum, if over 0.1% of the frame shares
    it) are reported apart. The exact median is the default: on a sample this small it is as
    quick as the median of medians, and steadier.
    """
    frame = np.asarray(image)
    frame = frame.astype(np.uint8) if frame.dtype == bool else frame
    if frame.ndim != 2 or frame.size == 0:
        raise InputError(f"segment needs a 2-D image, not an array of shape {frame.shape}.")
    if groups < 1 or not k > 0 or not (tau is None or tau > 0):
        raise InputError("groups must be at least 1, and k and tau must be positive.")
    if outliers not in ("high", "low", "both", "none"):
        raise InputError(f"outliers must be high, low, both or none, not {outliers!r}.")
    generator = np.random.default_rng(rng)
    saturated = _saturated(frame, saturation)
    sample = draw_sample(frame, samples, generator)
    if outliers in ("high", "both") and saturated.any():
        sample = sample[sample < frame[saturated].min()]
    if sample.size == 0:
        return Segmentation(frame, np.zeros(frame.shape, bool), saturated, None)
    steps = np.diff(np.unique(sample))
    # Ties give empty groups and MAD = 0, so dither by the data's own step, whatever the gain.
    step = steps.min() if steps.size > 8 else float(frame.dtype.kind in "iu")
    sample = sample + step * generator.uniform(-0.5, 0.5, sample.size)
    centre, sigma = location_and_scale(sample, estimator=estimator, rng=generator)
    if outliers in ("high", "both"):
        sample = sample[sample <= centre + _OUTLIER_SIGMAS * sigma]
    if outliers in ("low", "both"):
        sample = sample[sample >= centre - _OUTLIER_SIGMAS * sigma]
    mixture = _fit(sample, groups, estimator, generator)
    threshold = np.log(tau) if tau else np.median(mixture.log_density(sample)) - k**2 / 2
    return Segmentation(frame, _below(frame, mixture, threshold) & ~saturated, saturated, mixture)
