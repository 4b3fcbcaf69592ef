"""In a real browser: each lesson's "Try" shows what it promises, on any screen."""

import io

import numpy as np
import pytest
from browser import Tab
from PIL import Image

from jtc_sim.lab.lessons import LESSONS

pytestmark = pytest.mark.xdist_group("browser")
slow = pytest.mark.slow
PLOTS = "slm", "spectrum", "sum", "output", "optical", "digital", "profile", "scene"


def on_screen(tab, plot):
    """The brightness of the pixels inside a plot's axes."""
    (left, top), (right, bottom) = (
        tab.place(plot, tab.get(plot, f"x_range.{x}"), tab.get(plot, f"y_range.{y}"))
        for x, y in (("start", "end"), ("end", "start"))
    )
    pixels = np.asarray(
        Image.open(io.BytesIO(tab.plot(plot).screenshot_as_png)).convert("L"), float
    )
    row, col = np.array(pixels.shape) // 2
    return pixels[row + top + 2 : row + bottom - 2, col + left + 2 : col + right - 2]


@slow
@pytest.mark.parametrize("separation", [45, 105, 120])
def test_fringes_on_the_screen_have_youngs_period(tab, separation):
    tab.open(1, separation=f"0,{separation}")
    period = 633e-6 * 120 / (separation * 8e-3)  # mm

    def is_right():
        line = on_screen(tab, "spectrum").mean(axis=0)
        fringes = np.abs(np.fft.rfft(line - line.mean())).argmax()
        return abs(fringes - tab.span("spectrum") / period) < 1

    tab.wait(is_right)
    places = sorted(tab.get("output-dots", "data.x"))
    assert places == pytest.approx(np.array([-1, 0, 1]) * separation * 8e-3)
    assert (on_screen(tab, "output") > 238).sum() > 3 * 40


def test_play_grows_the_peak(tab):
    tab.open(4)
    whole = tab.peak()
    tab.click("play")
    tab.wait(lambda: tab.peak() < whole and tab.get("play", "label") == "■ Stop")
    assert tab.title("sum") != "Running sum: 7 of 7"


@slow
@pytest.mark.parametrize(
    ("lesson", "steps"),
    [
        (3, [(None, None, False), ("Method", "song", True)]),
        (5, [("Noise", 0.99, False), ("Noise", 0.92, True), ("Method", "linear", False)]),
        (6, [("Brightness", 0.4, False), ("Brightness", 1, True), ("Focal length", 30, False)]),
        (
            7,
            [
                *[(None, None, False), ("Grey levels", "direction", True)],
                *[("Brightness", 0.4, True), ("Brightness", 1.6, True)],
            ],
        ),
        (
            9,
            [
                *[(None, None, False), ("Grey range", "each median", True)],
                *[("Noise", 0.3, True), ("Noise", 0.6, False)],
            ],
        ),
    ],
)
def test_what_is_tried_finds_or_loses_the_target(tab, lesson, steps):
    tab.open(lesson)
    for control, value, is_found in steps:
        if control:
            before = tab.asked
            tab.set(control, value)
            tab.wait(lambda before=before: tab.asked not in (before, None))
        assert tab.text("verdict").startswith("Target found" if is_found else "Target missed")


@slow
def test_a_saturated_camera_fails_a_rule(tab):
    tab.open(6)
    assert "✗" not in tab.text("rules")
    tab.set("Exposure", 1)
    tab.wait_for(6, exposure=10)
    assert "✗ Exposure suits the camera: 100% of its pixels saturate" in tab.text("rules")
    tab.click("rules")
    tab.wait_for(6)
    assert "Target found" in tab.text("verdict")


@slow
def test_real_parts_count_again_on_the_blaze_with_a_bracket(tab):
    tab.open(8)
    assert tab.title("digital") == "Digital: peak 4096"
    assert tab.peak() < 1000
    assert "order 3 has 24% of the light" in tab.text("facts")
    assert "overexposed" in tab.text("facts")
    tab.set("Wavelength", 532)
    tab.click("Exposure bracket")
    tab.wait_for(8, wavelength=532, exposure="bracket")
    assert "order 4 has 95% of the light" in tab.text("facts")
    assert tab.peak() == pytest.approx(4096, rel=0.02)
    assert "✗" not in tab.text("rules")


_TITLE_HEIGHT = "return parseFloat(getComputedStyle(arguments[0], '::before').height)"
_ROOM_ABOVE = "return parseFloat(getComputedStyle(arguments[0]).marginTop)"


@slow
@pytest.mark.parametrize("size", [(1366, 768), (768, 1024), (1024, 768)])
def test_every_lesson_is_reachable_and_its_plots_fit(driver, address, size):
    tab = Tab(driver, address, size)

    def is_inside(element):
        box = element.rect
        return box["x"] + box["width"] <= size[0] + 1 and box["y"] + box["height"] <= size[1] + 1

    def is_readable(name):
        plot = tab.plot(name)
        has_room = driver.execute_script(_TITLE_HEIGHT, plot) <= driver.execute_script(
            _ROOM_ABOVE, plot
        )
        sides = tab.get(name, "inner_width"), tab.get(name, "inner_height")
        return is_inside(plot) and has_room and min(sides) >= 110

    assert all(map(is_inside, tab.elements("lessons", "button")))
    for index, lesson in enumerate(LESSONS):
        tab.click("lessons", index)
        tab.wait_for(lesson.name)
        assert lesson.to_try in tab.text("lesson")
        tab.wait(lambda: all(map(is_readable, PLOTS)))
    assert all(is_inside(tab.plot(name)) for name in ("Scene", "Exposure", "zoom-out"))
