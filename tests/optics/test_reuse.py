"""Light that is reused changes no bit of a result."""

import weakref
from collections import Counter

import numpy as np
import pytest
from experiments import letters

from jtc_sim import Workspace, sweep
from jtc_sim.correlation.levels import Levels
from jtc_sim.experiment import assessment
from jtc_sim.optics.elements.read_out import Charging
from jtc_sim.optics.propagation.backend import Backend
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


READ_OUTS = [
    {"bits": 6},
    {"bits": 8},
    {"bits": 8, "black_level": 5},
    {"bits": None},
    {"exposure": "30 us"},
    {"exposure": "3 ms", "bits": 10},
    {"exposure": "bracket"},
    {"exposure": "bracket", "gain": 9},
    {"read_noise": 0.3},
    {"read_noise": 0.5},
    {"read_noise": 1},
    {"read_noise": 2},
    {"read_noise": 2, "bits": 7},
    {"read_noise": 0},
    {"row_noise": 2},
    {"nonlinearity": 0.02},
    {"nonlinearity": 0.02, "gain": 1},
    {"prnu": 0.02},
    {"prnu": 0.02, "specimen": 2},
    {"dsnu": 9},
    {"dark_current": 1e5},
    {"full_well": 900},
    {"shot_noise": False},
]


@pytest.mark.parametrize("seed", [0, 1])
def test_read_outs_in_any_order_are_those_of_runs_on_their_own(seed):
    def scores(keys, trial, workspace):
        changes = {f"bench.camera.{key}": value for key, value in keys.items()}
        setup = letters(**NOISE | changes, trial=trial).setup(workspace)
        return setup.simulate(setup.scoring()).plane

    order = list(READ_OUTS)
    if seed:
        np.random.default_rng(seed).shuffle(order)
    workspace = Workspace(reuse=Reuse())
    for number, keys in enumerate(order):
        trial = seed * number // 12
        assert np.array_equal(scores(keys, trial, workspace), scores(keys, trial, None)), keys


def test_a_sweep_draws_its_noise_and_checks_digitally_about_once_a_trial(monkeypatch):
    calls = Counter()

    def count(owner, name, weight=lambda *arguments: 1):
        original = getattr(owner, name)

        def counted(*arguments):
            calls[name] += weight(*arguments)
            return original(*arguments)

        monkeypatch.setattr(owner, name, counted)

    count(Backend, "normal", lambda backend, like, rng: like.ndim == 2)
    count(Charging, "_in_one_draw")
    count(assessment, "correlate_digitally")
    count(Levels, "apply")
    letters(**NOISE).run()
    alone = calls.copy()
    calls.clear()
    over = {"bench.camera.bits": [6, 8, 12], "bench.camera.saturated_fraction": [0.01, 0.02]}
    sweep(letters(**NOISE, sweep={"trials": 3, "over": over}), workers=1)
    # The first trial takes one more of each, before they are seen to repeat.
    assert calls["normal"] == (3 + 1) * alone["normal"]
    assert calls["_in_one_draw"] == (3 * 2 + 1) * alone["_in_one_draw"]
    assert calls["correlate_digitally"] == calls["apply"] == 3


@pytest.mark.parametrize(("noise", "made"), [(NOISE["noise"], 3), ({"kind": "view", "blur": 1}, 1)])
def test_a_sweep_holds_one_scenes_light_for_as_long_as_that_scene_lasts(monkeypatch, noise, made):
    images, image, held = [], SimulatedRig.image, []

    def noted(rig, *arguments):
        if (light := image(rig, *arguments)) and rig.name == "camera":
            images.append(weakref.ref(light))
            held.append(sum(each() is not None for each in images))
        return light

    monkeypatch.setattr(SimulatedRig, "image", noted)
    letters(noise=noise).run()
    each, images[:] = len(images), []
    study = {"trials": 3, "over": {"bench.camera.bits": [8, 12]}}
    sweep(letters(noise=noise, sweep=study), workers=1)
    assert (len(images), max(held)) == (made * each, each)


@pytest.mark.parametrize(
    "changes",
    [
        {"levels": 3},
        {"method": "linear"},
        {"search.overlap": 0.5},
        {"trial": 1},
        {"scene.bin": 2},
        {"target": "absent"},
    ],
    ids=str,
)
def test_other_levels_or_images_are_not_taken_from_the_last_run(changes):
    workspace, changed = Workspace(reuse=Reuse()), letters(**NOISE | changes)
    letters(**NOISE).setup(workspace)
    reused, alone = changed.setup(workspace), changed.setup()
    assert np.array_equal(reused.images.scene.values, alone.images.scene.values)
    assert (reused.origin, reused.position) == (alone.origin, alone.position)


def test_a_result_can_be_changed_without_changing_the_next():
    workspace = Workspace(reuse=Reuse())
    first = letters(**NOISE).run(workspace=workspace)
    expected = first.digital.copy()
    first.digital[...] = 0
    assert np.array_equal(letters(**NOISE).run(workspace=workspace).digital, expected)
