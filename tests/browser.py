"""The lab's server and a headless Chromium on it."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys
from html import unescape
from urllib.parse import parse_qsl, urlencode, urlsplit

from selenium import webdriver
from selenium.common.exceptions import JavascriptException
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.actions.wheel_input import ScrollOrigin
from selenium.webdriver.support.select import Select
from selenium.webdriver.support.wait import WebDriverWait

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
DRIVER = shutil.which("chromedriver")
_MODEL = "Bokeh.documents[0].get_model_by_name(arguments[0])"
_FLAGS = (
    "headless disable-gpu disable-quic no-first-run disable-background-networking "
    "disable-component-update disable-sync"
)


@contextlib.contextmanager
def lab_server(*arguments, port=0):
    command = [
        sys.executable,
        "-m",
        "jtc_sim",
        "lab",
        *map(str, arguments),
        "--port",
        str(port),
        "--no-browser",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield re.search(r"http://\S+", server.stdout.readline())[0]
        finally:
            server.kill()


@contextlib.contextmanager
def chromium(downloads):
    options = webdriver.ChromeOptions()
    options.binary_location = CHROMIUM
    is_root = hasattr(os, "geteuid") and os.geteuid() == 0
    for flag in _FLAGS.split() + ["no-sandbox"] * is_root:
        options.add_argument(f"--{flag}")
    preferences = {
        "download.default_directory": str(downloads),
        "profile.default_content_setting_values.automatic_downloads": 1,
    }
    options.add_experimental_option("prefs", preferences)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    driver = webdriver.Chrome(options, webdriver.ChromeService(DRIVER))
    try:
        yield driver
    finally:
        driver.quit()


class Tab:
    def __init__(self, driver, address, size=(1366, 768)):
        self.driver = driver
        metrics = {"width": size[0], "height": size[1], "deviceScaleFactor": 1, "mobile": False}
        driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        driver.get(address)
        self.wait_for_page()

    def wait_for_page(self):
        is_built = (
            "return Bokeh.documents[0].is_idle && !!Bokeh.index.find_one(%s).el.dataset.title"
        )
        self.wait(lambda: self.driver.execute_script(is_built % _MODEL, "scene") and self.asked)

    def wait(self, condition, seconds=60):
        """A script fails while the page is loading."""
        waiting = WebDriverWait(self.driver, seconds, 0.03, [JavascriptException])
        return waiting.until(lambda _: condition())

    @property
    def asked(self):
        """What the server last showed, if the browser's address agrees."""
        shown = dict(parse_qsl(self.get("address", "data.query[0] ?? ''")))
        return shown if shown == dict(parse_qsl(urlsplit(self.driver.current_url).query)) else None

    def wait_for(self, lesson, **settings):
        """Until the page shows this lesson, with these settings and no others."""
        wanted = {name.replace("_", "-"): str(value) for name, value in settings.items()}
        self.wait(lambda: self.asked == {"lesson": str(lesson), **wanted})

    def open(self, lesson, **settings):
        """As Back and Forward do, which is quicker than loading the page."""
        query = urlencode(
            {"lesson": lesson} | {k.replace("_", "-"): v for k, v in settings.items()}
        )
        script = "history.pushState(null, '', arguments[0]); dispatchEvent(new Event('popstate'))"
        visit = self.get("address", "data.visit[0]")
        self.driver.execute_script(script, f"?{query}")
        self.wait(lambda: self.get("address", "data.visit[0]") > visit and self.asked)

    def get(self, name, expression):
        return self.driver.execute_script(f"return {_MODEL}.{expression}", name)

    def set(self, name, value):
        self.driver.execute_script(f"{_MODEL}.value = arguments[1]", name, value)

    def text(self, name):
        """What is written there, without its markup."""
        return unescape(re.sub("<[^>]*>", "", self.get(name, "text")))

    def title(self, plot):
        return self.plot(plot).get_attribute("data-title")

    def peak(self):
        return float(self.title("optical").split()[-1])

    def place(self, plot, x, y):
        """The offset from a plot's middle, in the screen's pixels, of a point of its data."""
        script = f"""const view = Bokeh.index.find_one({_MODEL}), {{x_scale, y_scale}} = view.frame
            const {{width, height}} = view.el.getBoundingClientRect()
            const [, x, y] = arguments
            return [x_scale.compute(x) - width / 2, y_scale.compute(y) - height / 2]"""
        return [round(offset) for offset in self.driver.execute_script(script, plot, x, y)]

    def pointing_at(self, plot, x, y):
        offset = self.place(plot, x, y)
        return ActionChains(self.driver, 20).move_to_element_with_offset(self.plot(plot), *offset)

    def drag(self, plot, start, right, down):
        held = self.pointing_at(plot, *start).click_and_hold()
        held.move_by_offset(right // 2, down // 2).move_by_offset(right // 2, down // 2)
        held.release().perform()

    def zoom(self, plot, right=0, down=0):
        before = self.span(plot)
        origin = ScrollOrigin.from_element(self.plot(plot), right, down)
        for _ in range(4):
            ActionChains(self.driver).scroll_from_origin(origin, 0, -300).perform()
        self.wait(lambda: self.span(plot) < 0.5 * before)

    def span(self, plot):
        return self.get(plot, "x_range.end") - self.get(plot, "x_range.start")

    def elements(self, name, selector):
        script = (
            f"return [...Bokeh.index.find_one({_MODEL}).shadow_el.querySelectorAll(arguments[1])]"
        )
        return self.driver.execute_script(script, name, selector)

    def click(self, name, index=0):
        self.elements(name, "button, input")[index].click()

    def choose(self, name, option):
        Select(self.elements(name, "select")[0]).select_by_visible_text(option)

    def slide(self, name, pixels):
        ActionChains(self.driver).drag_and_drop_by_offset(
            self.elements(name, ".noUi-handle")[0], pixels, 0
        ).perform()

    def plot(self, name):
        return self.driver.execute_script(f"return Bokeh.index.find_one({_MODEL}).el", name)

    def upload(self, path):
        self.driver.execute_script(
            "document.getElementById('upload').click = () => {}"
        )  # no file dialog
        self.click("upload-button")
        self.wait(
            lambda: self.driver.execute_script(
                "return !!document.getElementById('upload').onchange"
            )
        )
        self.driver.find_element("id", "upload").send_keys(str(path))

    def errors(self):
        return [
            entry["message"]
            for entry in self.driver.get_log("browser")
            if entry["level"] == "SEVERE"
        ]

    def requests(self):
        events = [
            json.loads(entry["message"])["message"] for entry in self.driver.get_log("performance")
        ]
        sent = [
            event["params"]["request"]["url"]
            for event in events
            if event["method"] == "Network.requestWillBeSent"
        ]
        return sent + [
            event["params"]["url"]
            for event in events
            if event["method"] == "Network.webSocketCreated"
        ]
