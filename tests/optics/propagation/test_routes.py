"""Each fast route to a camera's pixels, against a direct sum at Gauss's points."""

import numpy as np
import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from jtc_sim import FourierLens, Source, SpatialLightModulator, SquareLawDetector
from jtc_sim.optics.elements import zernike
from jtc_sim.optics.propagation.backend import Backend

PITCH, WAVELENGTH, FOCAL_LENGTH = 8e-6, 633e-9, 0.12
ORDER = WAVELENGTH * FOCAL_LENGTH / PITCH


def summed_directly(field, grid, aperture):
    """In W/m², for pixels that are points."""
    nodes, weights = np.polynomial.legendre.leggauss(
        8 + round(80 * grid.pitch[0] / ORDER) if aperture else 1
    )
    (y, x), total = field.grid.axes(), 0
    for down, across in np.ndindex(len(nodes), len(nodes)):
        v, u = np.broadcast_arrays(*grid.positions(tuple(nodes[[down, across]] * aperture / 2)))
        rows, cols = (
            np.exp(-2j * np.pi * a[..., None] * b / PITCH / ORDER) for a, b in ((v, y), (u, x))
        )
        sums = np.sum(rows @ field.values * cols, axis=-1)
        total = total + weights[down] * weights[across] / 4 * np.abs(sums) ** 2
    return total * (PITCH**2 / WAVELENGTH / FOCAL_LENGTH) ** 2


@pytest.mark.parametrize("double", [True, pytest.param(False, marks=pytest.mark.slow)])
@given(
    panel=st.tuples(st.integers(9, 24), st.integers(9, 24)),
    box=st.tuples(st.integers(1, 9), st.integers(1, 9)),
    pixels=st.tuples(st.integers(1, 12), st.integers(1, 40)),
    period=st.sampled_from([5, 14, 23.3, 60]),
    slm=st.sampled_from([{}, {"contrast": 20}, {"contrast": 20, "flatness": 0.2}]),
    source=st.sampled_from([{}, {"waist": [6e-5, 9e-5], "centre": [2e-5, 0]}, {"iris": 1e-4}]),
    lens=st.sampled_from([{}, {"defocus": 0.09, "focal_length": FOCAL_LENGTH}]),
    camera=st.sampled_from(
        [
            {},
            {"fill_factor": 0},
            {"fill_factor": 0.5, "shift": [4e-4, -9e-3]},
            {"rotation": 0.003},
            {"rotation": -0.45, "shift": [1e-3, 0]},
            {"foreshortening": [0.7, 0.6]},
        ]
    ),
)
@example(  # a leak that is a column times a row, complex and off centre, on a turned camera
    panel=(20, 23),
    box=(4, 7),
    pixels=(9, 30),
    period=23.3,
    slm={"contrast": 20},
    source={"waist": [6e-5, 9e-5], "centre": [2e-5, 0]},
    lens={"defocus": 0.09, "focal_length": FOCAL_LENGTH},
    camera={"rotation": -0.45, "shift": [1e-3, 0]},
)
def test_every_route_gives_the_direct_sum(
    double, panel, box, pixels, period, slm, source, lens, camera
):
    patterns = np.random.default_rng(panel).random((2, *box))
    panel, lens = SpatialLightModulator(shape=panel, **slm), FourierLens(**lens)
    camera = SquareLawDetector(pitch=min(ORDER / period, 2e-3), shape=pixels, **camera)
    light = [lens.transform(panel.display(p, Source(**source), Backend(double))) for p in patterns]
    image = camera.integrate(zip(light, (1, 0.3), strict=True))
    first, second = (summed_directly(each.pupil, image.grid, camera.aperture) for each in light)
    brightest = (np.abs(light[0].pupil.values).sum() * PITCH**2 / WAVELENGTH / FOCAL_LENGTH) ** 2
    error = np.abs(image.values - first - 0.3 * second).max() / brightest
    assert error < (1e-10 if double else 3e-6)


def test_a_large_wavefront_is_the_same_polynomial():
    y, x = np.linspace(-0.6, 0.7, 60)[:, None], np.linspace(-0.7, 0.7, 70)[None]
    terms = [(4, 0.3), (7, -1), (37, 0.2), (120, 0.1)]
    whole = zernike.wavefront(terms, *np.broadcast_arrays(y, x))
    assert zernike.wavefront(terms, y, x) == pytest.approx(whole, abs=1e-9)


def test_a_screen_of_many_waves_loses_nothing_in_single_precision():
    slm, lens = SpatialLightModulator(flatness=5), FourierLens(defocus=0.09, aberrations={7: 80})
    single, double = (
        lens.transform(slm.display(np.ones((60, 2000)), backend=Backend(double))).pupil.relative()
        for double in (False, True)
    )
    assert single.dtype == np.complex64
    assert np.abs(single - double).max() < 5e-7
