"""What the panels can show, and where the images sit."""

from collections.abc import Iterator
from typing import get_args

from jtc_sim.optics.assembly import Assembly
from jtc_sim.optics.elements.modulator import Kind
from jtc_sim.optics.layout import Layout
from jtc_sim.optics.plan import Survey
from jtc_sim.optics.rules.rule import Fix, Rule, wavelength_rule
from jtc_sim.schema.arrays import size_text

_FREE: Fix = {"layout": {}}


def _clear_separation(assembly: Assembly) -> tuple[str, Fix]:
    placement, panel = assembly.placement, assembly.bench.slm.shape
    clear = Layout().place(placement.scene, placement.reference, blur=placement.blur)
    remedy = f"Set bench.layout.separation to {list(clear.separation)}"
    if not clear.fits(panel) and assembly.bench.layout != Layout():
        return "Leave bench.layout out, so that the scene is shown in tiles that fit.", _FREE
    if not clear.fits(panel):
        return f"{remedy}, on an SLM of {size_text(clear.shape)} pixels or more.", {}
    return f"{remedy}.", {"layout.separation": list(clear.separation)}


def possible(assembly: Assembly, survey: Survey) -> Iterator[Rule]:
    bench, placement = assembly.bench, assembly.placement
    smaller: tuple[str, Fix] = "Crop or scale the reference down, or use a larger bench.slm.", {}
    if bench.layout != Layout():
        smaller = "Leave bench.layout out, so that the scene is shown in tiles that fit.", _FREE
    yield Rule.of(
        "Images fit the SLM",
        "slm",
        placement.fits(bench.slm.shape) and not placement.images_overlap,
        "the images cover each other"
        if placement.images_overlap
        else f"the images take {size_text(placement.shape)} pixels",
        f"{size_text(bench.slm.shape)} or fewer, side by side"
        if bench.slm.shape
        else "side by side",
        *_clear_separation(assembly) if placement.images_overlap else smaller,
    )
    kind = survey.kind
    if kind != "complex" and bench.shifts_phase:
        kind = "signed"
    remedies = {
        "binary": "",
        "grey": "Use binary slices (song, likelihood, or morphological with a range of levels), "
        "or an SLM with more bits.",
        "signed": "Use 'subtract' in place of 'phase-shift'. A real phase panel between "
        "polarisers gives one field for +1 and −1; an ideal one has coupled_phase: false.",
        "complex": "Set bench.slm.modulation to complex, or use another method.",
    }
    if not bench.slm.can_show("grey") and survey.kind != "binary" and bench.slm.can_show(kind):
        kind = "grey"
    shown = " or ".join(each for each in get_args(Kind) if bench.slm.can_show(each))
    yield Rule.of(
        "SLM can show the slices",
        "slm",
        bench.slm.can_show(kind),
        f"the slices are {kind}",
        f"{shown} ones, on this {bench.slm.modulation} panel",
        remedies[kind],
    )
    if not bench.output_slm.can_show("grey"):
        binary = bench.spectrum and bench.spectrum[-1].binary
        yield Rule.of(
            "Second SLM can show the spectrum",
            "second_slm",
            binary,
            f"the spectrum is {'binary' if binary else 'grey'}",
            "binary, for a 1-bit panel",
            "End bench.spectrum with 'binarise', or use a second SLM with more bits.",
            {"spectrum": [*(step.as_written() for step in bench.spectrum), "binarise"]},
        )


def rules(assembly: Assembly) -> Iterator[Rule]:
    placement, slm = assembly.placement, assembly.bench.slm
    for part, arm in assembly.panels.items():
        if arm.slm.wavelengths:
            yield wavelength_rule(f"{'Second ' * (part != 'slm')}SLM suits the", part, arm.slm, arm)
    if slm.is_pure_phase:
        depth = slm.phase_depth
        yield Rule.of(
            "Bright and dark pixels differ",
            "slm",
            depth < 0.5 or abs(depth - round(depth)) >= 0.05,
            f"they are {depth:g} waves apart",
            "0.05 or more from a whole wave",
            "Set bench.slm.phase_depth to 0.5.",
            {"slm.phase_depth": 0.5},
        )
    overlapping = assembly.bench.uncancelled(placement.overlapping_orders())
    yield Rule.of(
        "Orders are apart",
        "slm",
        not overlapping,
        f"the {' and the '.join(overlapping)} overlap{'s' * (len(overlapping) == 1)} the "
        "read-out window"
        if overlapping
        else f"separation {list(placement.separation)} pixels",
        "no other order in the window",
        *_clear_separation(assembly) if overlapping else ("", {}),
    )
