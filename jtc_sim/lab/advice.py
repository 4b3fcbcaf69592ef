"""What the page says of a run, naming its controls and not a config's keys."""

import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from html import escape
from typing import Any
from urllib.parse import urlencode

from jtc_sim.experiment import Result, Workspace
from jtc_sim.experiment.causes import FLOODED
from jtc_sim.experiment.summary import claim, headline, percentage
from jtc_sim.lab.controls import CONTROLS, numbers
from jtc_sim.lab.state import FURTHER_KEYS, Settings, State, settings_for, title_of
from jtc_sim.optics.bench import OpticalRun
from jtc_sim.optics.rules import Rule
from jtc_sim.schema.errors import InputError
from jtc_sim.schema.model import as_list

_MOST_EMPTY = 0.95  # of the camera's pixels
_MOST_LISTED = 4  # rules that pass
_NAMES = FURTHER_KEYS | {key: each.title for each in CONTROLS.values() for key in each.sets}
_PHRASES = {
    r"method: song with levels: direction": "Method to song and Grey levels to direction",
    r"method: \{name: morphological, normalise: true\}": "Method to morphological, normalised",
    r"(Quantise( it)? with(, say,)?|Set) levels: (\{count: )?(\d+)(, range: \[low, high\]\})?": (
        r"Set Grey levels to \5"
    ),
    r"Set levels: direction": "Set Grey levels to direction",
    r"Set method: ": "Set Method to ",
    r"Cut the reference from an image at.*per-frame\}": "Set Grey range to each median",
    r"Raise it, or give levels a range": "Choose a count of Grey levels",
    r"Give bench\.\w*source more power, or less attenuation": "Choose another Camera",
    r"Or ask for the preview: .*": "Then upload that file.",
    r"Use one of at least": "Choose a device of at least",
    r"separation to \[0, (\d+)\]": r"separation to \1 px",
    r"; `jtc-sim budget` (ranks them|gives the tolerances)": "",
    r"Leave bench\.layout out": "Set Separation to auto",
    r"Set bench\.slm\.modulation to complex": "Set SLM to ideal",
    r"; an ideal one has coupled_phase: false": "",
    r"Crop or scale the reference down": "Draw a smaller Reference",
    r"Use another laser, or another": "Change Wavelength, or choose another",
    r"(End|[Aa]dd '\w+' to) bench\.spectrum": r"\1 the Spectrum filter",
    r"compute\.precision: single, ": "",
    r"Lower search\.overlap\.": "",
    r"\(--reference FILE\), or a crop of the scene: .*": "or draw a Reference on the scene.",
    r"a focal length": "a Focal length",
}


def _words(key: str) -> str:
    return re.sub(r"[._]", " ", key.removeprefix("bench."))


def in_page_terms(text: str) -> str:
    for phrase, replacement in _PHRASES.items():
        text = re.sub(phrase, replacement, text)
    return re.sub(r"\bbench(\.\w+)+", lambda key: _NAMES.get(key[0], f"the {_words(key[0])}"), text)


def complaint(error: InputError) -> str:
    if not error.key:
        return in_page_terms(error.message)
    name = _NAMES.get(error.key, _words(error.key))
    return f"{name[0].upper()}{name[1:]}: {in_page_terms(error.message)}"


def _as_shown(name: str, value: str) -> str:
    if "," in value and name != "spectrum-filter":
        rows, cols = numbers(value, 2)
        return f"{cols:g} px" if name == "separation" and not rows else f"{rows:g} × {cols:g}"
    return f"{value} mm" if name == "focal-length" else value


def button(settings: Settings) -> str:
    """One that asks for the settings; see address.js."""
    steps = (f"{title_of(name)} to {_as_shown(name, value)}" for name, value in settings.items())
    label = escape(f"Set {' and '.join(steps)}")
    return f'<button class="fix" data-set="{escape(urlencode(settings))}">{label}</button>'


def exposure_rule(run: OpticalRun) -> Iterator[Rule]:
    """The design rules know no light, so they cannot tell this."""
    first, camera = run.first_pass, run.assembly.bench.camera
    if camera.capacity:
        is_set = not isinstance(camera.exposure, str)
        yield Rule.of(
            "Exposure suits the camera",
            "camera",
            first.saturated <= FLOODED and first.empty <= _MOST_EMPTY,
            f"{first.saturated:.0%} of its pixels saturate, and {first.empty:.0%} are empty",
            f"at most {FLOODED:.0%} and {_MOST_EMPTY:.0%}",
            "Choose more Camera bits, or another Camera.",
            {"camera.exposure": "auto"} if is_set else None,
        )


def side_effects(state: State, rules: list[Rule], workspace: Workspace) -> dict[str, list[str]]:
    """For each failed rule with a fix, the rules that pass now and would then fail."""
    effects, failed = {}, {rule.name for rule in rules if not rule.passed}
    for rule in (rule for rule in rules if rule.fix):
        with contextlib.suppress(InputError):  # which pressing the button will tell
            after = state.changed(settings_for(rule.fix)).experiment.check(workspace).rules
            effects[rule.name] = [r.name for r in after if not (r.passed or r.name in failed)]
    return effects


def _remedy(rule: Rule, broken: list[str]) -> str:
    if not rule.fix:
        return escape(in_page_terms(rule.remedy))
    names = " and ".join(f"“{name}”" for name in broken)
    caution = f" But then {names} will fail, so another control must change too." * bool(broken)
    return button(settings_for(rule.fix)) + escape(caution)


def rules_html(rules: list[Rule], effects: Mapping[str, list[str]]) -> str:
    failed = (
        f'<div class="fail"><b>✗ {escape(rule.name)}:</b> {escape(rule.value)} '
        f"(needs {escape(rule.limit)}). {_remedy(rule, effects.get(rule.name, []))}</div>"
        for rule in rules
        if not rule.passed
    )
    passed = [
        f'<div class="pass" title="{escape(rule.value)}">✓ {escape(rule.name)}</div>'
        for rule in rules
        if rule.passed
    ]
    if len(passed) > _MOST_LISTED:
        count = f'<summary class="pass">✓ {len(passed)} rules pass</summary>'
        passed = ["<details>", count, *passed, "</details>"]
    return "".join(("<b>Design rules</b>" if rules else "", *failed, *passed))


def verdict_html(result: Result, before: str = "") -> str:
    missed = result.truth is not None and not result.truth.found
    figures = {
        "discrimination": result.metrics.discrimination,
        "similarity": result.agreement.similarity,
    }
    parts = [f"{percentage(result.match)} matches"]
    parts += [f"{name} {value:.2f}" for name, value in figures.items() if value is not None]
    title = "Target missed" if missed else claim(result).split(" at the best")[0]
    grade = "fail" if missed else {"found": "pass", "partial": "doubt"}.get(result.verdict, "fail")
    return (
        f'{before}<b class="{grade}" title="{escape(headline(result))}">{escape(title)}</b> · '
        f"{' · '.join(parts)}"
    )


def _leaves(tree: Any, key: str) -> Iterator[tuple[str, Any]]:
    if key in ("noise", "bench.spectrum"):
        for step in as_list(tree):
            keys = dict(step) if isinstance(step, dict) else {"kind": step}
            kind = str(keys.pop("kind")).strip().lower()
            is_on_show = key != "noise" or kind in ("gain", "substitutive")
            yield from _leaves(keys if keys or is_on_show else "on", f"{key}.{kind}")
    elif isinstance(tree, dict) and not key.endswith(".crop"):
        for name, branch in tree.items():
            yield from _leaves(branch, f"{key}.{name}".lstrip("."))
    elif tree is not None:
        yield key, tree


def _brief(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(f"{key} {_brief(item)}" for key, item in value.items())
    text = f"{value:g}" if isinstance(value, float) and math.isfinite(value) else str(value)
    return text if len(text) < 40 else f"{text:.38}…"


def also_set(state: State) -> list[str]:
    """All of the config that no control shows."""
    shown = {key for control in CONTROLS.values() for key in control.sets} | {"format", "scene"}
    shown |= {"reference.crop"} if state.value("reference") else set()
    return [
        f"{_words(key)}: {_brief(value)}"
        for key, value in _leaves(state.experiment.document.written, "")
        if key not in shown and not key.startswith("sweep.")
    ]
