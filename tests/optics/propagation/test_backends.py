"""PyTorch in place of numpy."""

import sys

import numpy as np
import pytest
from benches import DMD, relative_l2
from experiments import REFERENCE, SCENE, letters

from jtc_sim import Experiment, InputError, correlate
from jtc_sim.optics.propagation.backend import TorchBackend


@pytest.fixture(params=["torch", "cuda"], ids=["torch-cpu", "torch-cuda"])
def backend(request):
    torch = pytest.importorskip("torch", reason="the gpu extra is not installed")
    if request.param == "cuda" and not torch.cuda.is_available():
        pytest.skip("there is no GPU")
    return request.param


@pytest.mark.parametrize("rotation", [0, 0.01])
def test_the_same_elements_run(backend, rotation):
    slm = {
        "contrast": 500,
        "fill_factor": 0.9,
        "bits": 8,
        "crosstalk": 0.3,
        "response": [0, 1, 3],
        "flatness": 0.02,
    }
    camera = {
        "pitch": "30 um",
        "shape": [200, 300],
        "rotation": rotation,
        "full_well": 1e4,
        "shot_noise": False,
        "prnu": 0.01,
    }
    benches = [
        {},
        {
            "slm": slm,
            "camera": camera,
            "second_slm": {
                "device": "pluto-2",
                "shape": [200, 300],
                "coupled_phase": True,
                "crosstalk": 0.3,
                "bits": None,
            },
            "output_camera": {"pitch": "9 um", "shape": [200, 200]},
            "spectrum": "subtract",
        },
    ]
    for bench, method in zip(
        benches * 2, ["song", "linear", "rotation-tolerant", "song"], strict=True
    ):
        numpy, torch = (
            correlate(
                SCENE,
                REFERENCE,
                method=method,
                bench=bench,
                compute={"backend": b, "precision": "double"},
            )
            for b in ("numpy", backend)
        )
        assert relative_l2(torch.optical, numpy.optical) < 1e-9
        assert (
            relative_l2(torch.arrays["output_intensity"], numpy.arrays["output_intensity"]) < 1e-9
        )


def test_noise_is_seeded_and_as_strong_as_numpys(backend):
    def frame(backend, seed):
        return next(
            letters(**{"compute.backend": backend, "seed": seed}).run().steps()
        ).frame.values

    np.testing.assert_array_equal(frame(backend, 0), frame(backend, 0))
    spreads = [np.std(frame(each, 0) - frame(each, 1)) for each in (backend, "numpy")]
    assert spreads[0] == pytest.approx(spreads[1], rel=0.03)


QUIET = {"bench.camera": {"pitch": "5.86 um", "shape": [400, 560], "gain": 1e-3}}
QUIET |= {"bench.second_slm.bits": None, "bench.second_slm.phase_range": None}


@pytest.mark.parametrize(
    "changes",
    [
        *({"bench.spectrum": name} for name in ("binarise", "power-law", "clip", "robust-clip")),
        {"bench.spectrum": ["fringe-adjust", {"kind": "binarise", "threshold": "local-mean"}]},
        {"bench.spectrum": [{"kind": "centre-block", "diameter": "0.2 mm"}, np.sqrt]},
        {"bench.camera.pitch": "4 um", "bench.source.waist": "2 mm"},
        {"bench.camera.pitch": "4 um", "bench.slm.flatness": 0.1, "bench.camera.shift": [1e-5, 0]},
        {"bench.camera.rotation": "0.2 deg", "bench.source.linewidth": "0.1 nm"},
        {"bench.layout.tile": [70, 90], "bench.accumulate": "on-chip"},
        {"bench.camera.full_well": 1e4, "bench.camera.shot_noise": False}
        | {"bench.camera.exposure": "bracket", "bench.spectrum": "subtract"},
    ],
    ids=lambda changes: str(changes)[:50],
)
def test_a_real_bench_gives_numpys_plane(backend, changes):
    experiment = letters(**QUIET, **{"compute.precision": "double"}).with_values(changes)
    ours, numpys = (
        experiment.with_values({"compute.backend": each}).run() for each in (backend, "numpy")
    )
    assert relative_l2(ours.optical, numpys.optical) < 1e-6


def test_no_whole_frame_leaves_the_device(backend, monkeypatch):
    sizes, host = [], TorchBackend.host
    monkeypatch.setattr(TorchBackend, "host", lambda *a: sizes.append(a[1].numel()) or host(*a))
    bench = DMD | {"spectrum": "power-law", "camera": {"device": "imx174", "shape": [900, 1000]}}
    result = Experiment(bench=bench, compute={"backend": backend}).run()
    assert (result.verdict, max(sizes) < 900 * 1000 / 10) == ("found", True)


def test_an_absent_back_end_is_a_clear_error(monkeypatch):
    monkeypatch.setitem(sys.modules, "array_api_compat.torch", None)
    with pytest.raises(InputError, match=r"pip install \"\.\[gpu\]\""):
        correlate(SCENE, REFERENCE, compute={"backend": "cuda"})
