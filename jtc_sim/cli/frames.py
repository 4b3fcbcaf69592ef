"""tonemap and segment."""

import enum
from pathlib import Path
from typing import Annotated

import typer

from jtc_sim.cli.common import Force, progress_bar

Frames = Annotated[
    Path, typer.Argument(metavar="IN", help="An image, a multi-page TIFF or a folder.")
]
Seed = Annotated[int, typer.Option(min=0, help="Of the random sample of pixels.")]


class Side(enum.StrEnum):
    high = "high"
    low = "low"
    both = "both"
    none = "none"


class Median(enum.StrEnum):
    approximate = "median-of-medians"
    exact = "exact"


Estimator = Annotated[Median, typer.Option(help="The median to use.")]


def _name_left_out(source: Path) -> None:
    from jtc_sim.images.reading import SUFFIXES

    files = sorted(source.glob("[!.]*")) if source.is_dir() else []
    others = [file.name for file in files if file.suffix.lower() not in SUFFIXES and file.is_file()]
    if others:
        print(f"Left out {len(others)} file(s) of other kinds, such as {', '.join(others[:3])}")


def tonemap(
    source: Frames,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="An image file, or a folder.")],
    alpha: Annotated[
        float, typer.Option(help="Black to white spans the median ± alpha sigma.")
    ] = 5.0,
    estimator: Estimator = Median.approximate,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Convert 16-bit or float frames to 8 bits, unmoved by glare."""
    from jtc_sim.studies.frames import tonemap_files

    with progress_bar("Frames") as progress:
        count = tonemap_files(
            source,
            out,
            force=force,
            progress=progress,
            alpha=alpha,
            estimator=estimator.value,
            rng=seed,
        )
    print(f"Wrote {count} frame(s) to {out}")
    _name_left_out(source)


def segment(
    source: Frames,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A folder, or the mask's image file.")],
    k: Annotated[float, typer.Option(help="Standard deviations from the background.")] = 6.0,
    groups: Annotated[
        int, typer.Option(min=1, max=64, help="Gaussians in the background model.")
    ] = 3,
    tau: Annotated[
        float | None, typer.Option(help="A raw density threshold, in place of k.")
    ] = None,
    outliers: Annotated[
        Side, typer.Option(help="The side left out of the fit; both for a cold target.")
    ] = Side.high,
    saturation: Annotated[
        float | None, typer.Option(help="The value at which pixels are saturated.")
    ] = None,
    min_area: Annotated[
        int, typer.Option(min=1, help="The smallest region to list, in pixels.")
    ] = 1,
    estimator: Estimator = Median.exact,
    seed: Seed = 0,
    force: Force = False,
) -> None:
    """Find what stands out from the background: a mask, an overlay and a table of regions."""
    from jtc_sim.studies.frames import segment_files

    with progress_bar("Frames") as progress:
        frames, areas = segment_files(
            source,
            out,
            min_area=min_area,
            force=force,
            progress=progress,
            k=k,
            groups=groups,
            tau=tau,
            outliers=outliers.value,
            saturation=saturation,
            estimator=estimator.value,
            rng=seed,
        )
    largest = f", the largest of {max(areas):,} pixel(s)" if areas else ""
    print(f"Found {len(areas)} region(s) in {frames} frame(s){largest}; saved in {out}")
    _name_left_out(source)
