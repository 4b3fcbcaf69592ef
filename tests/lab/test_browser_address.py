"""In a real browser: the lecture survives reloads, links and a restart of the server."""

import urllib.request
from urllib.parse import urlsplit

import browser
import pytest
from browser import Tab

pytestmark = pytest.mark.xdist_group("browser")
slow = pytest.mark.slow


@pytest.mark.slow
def test_a_link_reload_back_and_forward_all_show_the_same(driver, address):
    tab = Tab(driver, f"{address}?lesson=5")
    assert tab.get("lessons", "active") == 4
    first = tab.peak()
    for noise in (0.6, 0.5):  # one step of the history
        tab.set("Noise", noise)
        tab.wait_for(5, noise=noise)
    changed = tab.peak()
    tab.click("lessons", 1)
    tab.wait_for(2)
    driver.back()
    tab.wait_for(5, noise=0.5)
    driver.back()
    tab.wait_for(5)
    assert (tab.peak(), tab.get("Noise", "value")) == (first, 0.9)
    driver.forward()
    tab.wait_for(5, noise=0.5)
    driver.refresh()
    tab.wait_for_page()
    assert (tab.peak(), tab.get("Noise", "value")) == (changed, 0.5)
    tab.click("lessons", 4)
    tab.wait_for(5)
    assert tab.peak() == first


@slow
def test_each_choice_from_a_menu_is_a_step_of_the_history(tab):
    for method in ("linear", "weighted"):
        tab.choose("Method", method)
        tab.wait_for(1, method=method)
    tab.driver.back()
    tab.wait_for(1, method="linear")


@slow
def test_a_page_that_is_come_back_to_gets_a_new_token_and_works(tab, address):
    """A token lasts five minutes, so a page from any cache could not connect."""
    with urllib.request.urlopen(address) as response:
        assert response.headers["Cache-Control"] == "no-store"
    tab.open(2)
    token = "return Object.values(Bokeh.documents)[0].roots()[0].id"
    before = tab.driver.execute_script(token)
    tab.driver.get(f"{address}static/js/bokeh-mathjax.min.js")
    tab.driver.back()
    tab.wait(lambda: tab.driver.execute_script(token) != before)
    tab.wait_for_page()
    tab.set("Noise", 0.2)
    tab.wait_for(2, noise=0.2)
    tab.errors()  # the other page has no icon


@slow
def test_the_address_cannot_name_a_file(driver, address, tmp_path):
    (path := tmp_path / "device.yaml").write_text("pitch: 9 um")
    tab = Tab(driver, f"{address}?lesson=2&slm={path}&bench.slm.device={path}&noise=0.1&<b>=1")
    tab.wait_for(2, noise=0.1)
    assert tab.text("message").count("was left out") == 3
    assert "&lt;b&gt;" in tab.get("message", "text")


@slow
def test_the_page_recovers_when_the_server_is_started_again(driver):
    with browser.lab_server() as address:
        tab = Tab(driver, f"{address}?lesson=2")
        tab.set("Noise", 0.2)
        tab.wait_for(2, noise=0.2)
    tab.wait(lambda: "Start it again" in driver.find_element("id", "lost").text)
    with browser.lab_server(port=urlsplit(address).port):
        tab.wait(lambda: driver.execute_script("return document.getElementById('lost').hidden"))
        tab.wait_for_page()
        tab.choose("Method", "linear")
        tab.wait_for(2, noise=0.2, method="linear")
        driver.get("about:blank")


@slow
def test_two_tabs_do_not_share_state(tab, driver, address):
    first = driver.current_window_handle
    tab.open(4)
    driver.switch_to.new_window("tab")
    other = Tab(driver, address)
    other.choose("Method", "linear")
    other.wait_for(1, method="linear")
    driver.close()
    driver.switch_to.window(first)
    assert (tab.get("Scene", "value"), tab.get("Method", "value")) == ("two-objects", "song")
