"""Folders that version 0.1 stored, brought up to date in memory. Nothing on disk changes."""

import contextlib
import json
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from jtc_sim.correlation.levels import LevelImages, quantise
from jtc_sim.correlation.verdicts import confirm, match_of
from jtc_sim.experiment.document import Document
from jtc_sim.experiment.stored_tables import with_tables_restated
from jtc_sim.schema.arrays import Array, Picture
from jtc_sim.schema.errors import InputError

Report = dict[str, Any]


def _first_version_report(folder: Path) -> Report | None:
    """What version 0.1 wrote beside the config.yaml of this folder, if it wrote the folder."""
    for name in ("result.json", "sweep.json", "manifest.json"):
        with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
            report = json.loads((folder / name).read_bytes())
            version = report["versions"]["jtc-sim"] if "versions" in report else "0.1.0"
            if report["format"] == 1 and version == "0.1.0":
                return dict(report)
    return None


def _unflattened(tree: Any, key: str = "") -> Any:
    if isinstance(tree, list):
        return [_unflattened(item, key) for item in tree]
    if key == "segment" and isinstance(tree, dict) and "from" not in tree:
        return {"flatten": False} | tree
    if isinstance(tree, dict):
        return {name: _unflattened(item, str(name).split(".")[-1]) for name, item in tree.items()}
    return {"flatten": False} if key == "segment" and tree is True else tree


_PANEL = {"tilt": None, "coupled_phase": False, "phase_range": None, "wavelengths": None}
_CAMERA = dict.fromkeys(
    ("shortest_exposure", "longest_exposure", "efficiency_curve", "wavelengths")
)
_PARTS = {"slm": _PANEL, "second_slm": _PANEL, "camera": _CAMERA, "output_camera": _CAMERA}


def _with_devices_as_they_were(tree: Any, key: str = "") -> Any:
    """The catalogue had no blaze, coupled phase, exposure limits or wavelengths."""
    if isinstance(tree, list):
        return [_with_devices_as_they_were(item, key) for item in tree]
    if key in _PARTS and isinstance(tree, str) and tree.strip().lower() != "same":
        tree = {"device": tree}
    if not isinstance(tree, dict):
        return tree
    if (
        key in _PARTS
        and "device" in tree
        and not str(tree["device"]).lower().endswith((".yaml", ".yml"))
    ):
        return _PARTS[key] | tree
    return {
        name: _with_devices_as_they_were(item, str(name).split(".")[-1])
        for name, item in tree.items()
    }


def _as_aligned(document: Document) -> Document:
    """Nor was the second pass aimed or focused. A swept device gets its keys here too."""
    changes: dict[str, Any] = {}
    with contextlib.suppress(InputError):  # left for the caller's validation to report
        config = document.validate()
        swept = list(config.sweep.over) if config.sweep else []
        for part, keys in _PARTS.items():
            if f"bench.{part}.device" in swept:
                written = getattr(config.bench, part).model_fields_set
                changes |= {f"bench.{part}.{k}": v for k, v in keys.items() if k not in written}
        if config.bench.output_slm.flatness or any(key.endswith("flatness") for key in swept):
            lens = "lens" if config.bench.second_slm == "same" else "second_lens"
            changes |= {
                "bench.aim": [0, 0],
                f"bench.{lens}.defocus": getattr(config.bench, lens).defocus,
            }
    return replace(document.with_values(changes), edited=document.edited)


def _with_layout(document: Document, report: Report) -> Document:
    """A filtered bench can get another layout than it did."""
    separation = report.get("separation") or report.get("bench", {}).get("layout", {}).get(
        "separation"
    )
    with contextlib.suppress(InputError):  # left for the caller's validation to report
        bench = document.validate().bench
        has_moved = bench.cancels_zero_order or (
            bench.spreads_zero_order and 0 in (separation or ())
        )
        if separation and has_moved and not bench.layout.separation:
            pinned = document.with_values({"bench.layout.separation": separation})
            return replace(pinned, edited=document.edited)
    return document


def _untiled(document: Document) -> Document:
    """A scene was shown whole, even if the camera could not sample its fringes."""
    with contextlib.suppress(InputError):  # left for the caller's validation to report
        config = document.validate()
        swept = config.sweep.over if config.sweep else {}
        is_limited = config.bench.camera.has_own_grid or config.bench.slm.shape
        if is_limited or any(key.startswith("bench") for key in swept):
            changes: dict[str, Any] = {"bench.layout.tile": "whole"}
            for key, inner in (("bench", "layout.tile"), ("bench.layout", "tile")):
                if isinstance(swept.get(key), list):  # each of its values replaces the config's
                    changes[f"sweep.over.{key}"] = [
                        Document(each or {}, document.files).with_values({inner: "whole"}).written
                        for each in swept[key]
                    ]
            return replace(document.with_values(changes), edited=document.edited)
    return document


def read_config(path: Path) -> Document:
    """A config file. One in a folder that version 0.1 stored keeps the meaning that it had."""
    document = Document.read(path)
    report = _first_version_report(path.parent) if path.name == "config.yaml" else None
    if report is None:
        return document
    document = with_tables_restated(document)
    written = _with_devices_as_they_were(_unflattened(document.written))
    return _untiled(_with_layout(_as_aligned(replace(document, written=written)), report))


def _stored_images(report: Report, arrays: dict[str, Array]) -> LevelImages:
    scene, reference = (
        Picture(np.nan_to_num(arrays[name])).restricted(np.isfinite(arrays[name]))
        for name in ("scene", "reference")
    )
    border = [(-start, -start) for start in report["origin"]]
    grey = Picture(np.pad(scene.values, border), np.pad(scene.mask, border)), reference
    levels = report["levels"]
    if (count := levels["count"]) == "exact":
        return LevelImages(*grey, grey)
    ranges = tuple(levels["range"]), tuple(levels["reference_range"])
    scene, reference = (
        Picture(quantise(picture.values, count, limits), picture.valid)
        for picture, limits in zip(grey, ranges, strict=True)
    )
    return LevelImages(scene, reference, grey, count, *ranges)


def with_verdicts(report: Report, arrays: dict[str, Array], document: Document) -> Report:
    """The stored detections, checked on the stored images."""
    written = {"method": document.written.get("method", "song")}
    method = Document(written, document.files).validate().method
    images, (top, left) = _stored_images(report, arrays), report["origin"]

    def checked(place: Report) -> Report:
        likeness = method.likeness(images, place["row"] - top, place["col"] - left)
        return {"verdict": confirm(likeness), "match": match_of(likeness)}

    peak, detections = report["peak"], [found | checked(found) for found in report["detections"]]
    is_detected = any((d["row"], d["col"]) == (peak["row"], peak["col"]) for d in detections)
    at_peak = checked(peak) | ({} if is_detected else {"verdict": "none"})
    return report | at_peak | {"detections": detections, "detections_left_out": 0, "causes": []}
