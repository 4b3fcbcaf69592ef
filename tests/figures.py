"""Redraw the committed figures from the manual's examples: `python tests/figures.py [PAGE]...`."""

import contextlib
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import browser
from benches import ROOT
from manual import follow
from PIL import Image

WIDEST = 1440  # pixels
# For each page, its figures and the files of its examples that they are.
FIGURES = {
    "running": {"overview.png": "demo/overview.png"},
    "lab": {"slices.gif": "demo/slices.gif", "lab.png": "lab.png"},
    "methods": {"directions.png": "directions/overview.png"},
    "verdicts": {"verdicts.png": "letters/overview.png"},
    "optics": {"real-bench.png": "real/overview.png"},
    "counting": {"counting.png": "counted/overview.png"},
    "python": {"python.png": "ship.png"},
    "thermal": {"thermal.png": "found/overlay.png"},
    "sweeps": {
        "sweep-noise.png": "noise/discrimination.png",
        "sensitivity.png": "example/sensitivity.png",
    },
    "recognition": {
        f"recognition/{name}.png": f"digits/{name}.png" for name in ("roc", "confusion")
    },
    "building": {
        "building/bench-layout.png": "bench-layout.png",
        "building/bench-parts.csv": "bench-parts.csv",
        "building/budget.png": "budget/budget.png",
        "building/comparison.png": "turned/comparison.png",
    },
    "twin": {"building/twin-fit.png": "twin-fit.png"},
    "song-paper": {"song": "song"},
    "palm-paper": {"palm": "palm"},
}
# Where a page says that its picture is of a variation on its example.
FURTHER = {
    "sweeps": ["init sweep-yield --out example.yaml", "sweep example.yaml --out example"],
    "building": [
        "export bench.yaml --set bench.camera.rotation=1deg --out table",
        "replay bench.yaml table/camera --calibration table/alignment/camera --out turned",
    ],
}


def run(words, status=0):
    ran = subprocess.run([sys.executable, "-m", "jtc_sim", *words], check=False)
    assert ran.returncode == status, words


def photograph_the_lab():
    with browser.lab_server() as address, browser.chromium(Path.cwd()) as driver:
        browser.Tab(driver, f"{address}?lesson=5")
        time.sleep(1)  # for the last paint
        driver.save_screenshot("lab.png")


def keep(made, figure):
    if made.is_dir():
        for name in (path.name for path in figure.iterdir()):
            keep(made / name, figure / name)
    elif made.suffix == ".png" and (image := Image.open(made)).width > WIDEST:
        image.thumbnail((WIDEST, image.height), Image.Resampling.LANCZOS)
        image.convert("RGB").save(figure, optimize=True)
    else:
        shutil.copyfile(made, figure)


if __name__ == "__main__":
    for page in sys.argv[1:] or FIGURES:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            follow(ROOT / f"docs/{page}.md", run)
            for line in FURTHER.get(page, ()):
                run(line.split())
            if page == "lab":
                photograph_the_lab()
            for figure, made in FIGURES[page].items():
                keep(Path(made), ROOT / "figures" / figure)
