"""Sweeps, robust statistics and the lab."""

import tempfile
import time

import numpy as np
from timing import in_new_process, interleaved, show

from jtc_sim import Experiment, robust, sweep
from jtc_sim.experiment.examples import example
from jtc_sim.images.thermal import thermal_scene
from jtc_sim.lab.lessons import LESSONS


def sweeps():
    """9,000 trials of 256 × 256, start-up, tables and plots included."""
    block = {"trials": 3000, "over": {"noise.snr": [0.1, 0.3, 1]}}
    experiment, walls = Experiment(example("demo").with_values({"sweep": block})), {}
    for workers in (1, 2):
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            result = sweep(experiment, folder, workers=workers)
            walls[workers] = time.perf_counter() - start
        print(
            f"  {workers} worker(s): {walls[workers]:.1f} s, "
            f"of which {1 - result.seconds / workers / walls[workers]:.1%} outside the trials"
        )
    print(f"  two workers are {walls[1] / walls[2]:.2f}× one")


def sweep_memory():
    """The peak memory of a sweep of small trials, in one process."""
    for trials in (10_000, 100_000):
        seconds, megabytes = in_new_process(
            "import jtc_sim, numpy, tempfile; s = numpy.random.default_rng(0).integers(2, "
            "size=(12, 12)); "
            "e = jtc_sim.Experiment(scene=s, reference=s[:5, :5], noise={'kind': 'substitutive', "
            "'snr': 9}, "
            f"sweep={{'trials': {trials}}}); d = tempfile.TemporaryDirectory(); jtc_sim.sweep(e, "
            "d.name, workers=1)"
        )
        print(f"  {trials:,} trials: {seconds:.0f} s, {megabytes:.0f} MB")


def frames():
    """Tone mapping at 1920 × 1080 and segmentation at 640 × 512, both 16-bit."""
    from astropy.visualization import ZScaleInterval
    from skimage import exposure
    from sklearn.mixture import GaussianMixture

    frame = thermal_scene(shape=(1080, 1920), glare=0.005).frame
    contenders = {
        "jtc-sim tonemap": lambda: robust.tonemap(frame),
        "astropy ZScaleInterval": lambda: (255 * ZScaleInterval()(frame)).astype(np.uint8),
        "numpy.percentile with scikit-image": lambda: exposure.rescale_intensity(
            frame, tuple(np.percentile(frame, (1, 99))), np.uint8
        ),
    }
    ours, *others = (convert().ravel() for convert in contenders.values())
    assert all(np.corrcoef(ours, other)[0, 1] > 0.95 for other in others)
    show(interleaved(contenders, 25), "jtc-sim tonemap")
    scene = thermal_scene()

    def mixture():
        sample = np.random.default_rng(0).choice(scene.frame.ravel(), (6561, 1)).astype(float)
        sample = sample[sample[:, 0] < np.median(sample) + 5 * robust.mad_sigma(sample)]
        model = GaussianMixture(3, random_state=0).fit(sample)
        scores = model.score_samples(scene.frame.reshape(-1, 1)).reshape(scene.frame.shape)
        return scores < np.median(model.score_samples(sample)) - 18

    assert np.mean(mixture() == robust.segment(scene.frame).mask) > 0.998
    show(
        interleaved(
            {
                "jtc-sim segment": lambda: robust.segment(scene.frame),
                "scikit-learn GaussianMixture": mixture,
            },
            25,
        ),
        "jtc-sim segment",
    )


_SLIDE = """
const [name, value, done] = arguments, doc = Bokeh.documents[0], start = performance.now()
const apply = doc.apply_json_patch
let painted = null, quiet = null
// Each message from the server puts the end off, so this times the paint after the last one.
doc.apply_json_patch = function (...patch) {
  requestAnimationFrame(() => setTimeout(() => (painted = performance.now() - start)))
  clearTimeout(quiet)
  quiet = setTimeout(() => { doc.apply_json_patch = apply; done(painted) }, 300)
  return apply.apply(this, patch)
}
doc.get_model_by_name(name).value = value
"""


def lab():
    """From a slider's change to the repainted planes, in headless Chromium at 1366 × 768."""
    from browser import Tab, chromium, lab_server

    with (
        tempfile.TemporaryDirectory() as folder,
        lab_server() as address,
        chromium(folder) as driver,
    ):
        tab = Tab(driver, address)
        for lesson in LESSONS:
            tab.open(lesson.name)
            time.sleep(1)
            medians = []
            for name, step in (
                ("Noise", -0.03 if tab.get("Noise", "value") else 0.03),
                ("Separation", 3),
                ("Focal length", 5),
            ):
                times, first = [], tab.get(name, "value")
                for count in range(1, 8):
                    times.append(driver.execute_async_script(_SLIDE, name, first + count * step))
                medians.append(f"{name} {np.median(times):.0f} ms")
            print(f"  {lesson.title:<18}{', '.join(medians)}")


BENCHMARKS = (sweeps, sweep_memory, frames, lab)
