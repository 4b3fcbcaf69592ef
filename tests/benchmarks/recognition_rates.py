"""The figures of docs/recognition.md. With a folder as its argument, those for the thermal cars."""

import sys
from pathlib import Path

sys.path.append(str(Path(__file__).parent.parent))

import numpy as np
import pandas as pd
from benches import DMD
from pages import page_of_200
from photographs import NAMES, crop, full_hd, subpixel_errors

from jtc_sim import Experiment, correlate, recognise

FONTS = (
    ("DejaVuSans", 24),
    ("DejaVuSans-Oblique", 20),
    ("DejaVuSansMono-Bold", 18),
    ("DejaVuSerif-Bold", 26),
    ("STIXGeneralBol", 28),
    ("cmss10", 24),
)


def digits():
    """Pages of 200 digits that are 30% substituted: hits, confusions and false alarms."""
    for name, bench, seeds in (("ideal", {}, range(10, 15)), ("dmd-bench", DMD, [10])):
        counts = []
        for font, points in FONTS:
            for seed in seeds:
                told = recognise(page_of_200(font, points, seed, bench=bench), workers=1).summary
                counts.append([told[key] for key in ("hits", "confused", "false_alarms")])
        whole = sum(count == [200, 0, 0] for count in counts)
        print(f"  {name}: {np.sum(counts, axis=0)} in {len(counts)} pages; {whole} are flawless")


def subpixel():
    """The rms error on each axis, for scenes that are shifted by up to half a pixel."""
    for size in (48, 24, 96):
        for keys in ({}, {"levels": "direction"}, {"method": "normalised"})[
            : 3 if size == 48 else 1
        ]:
            errors = subpixel_errors(NAMES, 30, size, seed=5, **keys)
            errors = errors[np.hypot(*errors.T) <= 2]
            rms, median = np.sqrt(np.mean(errors**2)), np.median(np.abs(errors))
            print(f"  {size}² {keys}: {rms:.3f} rms, {median:.3f} median, {len(errors)} of 300")


def large_scenes():
    """100-pixel targets in 1080p photographs on `dmd-bench`, and ones from other photographs."""
    rng, verdicts, alarms = np.random.default_rng(8), [], []
    for name, other in zip(NAMES * 2, NAMES[3:] + NAMES + NAMES[:3], strict=True):
        scene = full_hd(name)
        while True:
            row, col = rng.integers(981), rng.integers(1821)
            if (target := scene[row : row + 100, col : col + 100]).std() >= 10:
                break
        result = correlate(scene, target, bench=DMD, true_position=(row, col))
        verdicts.append((result.truth.found, result.verdict))
        if len(alarms) < 10:
            alarms.append(len(correlate(scene, crop(other, 100, rng, 10), bench=DMD).detections))
    print(f"  located, verdict: {dict(pd.Series(verdicts).value_counts())}; absent: {alarms}")


def cars(folder):
    """HIT-UAV's boxes, each sought in the next frame. pairs.csv lists them."""
    pairs = pd.read_csv(folder / "pairs.csv").reset_index(names="reference")
    boxes = pairs[["crop_row", "crop_col", "height", "width"]].rename(
        columns=lambda name: name.removeprefix("crop_")
    )
    for name, bench in (("ideal", {}), ("dmd-bench", DMD)):
        counts = []
        for scene, own in pairs.groupby("scene"):
            references = [
                {"file": folder / file, "crop": boxes.loc[number].to_dict(), "label": number}
                for number, file in own["from"].items()
            ]
            truth = {"file": own[["scene", "reference", "row", "col"]], "within": 6}
            keys = {"references": references, "truth": truth, "bench": bench}
            found = recognise(Experiment(scenes=folder / scene, **keys))
            told = [found.summary[key] for key in ("hits", "confused", "false_alarms")]
            counts.append([found.pairs["located"].sum(), *told])
        print(f"  {name}: located, hits, confused, false alarms: {np.sum(counts, 0)}")


BENCHMARKS = (digits, subpixel, large_scenes)

if __name__ == "__main__":
    cars(Path(sys.argv[1]))
