"""A camera's device file, from an EMVA 1288 data set."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from jtc_sim.experiment.document import map_leaves
from jtc_sim.optics import Grid, SquareLawDetector
from jtc_sim.optics.elements.read_out import Image
from jtc_sim.optics.propagation.backend import DOUBLE
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import dotted, first_problem
from jtc_sim.schema.streams import Streams
from jtc_sim.schema.threads import Progress
from jtc_sim.storage.files import readable
from jtc_sim.storage.outputs import write_files
from jtc_sim.storage.yaml_text import dump_yaml
from jtc_sim.studies.building.characterise.dataset import DataSet, Statistics
from jtc_sim.studies.building.characterise.transfer import Transfer, slope

if TYPE_CHECKING:
    from jtc_sim.plots.style import Sheet

_SIMULATED = 200, 200  # pixels of the flat fields
_MOST_NONLINEARITY = 0.1
_HEADING = (
    "# Measured from an EMVA 1288 data set. Charges are in electrons, and gain in electrons per\n"
    "# digital number. The efficiency holds at the wavelength of that data set's light.\n"
)


def flat_frames(
    camera: SquareLawDetector, shape: tuple[int, int], photons: float, seconds: float, count: int
) -> Array:
    """Simulated, with that many photons on each pixel."""
    grid, seconds = Grid(shape, (1e-6, 1e-6)), seconds or 1e-9
    irradiance = photons * camera.efficiency(5e-7) / camera.electron_rate(grid, 5e-7) / seconds
    image = Image(np.full(shape, irradiance), 1.0, grid, 5e-7, DOUBLE)
    rng = Streams().rng("flat field", round(photons))
    return np.array([camera.detect(image, rng, seconds=seconds) for _ in range(count)])


def _simulated(camera: SquareLawDetector, transfer: Transfer) -> tuple[Array, Array]:
    """The mean and the variance at each exposure of the data set."""
    curve = transfer.curve
    pairs = (
        flat_frames(camera, _SIMULATED, photons, seconds, 2)
        for photons, seconds in zip(curve.photons, curve.seconds, strict=True)
    )
    mean, variance = np.array([(p.mean(), np.var(p[0] - p[1]) / 2) for p in pairs]).T
    return mean, variance


def _rounded(keys: dict[str, Any]) -> dict[str, Any]:
    return dict(map_leaves(keys, lambda value, _: float(f"{value:.5g}")))


def _bent(values: dict[str, Any], transfer: Transfer) -> dict[str, Any]:
    """The model's bend adds to the slope, so less efficiency gives the slope that was measured."""
    curve, camera = transfer.curve, SquareLawDetector(**values)
    signal = _simulated(camera, transfer)[0] - curve.dark_mean
    excess = slope(curve.signal[curve.fitted], signal[curve.fitted])
    efficiency = min(values["quantum_efficiency"] / excess, 1)
    return values | _rounded({"quantum_efficiency": efficiency})


def _misses(camera: SquareLawDetector, transfer: Transfer) -> tuple[float, float]:
    curve, (mean, variance) = transfer.curve, _simulated(camera, transfer)
    ratios = (
        (mean - camera.black_level) / curve.signal,
        np.sqrt(variance / (curve.variance + 1e-300)),
    )
    in_mean, in_noise = (float(np.abs(each[curve.between(0.05, 1)] - 1).max()) for each in ratios)
    return in_mean, in_noise


@dataclass(frozen=True)
class Characterisation:
    """`values` are the device file's keys, and `camera` is that device."""

    name: str
    values: dict[str, Any]
    transfer: Transfer

    @cached_property
    def camera(self) -> SquareLawDetector:
        return SquareLawDetector(**self.values)

    @cached_property
    def misses(self) -> tuple[float, float]:
        """The simulated camera's largest relative errors in mean and in noise, from 5% to
        saturation."""
        return _misses(self.camera, self.transfer)

    @property
    def warnings(self) -> list[str]:
        lacks = "The data set gives no pixel pitch. Add `pitch:` to the device file."
        poor = "The model does not describe this camera to 5%. Look at the plot before you use it."
        return (
            self.transfer.warnings
            + [lacks] * (not self.camera.pitch)
            + [poor] * (max(self.misses) > 0.05)
        )

    def summary(self) -> str:
        camera = self.camera
        lines = [
            f"Gain {camera.electrons_per_dn:.4g} e⁻/DN (EMVA's K is its inverse), efficiency "
            f"{camera.quantum_efficiency:.1%}, read noise {camera.read_noise:.3g} e⁻, black level "
            f"{camera.black_level:.4g} DN, saturation at {camera.capacity:,.0f} e⁻.",
            f"Fixed patterns of pixels, rows and columns: PRNU {camera.prnu:.2%}, "
            f"{camera.row_prnu:.2%}, {camera.column_prnu:.2%}; DSNU {camera.dsnu:.2g}, "
            f"{camera.row_dsnu:.2g}, {camera.column_dsnu:.2g} e⁻.",
            f"Linearity error {self.transfer.keys['nonlinearity']:.2%}"
            + (
                "."
                if camera.nonlinearity
                else ", left out since the model's bend does not follow it."
            ),
            f"From 5% to saturation the simulated mean is within {self.misses[0]:.1%} of the "
            f"measured one, and the noise within {self.misses[1]:.1%}.",
        ]
        return "\n".join(lines + [f"Warning: {warning}" for warning in self.warnings])

    def plot(self) -> "Sheet":
        """The photon-transfer curve, the response and the row means, measured and simulated."""
        from jtc_sim.plots.photon_transfer import photon_transfer

        curve, bright = self.transfer.curve, self.transfer.bright
        series, shape = bright.series, (len(bright.image), min(bright.image.shape[1], 400))
        frames = flat_frames(
            self.camera, shape, series.photons or 0, series.seconds, min(len(series.files), 16)
        )
        return photon_transfer(
            self.name,
            curve.photons,
            (curve.mean, curve.variance, bright.image.mean(axis=1)),
            (*_simulated(self.camera, self.transfer), frames.mean(axis=(0, 2))),
            curve.between(0.05, 1),
            self.camera.black_level,
        )

    def save(self, path: str | Path, *, force: bool = False) -> None:
        """The device file, and beside it NAME-transfer.png."""
        path = Path(path)
        if path.suffix.lower() not in (".yaml", ".yml"):
            raise InputError(f"{path}: a config knows a device file by its name. End it in .yaml.")
        text = _HEADING + "".join(f"# {warning}\n" for warning in self.warnings)
        text += dump_yaml({"name": self.name} | self.values)
        contents = {path.name: text.encode(), f"{path.stem}-transfer.png": self.plot().png()}
        write_files(path.parent, contents, "characterise", force=force)


def characterise(
    descriptor: str | Path,
    out: str | Path | None = None,
    *,
    pitch: float | str | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> Characterisation:
    """Measure a camera's gain, efficiency, noise and fixed patterns by EMVA 1288.

    Parameters
    ----------
    descriptor
        The data set's text file, which lists its exposures, photons and frames.
    out
        The device file to write, with its plot. Left out, nothing is written until `save`.
    pitch
        Of the pixels, which a descriptor does not give.
    force
        Whether to replace an earlier device file there.
    progress
        Told the series done and their total.

    Examples
    --------
    >>> characterise("EMVA1288_Data.txt", "ccd.yaml", pitch="7.4 um").camera  # doctest: +SKIP
    """
    data = DataSet.read(Path(descriptor))

    def statistics() -> Iterator[Statistics]:
        for done, each in enumerate(data.statistics(), 1):
            yield each
            if progress:
                progress(done, len(data.series))

    transfer = Transfer.of(data, statistics())
    values: dict[str, Any] = {"shape": list(data.shape), **({"pitch": pitch} if pitch else {})}
    values |= {"bits": data.bits} | _rounded(transfer.keys)
    name = readable(data.path.absolute().parent.name)
    try:
        options = [{key: value for key, value in values.items() if key != "nonlinearity"}]
        options += [_bent(values, transfer)] if values["nonlinearity"] <= _MOST_NONLINEARITY else []
        found = (Characterisation(name, option, transfer) for option in options)
        best = min(found, key=lambda each: each.misses[0])
    except ValidationError as error:
        path, message = first_problem(error, values)
        raise InputError(
            message, key=dotted(path), place=str(descriptor) * (path != ("pitch",))
        ) from None
    if out is not None:
        best.save(out, force=force)
    return best
