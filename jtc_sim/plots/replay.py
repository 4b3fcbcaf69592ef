"""Measured beside predicted and digital."""

from typing import Any

import numpy as np

from jtc_sim.plots import style
from jtc_sim.schema.arrays import Array, pooled


def comparison(
    spectra: dict[str, Array], planes: dict[str, Array], report: dict[str, Any]
) -> style.Sheet:
    figure = style.Sheet(figsize=(14, 8.4), dpi=110, layout="constrained")
    top, bottom = figure.subplots(2, 3)
    for index, (name, spectrum) in enumerate(spectra.items()):
        logs, floor = style.decades(pooled(np.abs(spectrum), 400))
        image = top[index].imshow(
            logs, cmap="magma", vmin=floor, extent=(0, spectrum.shape[1], spectrum.shape[0], 0)
        )
        style.colour_bar(top[index], image)
        top[index].set(
            title=f"{name} spectrum (log₁₀)", xlabel="camera column", ylabel="camera row"
        )
    row = report["peak"]["row"] - report["origin"][0]
    for axes, colour, dashes, (name, plane) in zip(
        bottom, style.COLOURS, ("-", "--", ":"), planes.items(), strict=False
    ):
        style.colour_bar(axes, style.show_scores(axes, plane, report["origin"]))
        peak = np.add(np.unravel_index(plane.argmax(), plane.shape), report["origin"])
        axes.plot(
            peak[1], peak[0], "o", mfc="none", mec=style.FOUND, ms=16, scalex=False, scaley=False
        )
        axes.set_title(f"{name} plane: peak {plane.max():.4g} at ({peak[0]}, {peak[1]})")
        top[2].plot(
            np.arange(plane.shape[1]) + report["origin"][1],
            plane[row],
            dashes,
            color=colour,
            label=name,
        )
    top[2].set(title=f"Scores along row {report['peak']['row']}", xlabel="column")
    top[2].legend(frameon=False)
    style.tidy(top[2])
    return figure
