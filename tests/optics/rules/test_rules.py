"""Design rules and their remedies."""

import re

import pytest
from experiments import coin, failed, letters, run

from jtc_sim import InputError


@pytest.mark.parametrize(
    ("method", "bench", "remedy"),
    [
        ("linear", {"slm": "dlp6500"}, "binary slices"),
        ("song", {"slm": "lc-2012", "spectrum": "phase-shift"}, "'subtract'"),
        (
            "song",
            {"slm": {"device": "pluto-2", "coupled_phase": True}, "spectrum": "phase-shift"},
            "coupled",
        ),
        ("rotation-tolerant", {"slm": "pluto-2"}, "complex"),
        ("song", {"second_slm": "dlp6500"}, "binarise"),
        ("song", {"slm": {"shape": [20, 20]}}, "larger bench.slm"),
        ("song", {"layout": {"separation": [0, 5]}}, "cover each other"),
        ("song", {"spectrum": [lambda spectrum: spectrum[1:]]}, "must return"),
    ],
)
def test_what_a_bench_cannot_do_is_refused_with_the_remedy(method, bench, remedy):
    with pytest.raises(InputError, match=remedy):
        run(method, **bench)


@pytest.mark.parametrize(
    ("changes", "name", "key"),
    [
        ({"bench.lens.focal_length": "5 mm"}, "Fringes are sampled", "bench.lens.focal_length"),
        (
            {"bench.lens.focal_length": "300 mm"},
            "Camera holds the spectrum",
            "bench.lens.focal_length",
        ),
        (
            {"bench.second_slm.shape": [150, 300]},
            "Second SLM holds the spectrum",
            "bench.lens.focal_length",
        ),
        (
            {"bench.second_lens.aperture": "0.5 mm"},
            "Beam covers the spectrum",
            "bench.second_lens.aperture",
        ),
        (
            {"bench.source.waist": "2 mm", "bench.second_slm.pitch": "36 um"},
            "Beam covers the spectrum",
            "bench.source.waist",
        ),
        ({"bench.lens.aperture": "1 mm"}, "Beam covers the images", "bench.lens.aperture"),
        ({"bench.output_camera": "imx174"}, "Output is sampled", "bench.second_lens.focal_length"),
        (
            {"bench.output_camera": "imx174", "bench.second_lens.focal_length": 2},
            "Output lands on the output camera",
            "bench.second_lens.focal_length",
        ),
    ],
)
def test_each_rules_remedy_mends_it(changes, name, key):
    experiment = letters(**changes)
    value = re.search(r"at (?:least|most) (\d+ mm)", failed(experiment)[name].remedy)[1]
    assert failed(experiment)[name].fix == {key: value}
    assert name not in failed(experiment.with_values({key: value}))


@pytest.mark.parametrize(
    ("changes", "name"),
    [
        ({"camera.beam_block": "15 mm"}, "Beam block spares half the spectrum"),
        ({"output_camera.beam_block": "15 mm"}, "Beam block spares the window"),
        ({"source": {"iris": "0.5 mm", "waist": "0.3 mm"}}, "Beam covers the images"),
    ],
)
def test_a_remedy_names_every_stop_and_block(changes, name):
    experiment = letters(**{f"bench.{key}": value for key, value in changes.items()})
    advice = re.findall(r"(bench\.\S+) at \w+ ([\d.]+ \w+)", failed(experiment)[name].remedy)
    assert failed(experiment)[name].fix == dict(advice)
    assert name not in failed(experiment.with_values(dict(advice)))


def test_a_shifted_camera_holds_less_of_the_spectrum():
    name, key = "Camera holds the spectrum", "bench.camera.shift"
    rule = failed(letters(**{key: [0, "15 mm"]}))[name]
    assert "× 0% of one order" in rule.value
    most = float(re.search(r", ([\d.]+) mm\]", rule.remedy)[1]) / 1e3
    assert name not in failed(letters(**{key: [0, most]}))
    assert name in failed(letters(**{key: [0, 1.01 * most]}))


def test_a_whole_wave_of_phase_shows_nothing():
    for depth, fails in ((0.5, False), (1, True), (1.5, False)):
        experiment = coin(slm={"modulation": "phase", "phase_depth": depth})
        assert ("Bright and dark pixels differ" in failed(experiment)) == fails


def test_output_remedies_hold_to_the_number():
    name = "Output is sampled"
    shared = coin(slm="pluto-2", camera="imx250", second_slm="same", output_camera="imx273")
    pitch = re.search(r"pixels of (\S+ µm)", failed(shared)[name].remedy)[1]
    assert name not in failed(shared.with_values({"bench.output_camera.pitch": pitch}))


def test_failed_rules_are_warnings_and_the_bench_still_runs():
    result = letters(**{"bench.lens.focal_length": "8 mm", "bench.layout.tile": "whole"}).run()
    assert any("Fringes are sampled" in warning for warning in result.warnings)
    assert result.optical.shape == result.digital.shape


def test_time_per_correlation_follows_the_slowest_device():
    assert letters().check().seconds == pytest.approx(2 / 166 + 1 / 60)
    assert letters(**{"bench.accumulate": "on-chip"}).check().seconds == pytest.approx(
        1 / 166 + 1 / 60
    )
    assert letters(
        **{"bench.spectrum": "subtract", "bench.camera.exposure": 0.1}
    ).check().seconds == pytest.approx(0.7 + 1 / 60)


def test_remedies_name_only_what_can_help():
    shared = failed(coin(slm="pluto-2", camera="imx174", second_slm="same", output_camera="imx174"))
    assert "2.93 µm or less" in shared["Output is sampled"].remedy
    assert "focal length" not in shared["Output is sampled"].remedy
    narrow = coin(camera={"pitch": "24 um", "shape": [80, 363]}, second_slm={"shape": [145, 145]})
    assert "Second SLM holds the spectrum" not in failed(narrow)


@pytest.mark.parametrize(
    "bench",
    [
        {"layout": {"separation": [0, 80]}},
        {"slm": {"modulation": "phase", "phase_depth": 1}},
        {"camera": {"shape": [60, 60]}},
        {"camera": {"device": "imx174", "shift": [0, "15 mm"]}},
        {"second_slm": "dlp6500", "spectrum": ["subtract", {"kind": "power-law", "k": 0.3}]},
    ],
)
def test_a_rules_fix_passes_it(bench):
    name, rule = next(iter(failed(coin(**bench)).items()))
    assert name not in failed(coin(**bench).with_values(rule.fix))


def test_a_refusal_carries_the_fix():
    with pytest.raises(InputError) as raised:
        coin(second_slm="dlp6500").run()
    assert raised.value.key == "bench.second_slm"
    assert coin(second_slm="dlp6500").with_values(raised.value.fix).run().truth.found
