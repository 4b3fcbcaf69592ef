"""The benches of stock lenses and catalogue devices that pass every rule, found with no light."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from math import log
from typing import Any

import numpy as np

from jtc_sim.experiment import Experiment, Workspace
from jtc_sim.optics import JointTransformCorrelator, SpatialLightModulator, SquareLawDetector
from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.layout import Layout, Placement
from jtc_sim.optics.plan import Plan
from jtc_sim.optics.rules import Rule, check_rules
from jtc_sim.schema.model import as_list
from jtc_sim.studies.building.stock import BEAMS_MM, FOCAL_LENGTHS_MM, has_room, next_size

FIRST, SECOND = "bench.lens.focal_length", "bench.second_lens.focal_length"
SEPARATION, _TILE = "bench.layout.separation", "bench.layout.tile"
# For a part that the config leaves out, in the order of preference.
_GREY_PANELS = "pluto-2", "meadowlark-1920", "gaea-2"
_DMDS = "dlp6500", "dlp991u"
_CAMERAS = "imx174", "imx250", "imx273"
# The beam's diameter over the images' diagonal. A narrower one favours the middle of the scene.
_EVEN, _EVEN_FOR_A_COUNT = 4, 8

Choices = dict[str, Any]


@dataclass(frozen=True)
class Candidate:
    """`choices` make the first pass and the second SLM, and `output` the rest."""

    choices: Choices
    output: Choices
    plan: Plan
    failed: list[Rule]


def _is_left_out(part: SpatialLightModulator | SquareLawDetector | str) -> bool:
    return not isinstance(part, str) and not (part.device or part.pitch or part.shape)


def level_separations(placement: Placement) -> list[list[int]]:
    """The closest layouts along the rows and along the columns, with no diagonal offset."""
    scene, reference, blur = placement.scene, placement.reference, placement.blur
    beside = Layout().place(scene, reference, blur=blur).separation
    below = Layout().place(scene[::-1], reference[::-1], blur=blur).separation[::-1]
    return [list(beside), list(below)]


class Search:
    """Benches round the devices of `base`."""

    def __init__(self, base: Experiment, workspace: Workspace) -> None:
        self._base, self._plan = base, base.check(workspace).plan

    def checked(self, choices: Choices, output: Choices | None = None) -> Candidate:
        bench = self._base.with_values(choices | (output or {})).config.bench
        return self._candidate(bench, choices, output or {})

    def _candidate(
        self, bench: JointTransformCorrelator, choices: Choices, output: Choices
    ) -> Candidate:
        survey = self._plan.survey
        plan = replace(self._plan, assembly=Assembly.of(bench, survey.scene, survey.reference))
        failed = [rule for rule in check_rules(plan) if not rule.passed]
        return Candidate(choices, output, plan, failed)

    def parts(self) -> Iterator[Choices]:
        """Devices for what is left out; each set as it is, with subtraction, and then counting."""
        bench, kind = self._base.config.bench, self._plan.survey.kind
        panels = {"binary": _DMDS + _GREY_PANELS[:1], "grey": _GREY_PANELS}
        options = {
            "slm": () if bench.shifts_phase else panels.get(kind, ()),
            "second_slm": _GREY_PANELS,
            "camera": _CAMERAS[:2],
        }
        chosen = {
            f"bench.{part}.device": names
            for part, names in options.items()
            if names and _is_left_out(getattr(bench, part))
        }
        steps = self._base.document.written["bench"].get("spectrum")
        subtracted = {"bench.spectrum": ["subtract", *as_list(steps)]}
        for names in itertools.product(*chosen.values()):
            devices: Choices = dict(zip(chosen, names, strict=True))
            if bench.cancels_zero_order or not bench.counts:
                yield devices
            if not bench.cancels_zero_order:
                yield (devices := devices | subtracted)
            if bench.second_slm == "computer" and not bench.counts:
                yield devices | {"bench.camera.exposure": "bracket"}

    def sets(self) -> Iterator[list[Candidate]]:
        """The lenses for each set of parts. Tiles take time, so they are the last resort."""
        has_whole = False
        for parts in self.parts():
            checked = list(self.lenses(parts | {_TILE: "whole"}))
            if not all(candidate.failed for candidate in checked):
                has_whole = True
                yield checked
        for parts in () if has_whole else self.parts():
            yield list(self.lenses(parts))

    def lenses(self, parts: Choices) -> Iterator[Candidate]:
        """Each stock first lens, with the layout and the output that break the fewest rules."""
        for length in FOCAL_LENGTHS_MM:
            options = [self._before_output(parts | {FIRST: f"{length} mm"})]
            if options[0].failed:
                assembly = options[0].plan.assembly
                choices = options[0].choices | assembly.pinned_layout
                options += [
                    self._before_output(choices | {SEPARATION: separation})
                    for separation in level_separations(assembly.placement)
                ]
            yield self.completed(min(options, key=lambda option: len(option.failed)))

    def _before_output(self, choices: Choices) -> Candidate:
        candidate = self.checked(choices, {"bench.output_camera": None})
        return replace(candidate, output={})

    def completed(self, candidate: Candidate) -> Candidate:
        """With its layout written out, its beams, and an output camera and lens."""
        assembly = candidate.plan.assembly
        choices = {key: value for key, value in candidate.choices.items() if key != _TILE}
        choices |= assembly.pinned_layout
        if candidate.failed:
            return candidate
        choices |= self._beams(assembly)
        options = []
        for option in self._outputs(choices):
            if not option.failed:
                return option
            options.append(option)
        return min(options, key=lambda option: len(option.failed))

    def _beams(self, assembly: Assembly) -> Choices:
        """Even over the images, and as wide as the spectrum at 1/e²."""
        bench, panel = self._base.config.bench, assembly.second_panel
        shown = np.minimum(assembly.shown, assembly.period)
        spectrum = 0.0 if bench.second_slm == "computer" else float(np.hypot(*shown * panel.pitch))
        images = assembly.images_diagonal * (_EVEN_FOR_A_COUNT if bench.counts else _EVEN)
        needs = {"source": images, "second_source": spectrum}
        if isinstance(bench.second_slm, str):
            needs = {"source": max(images, spectrum)}
        return {
            f"bench.{part}.waist": f"{next_size(BEAMS_MM, size) / 2:g} mm"
            for part, size in needs.items()
            if not (bench.source.waist or getattr(bench, part).waist)
        }

    def _outputs(self, choices: Choices) -> Iterator[Candidate]:
        """The first camera's model before others, and lenses near the first one's length first."""
        bench = self._base.with_values(choices).config.bench
        cameras: list[Choices] = [{}]
        if bench.second_slm != "computer" and _is_left_out(bench.output_camera):
            names = dict.fromkeys(filter(None, (bench.camera.device, *_CAMERAS)))
            cameras = [{"bench.output_camera.device": name} for name in names]
        lengths = sorted(
            FOCAL_LENGTHS_MM, key=lambda mm: abs(log(mm / 1e3 / bench.lens.focal_length))
        )
        for camera in cameras:
            bench = self._base.with_values(choices | camera).config.bench
            if isinstance(bench.second_slm, str):
                yield self._candidate(bench, choices, camera)
                continue
            options = (
                self._candidate(
                    bench.changed(second_lens=bench.second_lens.changed(focal_length=mm / 1e3)),
                    choices,
                    camera | {SECOND: f"{mm} mm"},
                )
                for mm in lengths
            )
            cramped = []
            for option in options:
                if option.failed or has_room(option.plan.assembly, 1):
                    yield option
                else:
                    cramped.append(option)
            yield from cramped


def obstacle(candidates: list[Candidate]) -> str:
    always = set.intersection(*({rule.name for rule in each.failed} for each in candidates))
    # A lens that fails only at the output has come furthest.
    at_output = [c for c in candidates if all(rule.part == "output_camera" for rule in c.failed)]
    fewest = min(len(each.failed) for each in at_output or candidates)
    nearest = [each for each in at_output or candidates if len(each.failed) == fewest]
    # Of rules that pull the focal length both ways, show the last lens on one side of the gap.
    shown = next(
        (a for a, b in itertools.pairwise(nearest) if a.failed[0].name != b.failed[0].name),
        nearest[-1],
    )
    rule = next((rule for rule in shown.failed if rule.name in always), shown.failed[0])
    if at_output:
        return (
            f"The obstacle is bench.output_camera, with every stock lens. {rule} A computer can "
            "do the second transform instead: bench.second_slm: computer."
        )
    if rule.name in always:
        return f"The obstacle is bench.{rule.part}, with every stock lens. {rule}"
    parts = sorted({f"bench.{rule.part}" for each in nearest for rule in each.failed})
    return (
        f"The obstacle is {' with '.join(parts)}: too few pixels for these images, so a lens that "
        f"mends one rule breaks another. At {shown.choices[FIRST]}: {rule}"
    )
