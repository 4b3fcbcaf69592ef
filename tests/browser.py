"""The lab's server and a headless Chromium on it."""

import contextlib
import json
import os
import re
import shutil
import subprocess
import sys

from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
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
def lab_server(*arguments):
    command = [
        sys.executable,
        "-m",
        "jtc_sim",
        "lab",
        *map(str, arguments),
        "--port",
        "0",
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
        self.wait(
            lambda: (
                driver.execute_script("return window.Bokeh?.documents[0]?.is_idle")
                and self.text("verdict")
            )
        )

    def wait(self, condition, seconds=20):
        return WebDriverWait(self.driver, seconds, 0.03).until(lambda _: condition())

    def get(self, name, expression):
        return self.driver.execute_script(f"return {_MODEL}.{expression}", name)

    def set(self, name, value):
        self.driver.execute_script(f"{_MODEL}.value = arguments[1]", name, value)

    def text(self, name):
        return self.get(name, "text")

    def title(self, plot):
        return self.get(plot, "title.text")

    def elements(self, name, selector):
        script = (
            f"return [...Bokeh.index.find_one({_MODEL}).shadow_el.querySelectorAll(arguments[1])]"
        )
        return self.driver.execute_script(script, name, selector)

    def click(self, name, index=0):
        self.elements(name, "button, input")[index].click()

    def choose(self, name, option):
        Select(self.elements(name, "select")[0]).select_by_value(option)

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
