"""The lessons keep their promises, and what the page says names its own controls."""

import re

import numpy as np
import pytest
from labs import shown, state

from jtc_sim.lab import advice
from jtc_sim.lab.image_panel import fitted
from jtc_sim.lab.state import settings_for

KEYS = re.compile(
    r"bench\.|jtc-sim|[a-z_]+\.[a-z_]+|(?<!Grey )\b(method|levels|range|reference): [\w{]"
)


@pytest.mark.parametrize("lesson", range(1, 10))
def test_each_lesson_starts_as_its_text_says(lesson):
    now = shown(state(lesson))
    assert (now.result.truth.found and now.result.verdict == "found") == (lesson not in (3, 7, 9))
    assert all(rule.passed for rule in now.rules)
    assert not any(KEYS.search(advice.in_page_terms(remark)) for remark in now.remarks)


def found_along(lesson, name, values, **settings):
    results = (state(lesson, **settings, **{name: value}).experiment.run() for value in values)
    return "".join("F" if r.truth.found and r.verdict == "found" else "-" for r in results)


@pytest.mark.slow
def test_a_target_that_a_slider_has_lost_is_not_found_again_further_on():
    gains, shares = np.arange(0.4, 1.61, 0.02), np.arange(0, 1, 0.01)
    assert re.fullmatch("-+F+-+", found_along(6, "brightness", gains))
    assert re.fullmatch("-+F+-+", found_along(7, "brightness", gains))
    assert re.fullmatch("F+", found_along(7, "brightness", gains, grey_levels="direction"))
    song, linear = (found_along(5, "noise", shares, method=name) for name in ("song", "linear"))
    assert re.fullmatch("F{92,}-{2,}", song)
    assert linear.rindex("F") < 85
    assert re.fullmatch("F{35,50}-+", found_along(9, "noise", shares, grey_range="each median"))


DMD = {"slm": "dlp6500", "camera": "imx174"}
OUTPUT = {"pitch": "20 um", "shape": [30, 30], "beam_block": "9 mm"}


@pytest.mark.parametrize(
    "bench",
    [
        {"layout": {"separation": [0, 5]}},
        {"layout": {"separation": [0, 100]}},
        {"slm": "lc-2012", "layout": {"separation": [0, 2000]}},
        {"slm": "dlp6500", "second_slm": "same", "spectrum": ["subtract"]},
        {"slm": "dlp6500", "spectrum": ["phase-shift"], "source": {"wavelength": "900 nm"}},
        {"slm": {"modulation": "phase", "phase_depth": 1}},
        {"slm": {"device": "dlp6500", "incidence": "50 deg"}, "source": {"linewidth": "9 nm"}},
        {"second_slm": "dlp6500", "second_source": {"linewidth": "20 nm", "waist": "0.1 mm"}},
        {"source": {"iris": "0.5 mm", "waist": "0.2 mm"}, "lens": {"aperture": "1 mm"}},
        {"second_source": {"iris": "0.1 mm"}, "second_lens": {"aperture": "1 mm"}},
        {"camera": "imx174", "lens": {"focal_length": "10 mm"}, "layout": {"tile": "whole"}},
        {"camera": "imx174", "lens": {"focal_length": "900 mm"}},
        {"camera": {"shape": [50, 50]}, "layout": {"tile": "whole"}},
        {"camera": {"device": "imx174", "shift": ["9 mm", 0], "beam_block": "20 mm"}},
        {"camera": {"device": "imx174", "exposure": "1 us"}},
        {"output_camera": OUTPUT},
        {"output_camera": {"device": "imx174", "exposure": "1 us"}},
    ],
)
def test_a_rules_button_passes_it_and_no_remedy_names_a_key(bench):
    now = state({"scene": {"sample": "letters"}, "bench": bench})
    failed = [rule for rule in now.experiment.check().rules if not rule.passed]
    assert failed
    for rule in failed:
        assert not KEYS.search(advice.in_page_terms(rule.remedy))
        assert not KEYS.search(re.sub("<[^>]*>", "", advice.rules_html([rule], {})))
        if rule.fix:
            mended = now.changed(settings_for(rule.fix)).experiment.check().rules
            assert all(each.passed for each in mended if each.name == rule.name)


@pytest.mark.parametrize(
    ("lesson", "settings", "words"),
    [
        (3, {}, "Set Method to song."),
        (2, {"method": "morphological"}, "Set Method to morphological, normalised."),
        (7, {}, "Set Grey levels to direction."),
        (7, {"method": "morphological"}, "Set Method to song and Grey levels to direction."),
        (7, {"method": "morphological", "grey_levels": "direction"}, "Set Method to song, or"),
        (9, {}, "Set Grey range to each median."),
        (9, {"grey_levels": "exact", "method": "weighted"}, "Grey"),
        (2, {"method": "weighted"}, "Choose a count of Grey levels."),
        (2, {"separation": "0,5"}, "Set Separation to 178 px."),
        (2, {"second_slm": "same"}, "the same peak in the light does not stand out"),
        (6, {"exposure": 1}, "100% of the camera saturates. Shorten Exposure."),
        (4, {"defocus": 50}, "Defocus is 50 mm"),
        (3, {"slm": "dlp6500"}, "SLM: the slices are grey"),
        (8, {"scene": "letters", "exposure": "bracket", "spectrum_filter": "none"}, "Spectrum f"),
    ],
)
def test_causes_and_errors_name_the_controls(lesson, settings, words):
    now = shown(state(lesson, **settings))
    said = [advice.complaint(now.obstacle)] if now.obstacle else now.remarks
    said = " ".join(map(advice.in_page_terms, said))
    assert words in said
    assert not KEYS.search(said)


def test_a_fix_that_would_fail_another_rule_says_so():
    now = shown(state(6, exposure="bracket"))
    assert "But then “Fringes are sampled”" in advice.rules_html(now.rules, now.effects)
    now = shown(state(2, separation="0,100"))
    assert "But then" not in advice.rules_html(now.rules, now.effects)


def test_a_digital_baseline_has_a_result_and_no_light():
    now = shown(state(7, method="normalised"))
    assert (now.result.verdict, now.light) == ("found", None)


@pytest.mark.parametrize("fringes", [30, 130, 190, 215, 390, 410])
def test_fringes_that_are_too_fine_for_the_screen_do_not_look_coarse(fringes):
    line = 1 + np.cos(2 * np.pi * fringes * np.arange(1700) / 1700, dtype=np.float32)
    small = fitted(np.tile(line, (40, 1)), 200, is_smooth=False)[0]
    contrast = np.abs(np.fft.rfft(small))[1:] / 100
    assert contrast[:50].max() > 0.9 if fringes == 30 else contrast[:50].max() < 0.02
