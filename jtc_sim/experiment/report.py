"""result.json."""

import math
from dataclasses import is_dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import scipy

from jtc_sim.experiment.causes import causes_of
from jtc_sim.experiment.config import FORMAT
from jtc_sim.experiment.sources import Crop
from jtc_sim.optics import Source, SpatialLightModulator
from jtc_sim.optics.arm import Arm
from jtc_sim.optics.bench import OpticalRun
from jtc_sim.optics.elements.source import photon_energy
from jtc_sim.optics.exposure import Dose
from jtc_sim.optics.layout import Layout
from jtc_sim.optics.rigs.simulated import SimulatedRig
from jtc_sim.optics.timing import correlation_time
from jtc_sim.schema.arrays import Array
from jtc_sim.schema.version import VERSION

if TYPE_CHECKING:
    from jtc_sim.experiment.result import Result


def versions() -> dict[str, str]:
    return {"jtc-sim": VERSION, "numpy": np.__version__, "scipy": scipy.__version__}


def json_safe(value: Any) -> Any:
    """Plain Python values, with None for a number that is undefined."""
    if is_dataclass(value):
        return json_safe(vars(value))
    if isinstance(value, dict):
        return {key: json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _light_budget(run: OpticalRun) -> dict[str, float]:
    """Powers in watts, for the first slice pair."""
    arm, backend, dose = run.assembly.first, run.first_pass.backend, run.first_pass.dose
    (pattern,) = next(iter(replace(run.plan, on_chip=False))).patterns
    pupil = arm.lens.transform(arm.slm.display(pattern.amplitudes, arm.source, backend)).pupil
    passed = float(np.sum(np.abs(backend.host(pupil.relative())) ** 2, dtype=float))
    image = backend.host(SimulatedRig(arm, backend).image([pattern]).values)
    power = float(image.sum(dtype=float)) * arm.grid.cell_area / dose.attenuation
    return {
        "source": arm.source.delivered_power / dose.attenuation,
        "through_lens": pupil.beam.irradiance * pupil.beam.pixel_area * passed / dose.attenuation,
        "on_camera": power,
        "photons_per_frame": power * dose.seconds / photon_energy(arm.source.wavelength),
    }


def _mounted(arm: Arm, dose: Dose) -> tuple[Source, SpatialLightModulator]:
    source = arm.source.changed(attenuation=arm.source.given_attenuation * dose.attenuation)
    blaze = arm.slm.blaze(source.wavelength)
    return source, arm.slm.changed(incidence=blaze.incidence) if blaze else arm.slm


def _bench(run: OpticalRun) -> dict[str, Any]:
    """The bench with its devices, `auto` values and defaults written out."""
    bench, first, second = run.assembly.bench, run.assembly.first, run.assembly.second
    parts: dict[str, Any] = {
        "lens": first.lens,
        "second_lens": second.lens,
        "spectrum": bench.filters,
    }
    parts["source"], parts["slm"] = _mounted(first, run.first_pass.dose)
    parts["second_source"], parts["second_slm"] = _mounted(second, run.second_pass.dose)
    if bench.second_slm == "computer":
        del parts["second_slm"]
    parts["camera"] = bench.camera.changed(
        pitch=bench.camera.swapped(first.grid.pitch),
        shape=first.frame_shape,
        exposure=run.first_pass.dose.seconds,
    )
    if bench.output_camera.capacity:
        parts["output_camera"] = bench.output_camera.changed(exposure=run.second_pass.dose.seconds)
    layout = Layout(separation=run.assembly.placement.separation, tile=run.assembly.tiling.shape)
    return bench.changed(**parts, layout=layout, aim=run.assembly.lag.centre).model_dump(
        mode="json"
    )


def _grating(arm: Arm) -> dict[str, float] | None:
    if (blaze := arm.slm.blaze(arm.source.wavelength)) is None:
        return None
    efficiency = blaze.efficiency(arm.slm.fill_factor or 1.0)
    return {key: getattr(blaze, key) for key in ("incidence", "order", "exit_angle")} | {
        "efficiency": efficiency
    }


def _optics(run: OpticalRun, peak: Array) -> dict[str, Any]:
    """`peak` is its index in the plane."""
    assembly, first, output = run.assembly, run.first_pass, run.second_pass.dose
    gratings = _grating(assembly.first), _grating(assembly.second)
    has_output = not assembly.bench.output_camera.is_left_out
    tiling = assembly.tiling
    corner = tiling.corner(run.peak_tile)
    return {
        "ideal": assembly.bench.is_ideal,
        "slices": run.plan.survey.count,
        "patterns": run.plan.pattern_count,
        "tiles": len(tiling),
        "peak_tile": dict(zip(Crop.model_fields, (*corner, *tiling.shape), strict=True)),
        "exposure": first.dose.seconds,
        "bracket": first.dose.times if assembly.bench.counts else None,
        "output_exposure": output.seconds if has_output else None,
        "neutral_density": [assembly.first.density(first.dose), assembly.second.density(output)],
        "saturated_fraction": first.saturated,
        "empty_fraction": first.empty,
        "overexposure": first.overexposure,
        "blaze_efficiency": gratings[0]["efficiency"] if gratings[0] else None,
        "dmd": gratings,
        "light": _light_budget(run),
        "correlation_time": correlation_time(run.plan, first.dose, run.second_pass.doses),
        "peak_position": assembly.position(peak - corner + assembly.placement.offset),
        "lag": assembly.lag.pitch,
        "aim": assembly.lag.centre,
        "precision": "double" if first.backend.double else "single",
    }


def make_report(result: "Result") -> dict[str, Any]:
    setup, images = result.setup, result.setup.images
    report: dict[str, Any] = {"format": FORMAT, "method": setup.config.method.name}
    report |= {
        "digital" if key == "agreement" else key: getattr(result, key) for key in result.findings()
    }
    report["causes"] = causes_of(result)
    report["origin"] = setup.origin
    if (scene := setup.config.scene).crop or scene.bin > 1:
        report["peak_in_file"] = scene.in_file((result.peak.row, result.peak.col))
    report["levels"] = {
        "of": "direction" if images.are_directions else "grey",
        "count": images.count or "exact",
        "range": images.scene_range,
        "reference_range": images.reference_range,
    }
    if result.optical is not None:
        run, peak = result.run, result.peak
        if result.scoring.details:
            report[setup.config.method.name] = result.scoring.details
        report["optics"] = _optics(run, np.subtract((peak.row, peak.col), setup.origin))
        report["rules"] = run.rules
        report["bench"] = _bench(run)
    report |= {"inputs": result.document.files.hashes(), "versions": versions()}
    return dict(json_safe(report))
