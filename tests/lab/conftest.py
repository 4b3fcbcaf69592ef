"""One server and one headless Chromium for all the browser tests."""

import contextlib

import browser
import pytest
from browser import Tab


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="session")
def driver(downloads):
    if not (browser.CHROMIUM and browser.DRIVER):
        pytest.skip("chromium and chromedriver are not on the PATH")
    with browser.chromium(downloads) as driver:
        yield driver


@pytest.fixture(scope="session")
def address(driver):
    with browser.lab_server() as address:
        yield address


def require_quiet(tab, address):
    """Whatever a test does, the page must log no error and ask no other host."""
    assert tab.errors() == []
    own = address, address.replace("http", "ws"), "data:", "blob:", "chrome:", "about:"
    assert [url for url in tab.requests() if not url.startswith(own)] == []


@pytest.fixture
def tab(driver, address):
    driver.get("about:blank")
    driver.get_log("browser"), driver.get_log("performance")  # those of earlier tests
    yield (tab := Tab(driver, address))
    require_quiet(tab, address)


@pytest.fixture
def own_tab(driver, tmp_path):
    """Opens a lab that is started with a config's text."""
    with contextlib.ExitStack() as stack:

        def start(config):
            (tmp_path / "own.yaml").write_text(config, encoding="utf-8")
            address = stack.enter_context(browser.lab_server(tmp_path / "own.yaml"))
            driver.get("about:blank")
            driver.get_log("browser"), driver.get_log("performance")
            stack.callback(driver.get, "about:blank")
            stack.callback(require_quiet, tab := Tab(driver, address), address)
            return tab

        yield start
