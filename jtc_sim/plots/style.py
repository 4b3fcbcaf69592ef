"""What all figures share. They are made without pyplot, so they leave no global state."""

import io
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator

from jtc_sim.robust import robust_limits
from jtc_sim.schema.arrays import Array, Plane, Shape, pooled

# Okabe and Ito's palette, which colour-blind readers can tell apart.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000", "#999999")
FOUND, TRUE = "#FFB000", "#00E5FF"
VERDICTS = {
    "found": (FOUND, "solid"),
    "partial": ("#FF7AB6", "dashed"),
    "unconfirmed": ("#FF4B3E", "dotted"),
    "none": ("#A0A0FF", "dotted"),
}


class Sheet(Figure):
    """A figure that shows itself in Jupyter."""

    def settled(self) -> "Sheet":
        """Laid out for good. Until then, each saving lays it out and draws it twice."""
        if (engine := self.get_layout_engine()) is not None:
            engine.execute(self)
            with rc_context({"figure.autolayout": False, "figure.constrained_layout.use": False}):
                self.set_layout_engine(None)
        return self

    def png(self, dpi: float | None = None) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=dpi)
        return stream.getvalue()

    def _repr_png_(self) -> bytes:
        return self.png(80)


def literal(text: object) -> str:
    """Users' text, kept from being read as mathematics."""
    return str(text).replace("$", r"\$")


def tidy(axes: Axes) -> None:
    axes.spines[["top", "right"]].set_visible(False)
    axes.grid(alpha=0.25)
    axes.set_axisbelow(True)


def display_limits(image: Array) -> tuple[float, float]:
    """Black and white for an image: its extremes at 8 bits, and robust limits beyond."""
    finite = image[np.isfinite(image)]
    if (
        finite.size
        and 0 <= finite.min() < finite.max() <= 255
        and (finite == np.rint(finite)).all()
    ):
        return float(finite.min()), float(finite.max())
    return robust_limits(image)


def _aspect(height: float, width: float) -> Any:
    """True shape, unless that would leave a sliver."""
    return "equal" if 0.12 < height / width < 3 else "auto"


def _whole_ticks(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_major_locator(
            MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10], min_n_ticks=1)
        )


def show_image(axes: Axes, image: Array, limits: tuple[float, float] | None = None) -> AxesImage:
    low, high = limits or display_limits(image)
    extent = -0.5, image.shape[1] - 0.5, image.shape[0] - 0.5, -0.5
    small = pooled(np.clip(image.astype(np.float32), low, high), 900)
    axes.set_facecolor("#24324a")  # masked pixels
    _whole_ticks(axes)
    return axes.imshow(
        small, cmap="gray", vmin=low, vmax=high, extent=extent, aspect=_aspect(*image.shape)
    )


def extent_mm(plane: Plane) -> tuple[float, float, float, float]:
    """Left, right, bottom and top; y grows downwards, as rows do."""
    half_y, half_x = (
        (axis[1] - axis[0]) / 2 if len(axis) > 1 else 4e-6 for axis in (plane.y, plane.x)
    )
    edges = plane.x[0] - half_x, plane.x[-1] + half_x, plane.y[-1] + half_y, plane.y[0] - half_y
    left, right, bottom, top = (1e3 * float(edge) for edge in edges)
    return left, right, bottom, top


def decades(values: Array, floor_quantile: float = 0.05, most: float = 9) -> tuple[Array, float]:
    """log₁₀(|values|/their maximum), and a floor for its colour scale."""
    size = np.abs(values).astype(np.float32)
    logs = np.log10(np.maximum(size / (size.max() or 1), 10.0**-most))
    return logs, min(float(np.quantile(logs[::2, ::3], floor_quantile)), -1.0)


def show_plane(axes: Axes, plane: Plane, values: Array, **style: Any) -> AxesImage:
    axes.set(xlabel="x (mm)", ylabel="y (mm)")
    axes.locator_params(nbins=5)
    extent = left, right, bottom, top = extent_mm(plane)
    return axes.imshow(values, extent=extent, aspect=_aspect(bottom - top, right - left), **style)


def show_scores(axes: Axes, scores: Array, origin: Shape, **style: Any) -> AxesImage:
    """A correlation plane, shrunk by maxima so that a one-pixel peak survives."""
    (top, left), (rows, cols) = origin, scores.shape
    extent = left - 0.5, left + cols - 0.5, top + rows - 0.5, top - 0.5
    axes.set(xlabel="column", ylabel="row")
    _whole_ticks(axes)
    aspect = _aspect(rows, cols)
    return axes.imshow(
        pooled(scores, 170, np.maximum),
        extent=extent,
        interpolation="nearest",
        aspect=aspect,
        **style,
    )


def colour_bar(axes: Axes, image: Any, label: str = "") -> None:
    bar = axes.figure.colorbar(image, cax=axes.inset_axes((1.025, 0, 0.035, 1)), label=label)
    bar.ax.tick_params(labelsize=9)
    bar.ax.yaxis.get_offset_text().set(size=9, ha="left")


def outline(axes: Axes, place: Shape, size: Shape, colour: str, **style: Any) -> None:
    corner = place[1] - 0.5, place[0] - 0.5
    axes.add_patch(Rectangle(corner, size[1], size[0], fill=False, edgecolor=colour, **style))
