"""The bench, drawn as SVG with the light's path."""

from html import escape

from jtc_sim.optics import JointTransformCorrelator
from jtc_sim.optics.assembly import Assembly
from jtc_sim.schema.quantities import with_unit

_AXIS, _BEAM, _DARK = 27, 15, "#1e293b"


def _beam(*points: tuple[int, int]) -> str:
    """Through places of (x, half-width)."""
    edge = [f"{x},{_AXIS - half}" for x, half in points] + [
        f"{x},{_AXIS + half}" for x, half in reversed(points)
    ]
    return f'<polygon points="{" ".join(edge)}" fill="#ff3b30" opacity="0.4"/>'


def _box(x: int, width: int, height: int, colour: str) -> str:
    return (
        f'<rect x="{x - width / 2}" y="{_AXIS - height / 2}" width="{width}" height="{height}" '
        f'rx="3" fill="{colour}"/>'
    )


def _lens(x: int) -> str:
    return f'<ellipse cx="{x}" cy="{_AXIS}" rx="7" ry="24" fill="#bfe3ff" stroke="#3b82c4"/>'


def _wire(start: int, end: int) -> str:
    return (
        f'<path d="M{start} {_AXIS}H{end}m-7 -5l7 5l-7 5" fill="none" stroke="#475569" '
        'stroke-width="2"/>'
    )


def _lettered(x: int, width: int, text: str) -> str:
    letters = f'<text x="{x}" y="{_AXIS + 8}" fill="white" font-size="22">{text}</text>'
    return _box(x, width, 36, "#0f766e") + letters


def _second_pass(bench: JointTransformCorrelator) -> list[tuple[int, str, str, str]]:
    if bench.second_slm == "computer":
        return [(730, _lettered(730, 76, "FFT"), "Computer", "correlation")]
    slm = "the same" if bench.second_slm == "same" else bench.output_slm.device or "ideal"
    return [
        (720, _box(720, 9, 46, _DARK), "Second SLM", slm),
        (850, _lens(850), "Lens", f"f = {with_unit(bench.output_lens.focal_length, 'm')}"),
        (990, _box(990, 22, 40, _DARK), "Output", bench.output_camera.device or "correlation"),
    ]


def bench_drawing(assembly: Assembly) -> str:
    bench = assembly.bench
    camera = [bench.camera.device or "", f"{bench.camera.bits} bits" if bench.camera.bits else ""]
    filters = ", ".join(step.kind for step in bench.filters)
    parts = (
        (45, _box(45, 64, 22, "#b91c1c"), "Laser", with_unit(bench.source.wavelength, "m")),
        (
            170,
            _box(170, 9, 46, _DARK),
            "SLM",
            bench.slm.device or with_unit(assembly.panel.pitch[1], "m", 3),
        ),
        (300, _lens(300), "Lens", f"f = {with_unit(bench.lens.focal_length, 'm')}"),
        (
            440,
            _box(440, 22, 40, _DARK),
            "Camera",
            ", ".join(filter(None, camera))
            or ("custom" if bench.camera.imperfections else "ideal"),
        ),
        (580, _lettered(580, 54, "Σ"), "Sum", filters or "of spectra"),
        *_second_pass(bench),
    )
    light = _beam((77, 2), (120, _BEAM), (300, _BEAM), (429, 1))
    if bench.second_slm != "computer":
        light += _beam((690, _BEAM), (850, _BEAM), (979, 1))
    labelled = "".join(
        f'{shape}<text x="{x}" y="68"><tspan font-weight="600">{name}</tspan></text>'
        f'<text x="{x}" y="84" fill="#475569">{escape(detail[:24])}</text>'
        for x, shape, name, detail in parts
    )
    return (
        '<svg viewBox="0 0 1050 89" style="display:block;width:100%;max-height:10vh" '
        'font-size="15" text-anchor="middle" '
        'role="img" aria-label="The optical '
        f'bench">{light}{_wire(455, 549)}{_wire(611, 684)}{labelled}</svg>'
    )
