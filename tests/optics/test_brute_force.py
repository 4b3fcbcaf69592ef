"""Both passes against a model that shares no code with them.

It splits every SLM pixel into sub-pixels, sums their waves directly, and integrates over each
camera pixel by quadrature.
"""

import numpy as np
import pytest
from benches import planted, relative_l2
from scipy import ndimage

from jtc_sim import Experiment

WAVELENGTH, POWER, WAIST, IRIS = 532e-9, 2e-3, 300e-6, 410e-6
PHOTON = 6.62607015e-34 * 299792458 / WAVELENGTH
FIRST = {
    "slm": {
        "pitch": 10e-6,
        "shape": [22, 37],
        "fill_factor": 0.8,
        "contrast": 200,
        "bits": 6,
        "gamma": 1.3,
        "crosstalk": 0.4,
    },
    "lens": {
        "focal_length": 0.05,
        "aperture": 440e-6,
        "defocus": 0.5e-3,
        "aberrations": {6: 0.002, 7: 0.001},
    },
}
SECOND = {
    "slm": {
        "pitch": 7e-6,
        "shape": [50, 64],
        "fill_factor": 0.9,
        "contrast": 500,
        "gamma": 0.9,
        "crosstalk": 0.3,
    },
    "lens": {"focal_length": 0.08, "aperture": 500e-6, "defocus": -1e-3, "aberrations": {5: 0.002}},
}
CAMERA = {
    "pitch": 40e-6,
    "shape": [47, 70],
    "shift": [50e-6, -90e-6],
    "beam_block": 200e-6,
    "exposure": 1e-3,
}


def gauss(width, count):
    nodes, weights = np.polynomial.legendre.leggauss(count)
    return nodes * width / 2, weights / 2


def focal_field(pattern, slm, lens, u_y, u_x):
    drive = (
        np.rint(pattern * (2 ** slm["bits"] - 1)) / (2 ** slm["bits"] - 1)
        if "bits" in slm
        else pattern
    )
    shown = ndimage.gaussian_filter(
        drive ** slm["gamma"], slm["crosstalk"], mode="nearest", radius=4
    )
    leak = slm["contrast"] ** -0.5
    width = slm["pitch"] * slm["fill_factor"] ** 0.5
    nodes, weights = gauss(width, 4)
    centres = [(np.arange(length) - length // 2) * slm["pitch"] for length in pattern.shape]
    # Stops and the beam's profile are taken at pixel centres; phases at every sub-pixel.
    radius = np.hypot(centres[0][:, None], centres[1])
    beam = np.sqrt(2 * POWER / (np.pi * WAIST**2)) * np.exp(-((radius / WAIST) ** 2))
    beam *= radius <= min(IRIS, lens["aperture"]) / 2
    field = np.kron((leak + (1 - leak) * shown) * beam, np.outer(weights, weights) * width**2)
    y, x = ((axis[:, None] + nodes).ravel() for axis in centres)
    rho = np.hypot(y[:, None], x) / (lens["aperture"] / 2)
    theta = np.arctan2(y[:, None], x)
    zernike = {
        5: 6**0.5 * rho**2 * np.sin(2 * theta),
        6: 6**0.5 * rho**2 * np.cos(2 * theta),
        7: 8**0.5 * (3 * rho**3 - 2 * rho) * np.sin(theta),
    }
    waves = sum(size * zernike[index] for index, size in lens["aberrations"].items())
    reach = WAVELENGTH * lens["focal_length"]
    waves = waves - lens["defocus"] * (y[:, None] ** 2 + x**2) / (2 * reach * lens["focal_length"])
    field = field * np.exp(2j * np.pi * waves)
    down, across = (
        np.exp(-2j * np.pi * np.outer(u.ravel(), axis) / reach) for u, axis in ((u_y, y), (u_x, x))
    )
    return np.sum((down @ field) * across, axis=1).reshape(u_y.shape) / (1j * reach)


def mean_irradiance(pattern, arm, pitch, shape, centre, rotation=0.0):
    nodes, weights = gauss(1, 4)
    rows, cols = np.indices(shape) - np.array(shape)[:, None, None] // 2
    total = 0
    for i, j in np.ndindex(4, 4):
        place = (
            centre[1]
            + 1j * centre[0]
            + pitch * (cols + nodes[j] + 1j * (rows + nodes[i])) * np.exp(1j * rotation)
        )
        total += (
            weights[i]
            * weights[j]
            * np.abs(focal_field(pattern, **arm, u_y=place.imag, u_x=place.real)) ** 2
        )
    return total, np.abs(
        centre[1] + 1j * centre[0] + pitch * (cols + 1j * rows) * np.exp(1j * rotation)
    )


def run(rotation, **extra):
    scene, reference = planted(shape=(10, 12), size=(5, 6), place=(2, 4), levels=9)
    bench = {
        "source": {"wavelength": WAVELENGTH, "power": POWER, "waist": WAIST, "iris": IRIS},
        **FIRST,
        "layout": {"separation": [6, 19]},
        "camera": CAMERA | {"rotation": rotation},
        "second_slm": SECOND["slm"],
        "second_lens": SECOND["lens"],
        "spectrum": [lambda spectrum: spectrum, {"kind": "clip", "quantile": 1}],
    }
    result = Experiment(
        scene=scene, reference=reference, method="linear", levels="exact", bench=bench | extra
    ).run()
    pattern = np.zeros((22, 37))  # the 13 × 28 box, centred
    pattern[5:10, 4:10], pattern[8:18, 20:32] = reference / 8, scene / 8
    irradiance, radius = mean_irradiance(pattern, FIRST, 40e-6, (47, 70), CAMERA["shift"], rotation)
    irradiance *= radius > 100e-6
    shown = np.zeros((50, 64))
    shown[2:49] = irradiance[:, 3:67] / irradiance.max()
    return result, irradiance, shown


def score_scale(irradiance):
    """From √(W/m²) in the output plane to digital units, by the bench's scalar gains."""
    peak = 2 * POWER / (np.pi * WAIST**2)
    first = peak * (0.8 * 10e-6**2 * (1 - 200**-0.5) / (WAVELENGTH * 0.05)) ** 2
    second = peak**0.5 * 0.9 * 7e-6**2 * (1 - 500**-0.5) / (WAVELENGTH * 0.08)
    samples = WAVELENGTH * 0.05 / (10e-6 * 40e-6)
    return 64 * irradiance.max() / first / second / samples**2


LAG = 10e-6 * (0.08 / 0.05) * (40e-6 / 7e-6)


@pytest.mark.parametrize("rotation", [0.0, 0.05])
def test_camera_frame_and_output_plane(rotation):
    result, irradiance, shown = run(rotation)
    (step,) = result.steps()
    assert relative_l2(step.frame.values, irradiance * 40e-6**2 * 1e-3 / PHOTON) < 1e-3
    output = result.plane("output_intensity")
    assert np.diff(output.x) == pytest.approx(LAG)
    u_y, u_x = np.meshgrid(output.y, output.x, indexing="ij")
    assert (
        relative_l2(output.values, np.abs(focal_field(shown, **SECOND, u_y=u_y, u_x=u_x)) ** 2)
        < 1e-3
    )
    u_y, u_x = LAG * np.mgrid[3:9, 16:23]
    scores = np.abs(focal_field(shown, **SECOND, u_y=u_y, u_x=u_x)) * score_scale(irradiance)
    assert relative_l2(result.optical, scores) < 1e-3


def test_output_camera_integrates_the_output_plane():
    camera = {"pitch": LAG / 3, "shape": [25, 29], "shift": [LAG / 6, 0]}
    result, irradiance, shown = run(0.0, output_camera=camera)
    frame, _ = mean_irradiance(shown, SECOND, LAG / 3, (25, 29), (5.5 * LAG + LAG / 6, 19 * LAG))
    rows, cols = np.mgrid[-2.5:3, -3:4] * 3 + np.array([12, 14])[:, None, None]
    expected = np.sqrt(ndimage.map_coordinates(frame, [rows, cols])) * score_scale(irradiance)
    assert relative_l2(result.optical, expected) < 1e-3
