"""In a real browser: a control changes only itself, and the page shows the truth."""

import json
import re

import numpy as np
import pytest
from labs import state
from photographs import photograph
from PIL import Image

from jtc_sim.experiment.examples import example
from jtc_sim.storage.yaml_text import dump_yaml

pytestmark = pytest.mark.xdist_group("browser")
slow = pytest.mark.slow
BLOCKED = "scene: {sample: letters}\nbench: {slm: dlp6500, second_slm: same}"


@slow
def test_grey_levels_come_back_with_their_range(own_tab):
    tab = own_tab(dump_yaml(example("thermal").written))
    first = tab.text("verdict"), tab.peak()
    assert "Target found" in first[0]
    tab.choose("Grey levels", "default")
    tab.wait_for("yours", grey_levels="default")
    assert tab.peak() != first[1]
    tab.choose("Grey levels", "8")
    tab.wait_for("yours")
    assert (tab.text("verdict"), tab.peak()) == first


@slow
def test_a_config_is_shown_as_it_is_and_keeps_its_keys(own_tab):
    tab = own_tab(
        """
        scene: {sample: letters}
        noise: [{kind: gain, gain: [0.8, 1.2]}, {kind: gaussian, sigma: 10}]
        levels: {count: 8, range: [0, 256]}
        method: {name: weighted, tolerance: 2}
        bench: {spectrum: [subtract, clip], camera: {exposure: 3 ms, beam_block: 0.2 mm}}
        """
    )
    first = tab.peak()
    assert tab.get("Brightness", "title") == "Brightness: drawn from × 0.8 to 1.2"
    assert not tab.get("Brightness", "show_value")
    assert tab.get("Noise", "title") == "Noise (and gaussian)"
    assert tab.get("Spectrum filter", "value") == "subtract, clip"
    assert "noise gaussian sigma: 10" in tab.text("facts")
    tab.choose("Method", "song")
    tab.wait_for("yours", method="song")
    assert "tolerance" not in tab.text("facts")
    tab.choose("Method", "weighted")
    tab.wait_for("yours")
    assert "method tolerance: 2" in tab.text("facts")
    assert tab.peak() == first
    tab.choose("Camera", "imx174")
    tab.wait_for("yours", camera="imx174")
    assert "exposure 3 ms" in tab.text("facts")
    assert "camera beam block: 0.2 mm" in tab.text("facts")


@slow
def test_a_config_that_cannot_be_run_stays_the_users_until_it_is_fixed(own_tab):
    tab = own_tab(BLOCKED)
    assert "✗ Second SLM can show the spectrum" in tab.text("rules")
    assert tab.text("verdict") == "Not run"
    tab.set("Noise", 0.1)
    tab.wait_for("yours", noise=0.1)
    assert [tab.get(name, "value") for name in ("Scene", "SLM")] == ["letters", "dlp6500"]
    assert tab.text("verdict") == "Not run"
    tab.click("rules")
    tab.wait_for("yours", noise=0.1, spectrum_filter="binarise")
    assert "✗ Second SLM can show the spectrum" not in tab.text("rules")
    assert tab.peak() > 0


@slow
def test_an_impossible_change_is_undone_alone_and_comes_with_its_fix(tab):
    tab.driver.execute_script(
        """const model = (name) => Bokeh.documents[0].get_model_by_name(name)
        model("Scene").value = "letters"
        model("Second SLM").value = "dlp6500" """
    )
    tab.wait(lambda: "That change was not made" in tab.text("message"))
    tab.wait(lambda: tab.get("Second SLM", "value") == "ideal")
    tab.wait_for(1, scene="letters")
    assert "bench." not in tab.text("message")
    tab.click("message")
    tab.wait_for(1, scene="letters", second_slm="dlp6500", spectrum_filter="binarise")


@slow
def test_a_failed_rule_has_a_button_that_mends_it(tab):
    tab.open(2)
    tab.slide("Separation", -110)
    tab.wait(lambda: "✗ Orders are apart" in tab.text("rules") and tab.asked)
    assert "Set Separation to 178 px" in tab.text("rules")
    tab.wait(lambda: tab.asked and tab.asked["separation"] == f"0,{tab.get('Separation', 'value')}")
    tab.click("rules")
    tab.wait_for(2, separation="0,178")
    assert "✗" not in tab.text("rules")


@slow
def test_an_exposure_that_is_taken_off_auto_gives_the_same_light(tab):
    tab.open(8, scene="letters", wavelength=532, exposure="bracket")
    assert [tab.get(f"Exposure {word}", "active") for word in ("auto", "bracket")] == [False, True]
    tab.open(2, camera="orca-flash4")
    assert "behind OD" in tab.text("facts")
    before = tab.peak()
    tab.click("Exposure auto")
    tab.wait(lambda: "exposure" in (tab.asked or ()))
    assert tab.peak() == pytest.approx(before, rel=0.01)


@slow
@pytest.mark.parametrize("start", ["play", "stepper"])
def test_play_and_the_stepper_wait_for_a_slow_run(tab, start):
    tab.open(4)
    tab.choose("Camera", "orca-flash4")
    tab.click("play") if start == "play" else tab.set("stepper", 3)
    last = 7 if start == "play" else 3
    tab.wait(lambda: tab.title("sum") == f"Running sum: {last} of 7")
    tab.wait(lambda: tab.get("stepper", "value") == last and tab.get("play", "label") == "▶ Play")
    assert tab.asked["camera"] == "orca-flash4"
    assert ("With all 7" in tab.text("verdict")) == (last < 7)
    tab.set("stepper", 0)
    tab.wait(lambda: tab.title("slm") == "SLM: both images")
    assert tab.title("sum") == "Running sum: 7 of 7"


@slow
def test_play_on_a_chip_ends_at_the_peak_of_all(tab):
    tab.open(6)
    whole = tab.peak()
    tab.click("play")
    tab.wait(lambda: tab.get("stepper", "value") == tab.get("stepper", "end"))
    tab.wait(lambda: tab.get("play", "label") == "▶ Play")
    assert tab.peak() == whole


@slow
@pytest.mark.parametrize(("lesson", "then"), [(3, 6), (4, 5), (4, "linear")])
def test_zooming_sends_finer_samples_and_does_not_carry_over(tab, lesson, then):
    tab.open(lesson)
    whole = tab.get("sum-image", "data.dw[0]")
    for plot in ("sum", "optical", "profile"):
        tab.zoom(plot, 30, 30)
    tab.wait(lambda: tab.get("sum-image", "data.dw[0]") < 0.7 * whole)
    if then == "linear":
        tab.choose("Method", then)
    else:
        tab.click("lessons", then - 1)
    tab.wait(lambda: tab.span("optical") > 140 and tab.span("profile") > 140)
    tab.wait(lambda: tab.span("sum") > 5 and tab.get("sum-image", "data.dw[0]") > 5)
    tab.zoom("sum")
    tab.click("zoom-out")
    tab.wait(lambda: tab.span("sum") > 5 and tab.get("sum-image", "data.dw[0]") > 5)


@slow
def test_hovering_gives_a_pixels_own_value_in_the_present_picture(tab):
    tab.open(5)
    tab.wait(lambda: tab.span("scene") > 250)
    tab.pointing_at("scene", 100, 60).move_by_offset(1, 1).perform()

    def is_true(**settings):
        if not (text := tab.driver.find_element("id", "reading").text):
            return False
        row, col, value = map(int, re.findall(r"\d+", text))
        is_there = (row, col) == pytest.approx((61, 101), abs=3)
        return is_there and value == state(5, **settings).experiment.setup().scene.values[row, col]

    tab.wait(is_true)
    tab.set("Noise", 0)
    tab.wait(lambda: is_true(noise=0))


@slow
def test_controls_with_no_value_are_idle_and_a_configs_own_stays_in_reach(own_tab):
    tab = own_tab("method: normalised\nbench: {source: {wavelength: 1064 nm}}")
    assert "no light was simulated" in tab.text("message")
    assert all(tab.get(name, "disabled") for name in ("Separation auto", "Exposure", "play"))
    tab.set("Wavelength", 500)
    tab.wait_for("yours", wavelength=500)
    assert tab.get("Wavelength", "end") == 1064


@slow
def test_a_drag_pans_the_scene_unless_reference_is_down(tab):
    tab.open(3)
    tab.click("box")
    tab.drag("scene", (60, 4), 40, 30)
    tab.wait(lambda: "reference" in (tab.asked or ()) and not tab.get("box", "active"))
    box = tab.asked["reference"]
    assert [int(part) for part in box.split(",")[:2]] == pytest.approx([4, 60], abs=3)
    start = tab.get("scene", "x_range.start")
    tab.drag("scene", (120, 150), 40, 30)
    tab.wait(lambda: tab.get("scene", "x_range.start") < start - 20)
    tab.set("Noise", 0.1)
    tab.wait_for(3, reference=box, noise=0.1)


@slow
def test_bad_and_oversized_uploads_keep_the_state(tab, tmp_path):
    (tmp_path / "a&b$x$.png").write_text("not an image")
    tab.upload(tmp_path / "a&b$x$.png")
    tab.wait(lambda: "a&amp;b$x$.png: damaged" in tab.get("message", "text"))
    (tmp_path / "huge.png").write_bytes(bytes(31_000_000))
    tab.upload(tmp_path / "huge.png")
    tab.wait(lambda: "larger than 30 MB" in tab.text("message"))
    assert (tab.get("Scene", "value"), tab.get("box", "active")) == ("two-dots", False)


@pytest.mark.slow
def test_an_upload_outlives_a_sample_and_downloads_as_what_run_reproduces(
    tab, tmp_path, downloads, cli
):
    large = np.kron(photograph("camera"), np.ones((3, 4), np.uint8))
    Image.fromarray(large).save(tmp_path / "phone.jpg")
    tab.upload(tmp_path / "phone.jpg")
    tab.wait(lambda: "scaled down from 1536 × 2048" in tab.text("message"))
    first = tab.wait(
        lambda: "scene" in (tab.asked or ()) and tab.get("box", "active") and tab.asked
    )
    tab.wait(lambda: tab.span("scene") > 300)
    tab.drag("scene", (150, 60), 40, 40)
    boxed = tab.wait(lambda: tab.asked != first and tab.asked)
    tab.choose("Scene", "letters")
    tab.wait_for(1, scene="letters")
    assert [boxed["scene"], "phone.jpg"] in tab.get("Scene", "options")
    tab.choose("Scene", "phone.jpg")
    tab.set("Noise", 0.4)
    tab.wait_for(**boxed, noise=0.4)
    tab.driver.refresh()
    tab.wait_for_page()
    tab.wait_for(**boxed, noise=0.4)
    tab.click("yaml")
    tab.click("figure")
    tab.wait(lambda: sorted(p.suffix for p in downloads.iterdir()) == [".png", ".png", ".yaml"])
    peak = json.loads(cli("run", downloads / "lab.yaml", "--json").out)["peak"]
    assert f"row {peak['row']}, column {peak['col']}" in tab.text("verdict")
    assert tab.title("optical") == f"Optical: peak {peak['value']:.5g}"
    assert Image.open(downloads / "lab.png").size == (1920, 1080)


@slow
def test_a_slow_bench_shows_progress(tab):
    tab.open(8)
    tab.choose("Grey levels", "32")
    tab.wait(lambda: "bar" in tab.get("progress", "text"))
    tab.wait_for(8, grey_levels=32)
    assert tab.get("progress", "text") == ""
