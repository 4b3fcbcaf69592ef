"""A bench's margin: a figure that follows how much noise it survives, and does not saturate."""

import contextlib
from math import log10, prod
from typing import Any

import numpy as np

from jtc_sim.experiment import Experiment, Result, Workspace
from jtc_sim.experiment.findings import FOUND_WITHIN
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import as_list

_STRESSES = 0.6, 0.3  # shares of the pixels that are substituted
_CLEAR = 15.0  # dB; the margin that digital correlation must keep under the stress
_HARDER, _AMPLE = (0.9, 0.8), 25.0  # likewise, for the bench itself
_MOST = 100.0  # dB, for a plane that is dark but for its peak


def margin(result: Result) -> float:
    """The target's height over the rest of the plane, in dB of that rest's standard deviation.

    It is 0 at the least. The target's height is the highest score within 2 pixels of it.
    """
    assert result.truth is not None
    plane, size = (
        result.digital if result.optical is None else result.optical,
        result.setup.images.reference.shape,
    )
    place = np.subtract((result.truth.row, result.truth.col), result.setup.origin)
    down, across = np.ix_(*(np.abs(np.arange(plane.shape[i]) - place[i]) for i in (0, 1)))
    is_near = np.hypot(down, across) <= FOUND_WITHIN
    rest = plane[((down >= size[0] / 2) | (across >= size[1] / 2)) & ~is_near]
    rest = rest if rest.size > 1 else plane
    ratio = (plane[is_near].max() - rest.mean()) / (rest.std() + 1e-300)
    return min(20 * log10(max(float(ratio), 1.0)), _MOST)


def with_goal(experiment: Experiment, workspace: Workspace) -> Experiment:
    """With the digital peak for its true position, if it has none."""
    config, inputs = experiment.config, experiment.setup(workspace).inputs
    if inputs.is_absent:
        raise experiment.document.error(("target",), "a bench is judged on a target. Put it back.")
    if inputs.position is not None:
        return experiment
    written = zip(as_list(experiment.document.written.get("noise")), config.noise, strict=True)
    unmoved = {"bench": {}, "noise": [keys for keys, step in written if step.kind != "view"]}
    peak = experiment.with_values(unmoved).run(workspace=workspace).agreement.peak
    return experiment.with_values({"true_position": config.scene.in_file((peak.row, peak.col))})


def stressed(
    experiment: Experiment, workspace: Workspace, *, on_its_bench: bool = False
) -> tuple[Experiment, float]:
    """With more of the scene substituted, as far as the method bears; and the share that then is.

    On a clean scene any bench that sharpens the peak looks good, even one that noise soon defeats.
    `on_its_bench` goes further if that bench bears it, so that an output camera's own noise,
    which follows the peak, does not hide the scene's.
    """
    noise = experiment.config.noise
    kept = prod(1 - step.chance for step in noise if step.kind == "substitutive")
    written = experiment.document.written.get("noise") or []
    stresses: list[tuple[float, dict[str, Any], float]] = [
        (s, {}, _AMPLE) for s in _HARDER if on_its_bench
    ]
    for share, changes, least in (*stresses, *((s, {"bench": {}}, _CLEAR) for s in _STRESSES)):
        if share <= 1 - kept:
            continue
        more = {"kind": "substitutive", "probability": round(1 - (1 - share) / kept, 4)}
        steps = [*as_list(written), more]
        with contextlib.suppress(InputError):
            noisy = experiment.with_values({"noise": steps})
            tried = noisy.with_values(changes).run(workspace=workspace)
            if tried.truth and tried.truth.found and margin(tried) >= least:
                return noisy, share
    return experiment, 1 - kept
