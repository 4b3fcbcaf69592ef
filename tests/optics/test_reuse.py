"""Light that is reused changes no bit of a result."""

import numpy as np
import pytest
from experiments import letters

from jtc_sim import Workspace, sweep
from jtc_sim.optics.reuse import Reuse
from jtc_sim.optics.rigs.simulated import SimulatedRig

NOISE = {"noise": {"kind": "substitutive", "probability": 0.2}}


@pytest.fixture
def work(monkeypatch):
    """How often the first pass's light and frames have been worked out."""
    counts = {"image": 0, "_frame": 0}
    originals = {name: getattr(SimulatedRig, name) for name in counts}
    for name in counts:

        def counted(rig, *arguments, name=name):
            counts[name] += rig.name == "camera"
            return originals[name](rig, *arguments)

        monkeypatch.setattr(SimulatedRig, name, counted)
    return counts


@pytest.mark.parametrize(
    ("changes", "repeats"),
    [
        ({"bench.second_slm.bits": 4}, ()),
        ({"bench.spectrum": "power-law"}, ()),
        ({"bench.camera.bits": 6}, ("_frame",)),
        ({"bench.camera.exposure": "1 ms"}, ("_frame",)),
        ({"bench.camera.specimen": 1}, ("_frame",)),
        ({"trial": 1}, ("image", "_frame")),
        ({"method": "likelihood"}, ("image", "_frame")),
        ({"bench.source.power": "2 mW"}, ("image", "_frame")),
        ({"bench.slm.contrast": 50}, ("image", "_frame")),
        ({"bench.lens.defocus": "1 mm"}, ("image", "_frame")),
        ({"bench.camera.shift": [0, "9 um"]}, ("image", "_frame")),
        ({"bench.camera.fill_factor": 0.5}, ("image", "_frame")),
        ({"bench.camera.beam_block": "0.1 mm"}, ("image", "_frame")),
        ({"bench.accumulate": "on-chip"}, ("image", "_frame")),
        ({"bench.spectrum": "subtract"}, ("image", "_frame")),
        ({"compute.precision": "double"}, ("image", "_frame")),
    ],
    ids=str,
)
def test_only_what_a_change_reaches_is_worked_out_again(work, changes, repeats):
    def light(experiment, workspace):
        setup = experiment.setup(workspace)
        return setup.simulate(setup.scoring()).plane

    workspace, changed = Workspace(reuse=Reuse()), letters(**NOISE | changes)
    first = light(letters(**NOISE), workspace)
    work.update(image=0, _frame=0)
    reused = light(changed, workspace)
    assert tuple(name for name, count in work.items() if count) == repeats
    assert np.array_equal(reused, light(changed, Workspace()))
    assert np.array_equal(first, light(letters(**NOISE), workspace))


@pytest.mark.parametrize("workers", [1, pytest.param(3, marks=pytest.mark.slow)])
def test_a_sweeps_rows_are_those_of_runs_on_their_own(work, workers):
    over = {"bench.camera.bits": [6, 12], "bench.second_slm.bits": [3, 8]}
    swept = sweep(letters(**NOISE, sweep={"trials": 2, "over": over}), workers=workers)
    shared = dict(work)
    alone = [swept.rerun(row).peak.value for row in range(8)]
    assert swept.trials["peak_value"].tolist() == pytest.approx(alone, rel=1e-14)
    assert workers > 1 or 0 < shared["image"] <= (work["image"] - shared["image"]) / 3
