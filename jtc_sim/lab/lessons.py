"""The lessons: a preset, a few sentences, and one thing to try."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class Lesson:
    title: str
    text: str
    to_try: str
    config: dict[str, Any]


def _noise(probability: float) -> dict[str, Any]:
    return {"kind": "substitutive", "probability": probability, "values": 256}


LESSONS = (
    Lesson(
        "Fringes",
        "Two bright dots on the SLM are Young's two pinholes. "
        "The lens makes their waves overlap, and "
        "the camera sees fringes of period λf/d. "
        "A second lens turns those fringes back into spots at ±d.",
        "Move Separation: the fringes get finer.",
        {"scene": {"sample": "two-dots"}},
    ),
    Lesson(
        "Three orders",
        "The output holds three terms: each image's correlation with itself in the middle, and the "
        "scene's correlation with the reference on either side. Only the outlined window is read.",
        "Reduce Separation until the zero order floods the window and a rule turns red.",
        {"scene": {"sample": "letters"}, "bench": {"layout": {"separation": [0, 220]}}},
    ),
    Lesson(
        "Linear is fooled",
        "Linear correlation adds up scene × reference, so anything bright scores well. "
        "Asked for the "
        "medal ribbons, it prefers the bright face.",
        "Change Method to song, which counts the pixels whose grey levels match.",
        {
            "scene": {"sample": "photograph"},
            "reference": {"crop": {"row": 232, "col": 160, "height": 32, "width": 60}},
            "levels": {"count": 8, "range": [0, 256]},
            "method": "linear",
        },
    ),
    Lesson(
        "Slice by slice",
        "SONG shows one grey level at a time, as a binary slice of each image. "
        "The slices' spectra are "
        "summed, and one second transform counts all the matching pixels at once.",
        "Press Play. Each slice adds its matches to one peak; "
        "the look-alike gains only a low hill.",
        {"scene": {"sample": "two-objects"}},
    ),
    Lesson(
        "Hidden in noise",
        "Nine pixels in ten have been replaced at random, and the eye has lost the target. "
        "The pixels "
        "that survive still match exactly, while noise almost never does.",
        "Raise Noise until the peak sinks, then see how much sooner the other methods fail.",
        {"scene": {"sample": "two-objects"}, "noise": _noise(0.9)},
    ),
    Lesson(
        "What breaks it",
        "A real 8-bit camera must saturate a little, but not everywhere. "
        "Its pixels must resolve the "
        "fringes. And SONG needs grey levels that have not shifted.",
        "Break it with Exposure, Focal length or Brightness.",
        {
            "scene": {"sample": "photograph"},
            "noise": _noise(0.5),
            "levels": {"count": 4, "range": [0, 256]},
            "bench": {
                "source": {"attenuation": 1000},
                "camera": {"pitch": "9 um", "shape": [400, 560], "bits": 8, "full_well": 20000},
                "accumulate": "on-chip",
                "layout": {"tile": "whole"},
            },
        },
    ),
)
