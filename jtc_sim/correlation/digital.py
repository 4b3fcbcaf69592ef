"""Digital correlation, with none of the optics' code."""

from math import inf, prod, sqrt

import numpy as np
from scipy import fft

from jtc_sim.correlation.levels import LevelImages
from jtc_sim.correlation.scoring import Scoring
from jtc_sim.schema.arrays import Array, Channel, Shape, SlicePair
from jtc_sim.schema.channels import combined
from jtc_sim.schema.threads import ordered_map

_SINGLE_ROUNDING = 1e-6


def placements(images: LevelImages) -> Shape:
    """The shape of the correlation plane."""
    (rows, cols), (height, width) = images.scene.shape, images.reference.shape
    return rows - height + 1, cols - width + 1


def correlate_digitally(images: LevelImages, scoring: Scoring, threads: int = 1) -> Array:
    """Each channel is |Σ_pairs weight·Σ scene[r + y, c + x]·reference*[y, x]| at [r, c].

    It is in double precision, unless single is sure to round to the same whole numbers.
    """
    is_count = scoring.whole_numbers and scoring.scale.unit == 1
    # For slices of 0 and 1 the error stays under this share of √(scene's sum × reference's sum).
    worst = _SINGLE_ROUNDING * sqrt(prod(images.scene.shape) * (scoring.scale.perfect or inf))
    kind = np.float32 if is_count and worst < 0.1 else np.float64
    rows, cols = placements(images)
    # Wrap-around reaches only placements that are not wholly inside the scene.
    size = [fft.next_fast_len(length, real=True) for length in images.scene.shape]

    def spectrum(image: Array) -> Array:
        return np.asarray(
            fft.fft(fft.rfft(image.astype(kind), size[1]), size[0], axis=0, overwrite_x=True)
        )

    def products(pair: SlicePair) -> tuple[Channel, list[Array]]:
        scene = spectrum(pair.scene)
        reference = pair.reference if pair.weight == 1 else pair.weight * pair.reference
        parts = (reference.real, reference.imag) if np.iscomplexobj(reference) else (reference,)
        spectra = [spectrum(part) for part in parts]
        for part in spectra:
            np.multiply(np.conjugate(part, out=part), scene, out=part)
        return pair.channel, spectra

    sums: dict[Channel, dict[int, Array]] = {}
    for channel, spectra in ordered_map(products, scoring.slices, threads):
        totals = sums.setdefault(channel, {})
        for part, product in enumerate(spectra):
            if totals.setdefault(part, product) is not product:
                totals[part] += product

    def magnitude(totals: dict[int, Array]) -> Array:
        wanted = (fft.ifft(total, axis=0, overwrite_x=True)[:rows] for total in totals.values())
        parts = [fft.irfft(each, size[1])[:, :cols] for each in wanted]
        return np.asarray(np.hypot(*parts) if len(parts) == 2 else np.abs(parts[0]))

    plane = combined((channel, magnitude(totals)) for channel, totals in sums.items())
    return np.rint(plane, dtype=float) if scoring.whole_numbers else plane


def definition_error(plane: Array, scoring: Scoring, peak: Shape) -> float:
    """The largest gap between a plane and the method's definition, at the peak and corners.

    Optical and digital planes share their slices; this check does not.
    """
    last_row, last_col = plane.shape[0] - 1, plane.shape[1] - 1
    places = {peak, (0, 0), (last_row, last_col), (last_row // 3, last_col // 2)}
    return max(abs(float(plane[place]) - scoring.definition(*place)) for place in places)
