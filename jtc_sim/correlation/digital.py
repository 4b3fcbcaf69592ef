"""Digital correlation, with none of the optics' code."""

from collections.abc import Iterable
from itertools import islice
from math import log, prod, sqrt

import numpy as np
from scipy import fft

from jtc_sim.correlation.levels import LevelImages
from jtc_sim.correlation.scoring import Scoring
from jtc_sim.schema.arrays import Array, Channel, Shape, SlicePair
from jtc_sim.schema.channels import combined
from jtc_sim.schema.threads import ordered_map

_ROUNDING = 2e-15  # of √(Σ scene²·Σ reference²)
_SLACK = 0.25  # of a count


def placements(images: LevelImages) -> Shape:
    """The shape of the correlation plane."""
    (rows, cols), (height, width) = images.scene.shape, images.reference.shape
    return rows - height + 1, cols - width + 1


def _in_digits(slices: list[Array], base: float) -> Array:
    """Σ baseʲ·slices[j]."""
    total = slices[-1].astype(float)
    for digit in slices[-2::-1]:
        total *= base
        total += digit
    return total


def _counted(images: LevelImages, pairs: Iterable[SlicePair], most: float, threads: int) -> Array:
    """The matches of pairs of 0 and 1, which number `most` at most. Several share a transform.

    This is Kronecker's substitution. The correlation of Σ B⁻ʲ·scene[j] with Σ Bʲ·reference[j] has
    the matches as its units digit in base B, and unlike slices meet only in the other digits.
    Those after the point stay under ½. It takes as many slices as rounding leaves room for.
    """
    base, waiting = 2 * most + 2, iter(pairs)
    room = _SLACK / (_ROUNDING * sqrt(prod(images.scene.shape) * base / 2))
    digits = 1 + max(int(log(room, base)), 0)
    bundles = (
        SlicePair(
            _in_digits([pair.scene for pair in bundle], 1 / base),
            _in_digits([pair.reference for pair in bundle], base),
        )
        for bundle in iter(lambda: list(islice(waiting, digits)), [])
    )
    plane = _correlated(images, bundles, threads)
    plane += _SLACK
    higher = np.floor(plane, out=plane) / base
    plane -= np.multiply(np.floor(higher, out=higher), base, out=higher)
    return plane


def correlate_digitally(images: LevelImages, scoring: Scoring, threads: int = 1) -> Array:
    """Each channel is |Σ_pairs weight·Σ scene[r + y, c + x]·reference*[y, x]| at [r, c]."""
    if scoring.most_matches:
        return _counted(images, scoring.slices, scoring.most_matches, threads)
    plane = _correlated(images, scoring.slices, threads)
    return np.rint(plane) if scoring.whole_numbers else plane


def _correlated(images: LevelImages, pairs: Iterable[SlicePair], threads: int) -> Array:
    rows, cols = placements(images)
    # Wrap-around reaches only placements that are not wholly inside the scene.
    size = [fft.next_fast_len(length, real=True) for length in images.scene.shape]

    def spectrum(image: Array) -> Array:
        halfway = fft.rfft(np.asarray(image, float), size[1])
        return np.asarray(fft.fft(halfway, size[0], axis=0, overwrite_x=True))

    def products(pair: SlicePair) -> tuple[Channel, list[Array]]:
        scene = spectrum(pair.scene)
        reference = pair.reference if pair.weight == 1 else pair.weight * pair.reference
        parts = (reference.real, reference.imag) if np.iscomplexobj(reference) else (reference,)
        spectra = [spectrum(part) for part in parts]
        for part in spectra:
            np.multiply(np.conjugate(part, out=part), scene, out=part)
        return pair.channel, spectra

    sums: dict[Channel, dict[int, Array]] = {}
    for channel, spectra in ordered_map(products, pairs, threads):
        totals = sums.setdefault(channel, {})
        for part, product in enumerate(spectra):
            if totals.setdefault(part, product) is not product:
                totals[part] += product

    def magnitude(totals: dict[int, Array]) -> Array:
        wanted = (fft.ifft(total, axis=0, overwrite_x=True)[:rows] for total in totals.values())
        parts = [fft.irfft(each, size[1])[:, :cols] for each in wanted]
        return np.asarray(np.hypot(*parts) if len(parts) == 2 else np.abs(parts[0]))

    return combined((channel, magnitude(totals)) for channel, totals in sums.items())


def definition_error(plane: Array, scoring: Scoring, peak: Shape) -> float:
    """The largest gap between a plane and the method's definition, at the peak and corners.

    Optical and digital planes share their slices; this check does not.
    """
    last_row, last_col = plane.shape[0] - 1, plane.shape[1] - 1
    places = {peak, (0, 0), (last_row, last_col), (last_row // 3, last_col // 2)}
    return max(abs(float(plane[place]) - scoring.definition(*place)) for place in places)
