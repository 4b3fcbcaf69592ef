"""Table 1 and Figs. 1–3 of Garcia-Martinez et al., Applied Optics 40, 3855 (2001)."""

from pathlib import Path

import pandas as pd

from jtc_sim.experiment import Experiment
from jtc_sim.experiment.examples import example
from jtc_sim.plots import song_paper as figures
from jtc_sim.schema.threads import Progress
from jtc_sim.storage.outputs import new_folder
from jtc_sim.studies.sweep import sweep

SNRS = (5.7, 1.7, 0.57, 0.3, 0.13)
PAPER = {
    "song": (0.97, 0.97, 0.96, 0.95, 0.94),
    "linear": (0.10, 0.13, 0.01, 0.0, 0.0),
    "morphological": (0.40, 0.36, 0.29, 0.18, 0.0),
    "phase-only": (0.95, 0.93, 0.70, 0.45, 0.0),
}
REAL_BENCH = "song-dmd-bench"


def table_one(
    folder: Path | None,
    trials: int,
    *,
    real_bench: bool = True,
    workers: int | None = None,
    progress: Progress | None = None,
) -> pd.DataFrame:
    """Discrimination against SNR, beside the paper's. The sweeps are kept under `folder`."""
    columns = {"ideal": ("demo", list(PAPER)), "dmd-bench": ("dmd-bench", ["song"])}
    tables = []
    for name, (config, methods) in list(columns.items())[: 1 + real_bench]:
        block = {"trials": trials, "over": {"method": methods, "noise.snr": list(SNRS)}}
        experiment = Experiment(example(config).with_values({"sweep": block}))
        summary = sweep(
            experiment, folder and folder / name, workers=workers, progress=progress
        ).summary
        summary["paper"] = [value for method in methods for value in PAPER[method]]
        tables.append(summary if name == "ideal" else summary.assign(method=REAL_BENCH))
    names = {"noise.snr": "snr", "discrimination_low": "low", "discrimination_high": "high"}
    table = pd.concat(tables, ignore_index=True).rename(columns=names)
    return table[
        [
            "snr",
            "method",
            "discrimination",
            "paper",
            "low",
            "high",
            "location_rate",
            "detection_rate",
        ]
    ].round(4)


def reproduce_song(
    out: str | Path,
    *,
    trials: int = 20,
    workers: int | None = None,
    force: bool = False,
    progress: Progress | None = None,
) -> pd.DataFrame:
    with new_folder(Path(out), "reproduce song", force=force) as folder:
        table = table_one(folder / "sweeps", trials, workers=workers, progress=progress)
        noisy = Experiment(example("demo"))
        song, phase_only = (
            noisy.with_values({"method": name}).run() for name in ("song", "phase-only")
        )
        assert song.optical is not None
        scenes = song.setup.inputs.scene.values, song.setup.scene.values
        figures.scene(scenes[0], "Fig. 1  The scene; the target is the lower object").savefig(
            folder / "fig1.png"
        )
        figures.scene(scenes[1], "Fig. 2  The same scene at SNR 0.13").savefig(folder / "fig2.png")
        planes = {
            "(a) SONG, from the simulated light": song.optical,
            "(b) Phase-only filter, digital": phase_only.digital,
        }
        figures.surfaces(planes, (song.peak.row, song.peak.col)).savefig(folder / "fig3.png")
        figures.table(table).savefig(folder / "table1.png")
        table.to_csv(folder / "table1.csv", index=False)
    return table
