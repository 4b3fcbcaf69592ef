"""The slice-by-slice GIF."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from PIL import Image

from jtc_sim.plots import style
from jtc_sim.schema.arrays import Array, Plane, pooled

_MOST_FRAMES = 32


def write_animation(
    path: Path,
    steps: Iterable[tuple[str, Plane, Plane, Array]],
    arrays: dict[str, Array],
    report: dict[str, Any],
) -> None:
    """`steps` are a label, the SLM's pattern, the running sum and the scores so far."""
    figure = style.Sheet(figsize=(12, 3.8), dpi=85)
    canvas: Any = FigureCanvasAgg(figure)
    slm, spectrum, profile = figure.subplots(
        1,
        3,
        width_ratios=(1.5, 1, 1.3),
        gridspec_kw={"left": 0.06, "right": 0.985, "bottom": 0.14, "top": 0.88, "wspace": 0.3},
    )
    total, left = report["optics"]["patterns"], report["origin"][1]
    final = arrays["optical"].max(axis=0)
    frames = []
    for count, (label, pattern, running_sum, scores) in enumerate(steps, 1):
        if (total - count) % -(-total // _MOST_FRAMES):
            continue
        for axes in (slm, spectrum, profile):
            axes.clear()
        shown = pooled(np.abs(pattern.values), 330)
        style.show_plane(slm, pattern, shown, cmap="gray", vmin=0, vmax=shown.max() or 1)
        slm.set_title(f"SLM: {label}")
        logs, floor = style.decades(pooled(np.abs(running_sum.values), 220))
        style.show_plane(spectrum, running_sum, logs, cmap="magma", vmin=floor)
        spectrum.set_title(f"Sum of {count} of {total} spectra")
        profile.plot(np.arange(scores.shape[1]) + left, scores.max(axis=0), color=style.COLOURS[0])
        profile.set(
            xlabel="column",
            ylabel="best score in the column",
            title=f"Correlation: peak {scores.max():.5g}",
        )
        profile.set_ylim(min(final.min(), 0), 1.08 * final.max() if final.max() > 0 else 1)
        style.tidy(profile)
        canvas.draw()
        frames.append(Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB"))
    durations = [700] * (len(frames) - 1) + [2500]
    frames[0].save(path, "GIF", save_all=True, append_images=frames[1:], duration=durations, loop=0)
