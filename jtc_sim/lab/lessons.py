"""The lessons: a preset, a few sentences, and one thing to try."""

from dataclasses import dataclass, field
from typing import Any

from jtc_sim.experiment import Experiment


@dataclass(frozen=True)
class Lesson:
    """`name` is in the address. `windows` are the planes that open zoomed, to ± so many mm."""

    name: str
    title: str
    text: str
    to_try: str
    config: dict[str, Any]
    windows: dict[str, float] = field(default_factory=dict)
    files: dict[str, bytes] = field(default_factory=dict)

    @classmethod
    def of_config(cls, whole: Experiment) -> "Lesson":
        """It reads the config's files now, so that no page has to."""
        text = "This is the config that the lab was started with."
        if (experiment := whole.first_pair()) is not whole:
            text += " The lab shows its first scene with its first reference, which may be absent."
        experiment.setup()
        document = experiment.document.portable()
        files = document.files.held
        return cls("yours", "Yours", text, "Change any control.", document.written, files=files)

    @property
    def label(self) -> str:
        return f"{self.name} {self.title}" if self.name.isdecimal() else self.title


def _noise(probability: float, values: Any = 256) -> list[dict[str, Any]]:
    """With a step of gain, so that Brightness does not draw the noise afresh."""
    replaced = {"kind": "substitutive", "probability": probability, "values": values}
    return [{"kind": "gain"}, replaced]


LESSONS = (
    Lesson(
        "1",
        "Fringes",
        "Two bright dots on the SLM are Young's two pinholes. The lens makes their waves overlap, "
        "and the camera sees fringes of period λf/d. A second lens turns those fringes back into "
        "spots at ±d.",
        "Raise Separation: the fringes get finer, and the spots move apart.",
        {"scene": {"sample": "two-dots"}},
        {"slm": 0.55, "spectrum": 0.75, "sum": 0.75, "output": 1.1},
    ),
    Lesson(
        "2",
        "Three orders",
        "The output holds three terms: each image's correlation with itself in the middle, and the "
        "scene's correlation with the reference on either side. Only the outlined window is read.",
        "Reduce Separation until the zero order floods the window and a rule turns red.",
        {"scene": {"sample": "letters"}, "bench": {"layout": {"separation": [0, 220]}}},
    ),
    Lesson(
        "3",
        "Linear is fooled",
        "Linear correlation adds up scene × reference, so anything bright scores well. Asked for "
        "the medal ribbons, it prefers the bright face.",
        "Change Method to song, which counts the pixels whose grey levels match.",
        {
            "scene": {"sample": "photograph"},
            "reference": {"crop": {"row": 232, "col": 160, "height": 32, "width": 60}},
            "levels": {"count": 8, "range": [0, 256]},
            "method": "linear",
        },
    ),
    Lesson(
        "4",
        "Slice by slice",
        "SONG shows one grey level at a time, as a binary slice of each image. The slices' spectra "
        "are summed, and one second transform counts all the matching pixels at once.",
        "Press Play. Each slice adds its matches to one peak; the look-alike gains only a low "
        "hill.",
        {"scene": {"sample": "two-objects"}},
    ),
    Lesson(
        "5",
        "Hidden in noise",
        "Nine pixels in ten have been replaced at random, and the eye has lost the target. Those "
        "that survive still match exactly, while the noise matches one time in eight, everywhere.",
        "Raise Noise until the peak sinks. Then see how much sooner Method linear fails.",
        {
            "scene": {"sample": "two-objects"},
            "noise": _noise(0.9),
            "levels": {"count": 8, "range": [0, 256]},
        },
    ),
    Lesson(
        "6",
        "What breaks it",
        "A real 8-bit camera must saturate a little, but not everywhere. Its pixels must resolve "
        "the fringes. And SONG needs grey levels that have not shifted.",
        "Break it with a long Exposure, a short Focal length, or Brightness.",
        {
            "scene": {"sample": "photograph"},
            "noise": _noise(0.5),
            "levels": 8,
            "bench": {
                "source": {"attenuation": 1000},
                "camera": {"pitch": "9 um", "shape": [400, 560], "bits": 8, "full_well": 20000},
                "accumulate": "on-chip",
                "layout": {"tile": "whole"},
            },
        },
    ),
    Lesson(
        "7",
        "Lighting",
        "The light has dimmed to 60%, so the face's pixels fall in other grey levels and SONG "
        "misses it. The direction in which brightness rises is the same at any gain.",
        "Set Grey levels to direction, and then move Brightness from end to end.",
        {"scene": {"sample": "photograph"}, "noise": {"kind": "gain", "gain": 0.6}},
    ),
    Lesson(
        "8",
        "Real parts",
        "The spectrum's centre is far brighter than its fringes, so a real camera saturates and "
        "the peak is no longer the count. And a DMD is a blazed grating, which wastes most of a "
        "red laser.",
        "Move Wavelength to 532 nm, on the blaze. Then tick bracket, for the count to about 1%.",
        {
            "scene": {"sample": "photograph"},
            "bench": {
                "source": {"power": "5 mW"},
                "slm": "dlp6500",
                "lens": {"focal_length": "80 mm"},
                "camera": {"device": "imx174", "black_level": 8},
                "spectrum": ["subtract"],
                "second_slm": "computer",
            },
        },
    ),
    Lesson(
        "9",
        "Glare",
        "The ship was seen earlier, at another gain. Now glare fills the 16 bits, so ship and sea "
        "share one of 8 levels. The median of medians ignores glare, and gives each frame its own "
        "level and spread.",
        "Set Grey range to each median. A sixth is glare already; add more with Noise, until it is "
        "half.",
        {
            "scene": {
                "sample": "thermal",
                "crop": {"row": 240, "col": 160, "height": 160, "width": 340},
            },
            "noise": _noise(0, "salt"),
            "levels": {
                "count": 8,
                "range": [0, 65536],
                "alpha": 10,
                "estimator": "median-of-medians",
            },
        },
    ),
)
