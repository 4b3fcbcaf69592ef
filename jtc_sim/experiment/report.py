"""result.json."""

import math
from dataclasses import asdict
from typing import Any

import numpy as np
import scipy

from jtc_sim.experiment.causes import causes_of
from jtc_sim.experiment.config import FORMAT
from jtc_sim.experiment.outcome import Outcome
from jtc_sim.optics.plan import Showing
from jtc_sim.optics.simulation import OpticalRun
from jtc_sim.optics.timing import correlation_time
from jtc_sim.schema.version import VERSION


def versions() -> dict[str, str]:
    return {"jtc-sim": VERSION, "numpy": np.__version__, "scipy": scipy.__version__}


def json_safe(value: Any) -> Any:
    """Plain Python values, with None for a number that is undefined."""
    if isinstance(value, dict):
        return {key: json_safe(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [json_safe(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _light_budget(run: OpticalRun) -> dict[str, float]:
    """Powers in watts, for the first slice pair."""
    bench, pair = run.bench, next(iter(run.plan.pairs))
    showing = Showing(pair.scene, pair.reference, 1.0, "")
    passed = float(np.sum(np.abs(bench.backend.host(bench.field(showing))) ** 2, dtype=float))
    irradiance = float(bench.backend.host(bench.irradiance([showing])).sum(dtype=float))
    return {
        "source": bench.correlator.source.delivered_power,
        "through_lens": bench.arm.pixel_power * passed,
        "on_camera": irradiance * math.prod(bench.geometry.camera.pitch),
        "photons_per_frame": irradiance * bench.sensor.photon_rate * run.first_pass.seconds,
    }


def _bench(run: OpticalRun) -> dict[str, Any]:
    """The bench with its devices, `auto` values and defaults written out."""
    correlator, geometry = run.bench.correlator, run.bench.geometry
    bench = correlator.model_dump(mode="json")
    bench["slm"] |= {"pitch": geometry.panel.pitch, "shape": geometry.panel.shape}
    bench["layout"] = {"separation": geometry.placement.separation}
    bench["camera"] |= {
        "pitch": geometry.camera.pitch,
        "shape": geometry.camera.shape,
        "exposure": run.first_pass.seconds,
    }
    bench["spectrum"] = [step.model_dump(mode="json") for step in correlator.filters]
    second = {"pitch": geometry.second_panel.pitch, "shape": geometry.second_panel.shape}
    bench["second_slm"] = correlator.output_slm.model_dump(mode="json") | second
    bench["second_lens"] = correlator.output_lens.model_dump(mode="json")
    return bench


def make_report(outcome: Outcome, hashes: dict[str, str]) -> dict[str, Any]:
    setup, run, images = outcome.setup, outcome.run, outcome.setup.images
    report = {"format": FORMAT, "method": setup.config.method.name} | asdict(outcome.findings)
    report["causes"] = [asdict(cause) for cause in causes_of(outcome)]
    report["origin"] = setup.origin
    report["levels"] = {
        "of": "direction" if images.are_directions else "grey",
        "count": images.count or "exact",
        "range": images.scene_range,
        "reference_range": images.reference_range,
    }
    if outcome.scoring is not None and outcome.scoring.details:
        report[setup.config.method.name] = outcome.scoring.details
    if run is not None:
        geometry, peak = run.bench.geometry, outcome.findings.peak
        lag = np.add(geometry.placement.offset, (peak.row, peak.col)) - setup.origin
        report["optics"] = {
            "ideal": setup.config.bench.is_ideal,
            "slices": run.plan.survey.count,
            "patterns": run.plan.pattern_count,
            "exposure": run.first_pass.seconds,
            "saturated_fraction": run.first_pass.saturated,
            "empty_fraction": run.first_pass.empty,
            "light": _light_budget(run),
            "correlation_time": correlation_time(run.plan, run.first_pass.seconds),
            "peak_position": run.position(lag).tolist(),
            "lag": geometry.lag,
            "precision": "double" if run.bench.backend.double else "single",
        }
        report["rules"] = [asdict(rule) for rule in outcome.rules]
        report["bench"] = _bench(run)
    return dict(json_safe(report | {"inputs": hashes, "versions": versions()}))
