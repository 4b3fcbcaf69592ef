"""The optical pass against peers, each through its own API, with outputs checked to agree."""

import math
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
import scipy.fft
from timing import in_new_process, interleaved, show

from jtc_sim import Experiment, Workspace, correlate
from jtc_sim.experiment.examples import example, examples
from jtc_sim.optics.propagation.backend import Backend
from jtc_sim.optics.rigs.simulated import SimulatedRig
from jtc_sim.schema.cache import CACHE
from jtc_sim.studies.trials import run_trial


def images(size, reference):
    scene = np.random.default_rng(0).integers(8, size=(size, size)).astype(np.uint8)
    return scene, scene[40 : 40 + reference, 60 : 60 + reference].copy()


def afresh(function):
    """With nothing prepared from an earlier call."""
    return lambda: CACHE.clear() or function()


def optical_pass(scene, reference, **keys):
    """From slices to scores, preparing the bench afresh each time."""
    setup = Experiment(scene=scene, reference=reference, **keys).setup()
    return afresh(partial(setup.simulate, setup.scoring()))


def ideal():
    """512² scene, 128² reference, 8 levels."""
    import LightPipes
    from prysm.propagation import Wavefront

    scene, reference = images(512, 128)

    def planes(shape, dtype=float):
        for level in range(8):
            plane = np.zeros(shape, dtype)
            plane[:128, :128], plane[:512, 512:1024] = reference == level, scene == level
            yield plane

    def window(centred):
        row, col = np.array(centred.shape) // 2
        return np.abs(np.roll(centred, (-row, -col), (0, 1))[:385, 512:897])

    def prysm(shape):
        def focus(plane):
            return Wavefront(plane, 0.633, 0.008).focus(120, Q=1)

        spectrum = sum(focus(plane).intensity.data for plane in planes(shape))
        return window(focus(spectrum).data) * math.sqrt(shape[0] * shape[1])

    def light_pipes():
        def transform(plane):
            field = LightPipes.Begin(1920 * 8e-6, 633e-9, 1920)
            field.field = plane.astype(complex)
            return LightPipes.PipFFT(field, 1)

        spectrum = sum(LightPipes.Intensity(transform(plane)) for plane in planes((1920, 1920)))
        return window(transform(spectrum).field) / 1920**2

    def plain_numpy():
        spectrum = sum(np.abs(np.fft.fft2(plane)) ** 2 for plane in planes((512, 1920)))
        return np.abs(np.fft.fft2(spectrum))[:385, 512:897] / spectrum.size

    ours = optical_pass(scene, reference)
    peers = {
        "numpy.fft.fft2, 512 × 1920": plain_numpy,
        "prysm, 640 × 2048": lambda: prysm((640, 2048)),
        "prysm, 512 × 1920": lambda: prysm((512, 1920)),
        "LightPipes, 1920 × 1920": light_pipes,
    }
    for name, peer in peers.items():
        assert np.abs(peer() - ours().plane).max() < 0.2, name
    bare = next(planes((512, 1920), np.float32))
    contenders = {
        "jtc-sim, optical pass": ours,
        "jtc-sim, optical pass, one thread": optical_pass(scene, reference, compute={"threads": 1}),
        "jtc-sim, whole correlate call": afresh(lambda: correlate(scene, reference)),
        "jtc-sim, the same on a prepared bench": lambda: correlate(scene, reference),
        "nine bare float32 rfft2, 512 × 1920": lambda: [scipy.fft.rfft2(bare) for _ in range(9)],
    }
    show(interleaved(contenders | peers, 15), "jtc-sim, optical pass")


def camera():
    """One noisy 1920 × 1200 frame with pixel integration, 256² scene."""
    import hcipy

    scene, reference = (image == 0 for image in images(256, 64))
    keys = {
        "scene": scene,
        "reference": reference,
        "method": "linear",
        "bench": {"camera": {"device": "imx174", "exposure": "1 ms", "quantum_efficiency": 0.7}},
    }
    plan = Experiment(**keys).check().plan
    (shown,), rig = next(iter(plan)).patterns, SimulatedRig(plan.assembly.first, Backend(False))

    def ours():
        return rig.arm.camera.detect(rig.image([shown]))

    pattern = shown.amplitudes.astype(float)
    pupil = hcipy.make_uniform_grid(pattern.shape[::-1], 8e-6 * np.array(pattern.shape[::-1]))
    pixels = hcipy.CartesianGrid(
        hcipy.RegularCoords([5.86e-6] * 2, [1920, 1200], [-960 * 5.86e-6, -600 * 5.86e-6])
    )
    detector = hcipy.NoisyDetector(pixels, dark_current_rate=4, read_noise=6.8, subsampling=2)
    propagator = hcipy.FraunhoferPropagator(pupil, detector.input_grid, 0.12)
    electrons = 0.7 * 3.187e15 / (pattern.size * 64e-12)  # per second and square metre
    wave = hcipy.Wavefront(hcipy.Field(np.sqrt(electrons) * pattern.ravel(), pupil), 633e-9)

    def theirs():
        detector.integrate(propagator(wave), 1e-3)
        return np.clip(np.rint(np.asarray(detector.read_out()) * 4095 / 32000), 0, 4095).reshape(
            1200, 1920
        )

    difference = np.linalg.norm(ours() - theirs()) / np.linalg.norm(ours())
    print(f"  frames differ by {difference:.1%} (noise, and hcipy's two samples a pixel)")
    assert difference < 0.06
    contenders = {
        "jtc-sim, one frame": ours,
        "jtc-sim, whole correlate call": afresh(lambda: correlate(**keys)),
        "hcipy, 2× subsampling": theirs,
    }
    show(interleaved(contenders, 7), "jtc-sim, one frame")


def first_run(path):
    """Seconds for the first run in a new process, with imports and the schema's set-up left out."""
    code = (
        "import time, sys, scipy.ndimage, matplotlib.cbook; from jtc_sim import Experiment; "
        "load = lambda: Experiment.from_yaml(sys.argv[1]).with_values({'compute.threads': 1}); "
        "load(); "
        "start = time.perf_counter(); load().run(); print(time.perf_counter() - start)"
    )
    return float(subprocess.check_output([sys.executable, "-c", code, path]))


def reuse():
    """A sweep trial, on one thread, against a cold run of the same experiment."""
    for name in ("demo", "song", "thermal", "dmd-bench"):

        def load(name=name):
            return Experiment.from_yaml(examples()[name]).with_values({"compute.threads": 1})

        experiment, workspace = load(), Workspace()
        trial = partial(run_trial, experiment.document, experiment.config, workspace)
        contenders = {
            f"{name}: from_yaml().run(), repeated": afresh(lambda load=load: load().run()),
            f"{name}: sweep trial": trial,  # which finds prepared what that run left
        }
        times = interleaved(contenders, 5 if name == "dmd-bench" else 25)
        times[f"{name}: the first such run of a process"] = np.median(
            [first_run(examples()[name]) for _ in range(3)]
        )
        show(times, f"{name}: sweep trial")


def commands():
    """Whole commands, each in a new process."""
    with tempfile.TemporaryDirectory() as folder:

        def command(*arguments):
            return lambda: subprocess.run(
                [sys.executable, "-m", "jtc_sim", *arguments],
                cwd=folder,
                check=True,
                capture_output=True,
            )

        command("init", "dmd-bench", "--out", "dmd.yaml")()
        contenders = {
            "jtc-sim --help": command("--help"),
            "jtc-sim run": command("run"),
            "DMD bench, Experiment.run()": lambda: Experiment(example("dmd-bench")).run(),
            "DMD bench, jtc-sim run with its figure": command("run", "dmd.yaml"),
        }
        show(interleaved(contenders, 3), "jtc-sim --help")


def scaling():
    """Time against N log N, and the memory of a 12-megapixel scene."""
    for size in (256, 512, 1024, 2048, 4096):
        run = optical_pass(*images(size, size // 4), compute={"precision": "single"})
        seconds = interleaved({"": run}, 3)[""]
        print(
            f"  {size}²: {1e3 * seconds:8.1f} ms, "
            f"{1e9 * seconds / (size**2 * math.log2(size**2)):.1f} ns per N log₂ N"
        )
    for precision in ("single", "double"):
        code = (
            "import jtc_sim, numpy, tempfile; s = numpy.random.default_rng(0).integers(8, "
            "size=(3000, 4000), dtype='u1'); "
            f"r = jtc_sim.correlate(s, s[:256, :256], compute={{'precision': '{precision}'}})"
        )
        for label, ending in (
            ("correlate", ""),
            ("and save", "; d = tempfile.TemporaryDirectory(); r.save(d.name)"),
        ):
            seconds, megabytes = in_new_process(code + ending)
            print(f"  3000 × 4000, {precision}, {label}: {seconds:.1f} s, {megabytes / 1e3:.2f} GB")


def methods():
    """Whole `correlate` calls on a 512² photograph with a 64² reference, against scikit-image."""
    from photographs import photograph
    from recognition import METHODS
    from skimage.feature import match_template

    scene = photograph("camera")
    reference = scene[140:204, 230:294]
    names = "song", "direction", "normalised morphological", "normalised"
    contenders = {
        name: afresh(partial(correlate, scene, reference, **METHODS[name])) for name in names
    }
    contenders["match_template, the plane alone"] = lambda: match_template(scene, reference)
    show(interleaved(contenders), "song")


def gpu():
    """Later trials with `backend: cuda`, against numpy on one thread and on all."""
    import torch
    from release_speed import BENCHES

    if not torch.cuda.is_available():
        print("  There is no GPU.")
        return
    dmd, (scene, reference) = Experiment(example("dmd-bench")), images(2048, 128)
    hd = {"scene": scene[:1080, :1920], "reference": reference, "noise": None}
    cases = {name: dmd.with_values(keys) for name, keys in BENCHES.items()}
    cases["a 1080p scene in tiles"] = dmd.with_values(hd)
    cases["counting-bench"] = Experiment(example("counting-bench"))
    cases["ideal, 2048²"] = Experiment(scene=scene, reference=reference)
    computes = {
        "cuda": {"backend": "cuda"},
        "numpy, one thread": {"threads": 1},
        "numpy, all threads": {},
    }
    print(f"  {torch.cuda.get_device_name()}")
    for name, experiment in cases.items():
        times = {}
        for label, compute in computes.items():  # not in turn, which would empty the cache
            trial = partial(experiment.with_values({"compute": compute}).run, workspace=Workspace())
            times |= interleaved({f"{name}: {label}": trial}, 9 if label == "cuda" else 3)
        show(times, f"{name}: cuda")


BENCHMARKS = (gpu, ideal, methods, camera, reuse, commands, scaling)
