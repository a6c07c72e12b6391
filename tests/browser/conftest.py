"""Fixtures that drive headless Chromium against the `explore` servers."""

import os
import shutil
import threading

import pytest
from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.support.ui import WebDriverWait

from harness.web.server import create_server

CHROMIUM_FLAGS = [
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
TIMEOUT_SECONDS = 20
POLL_INTERVAL_SECONDS = 0.02


class Browser(webdriver.Chrome):
    def find(self, selector):
        return self.find_element("css selector", selector)

    def get_texts(self, selector):
        script = "return [...document.querySelectorAll(arguments[0])].map(e => e.textContent)"
        return self.execute_script(script, selector)

    def get_property(self, selector, name):
        """Reads in one call, so it works while the page replaces the element."""
        script = "return document.querySelector(arguments[0])?.[arguments[1]]"
        return self.execute_script(script, selector, name)

    def wait_until(self, condition):
        wait = WebDriverWait(self, TIMEOUT_SECONDS, POLL_INTERVAL_SECONDS)
        return wait.until(lambda _: condition())

    def wait_until_current(self):
        """Waits until the layers are rendered, and no part of the page is stale."""
        script = "return document.querySelector('#layers img') && !document.querySelector('.stale')"
        self.wait_until(lambda: self.execute_script(script))

    def open_page(self, url):
        self.set_viewport(1280)
        self.get(url)
        self.wait_until_current()
        return self

    def is_in_viewport(self, selector):
        """Whether the selector matches, and each match is inside the viewport and uncovered."""
        script = """const elements = [...document.querySelectorAll(arguments[0])];
            return elements.length > 0 && elements.every((element) => {
                const { left, right, top, bottom } = element.getBoundingClientRect();
                const topmost = document.elementFromPoint((left + right) / 2, (top + bottom) / 2);
                return top >= -1 && bottom <= innerHeight + 1
                    && (element.contains(topmost) || topmost.contains(element));
            })"""
        return self.execute_script(script, selector)

    def is_faded(self, selector):
        return float(self.find(selector).value_of_css_property("opacity")) < 0.5

    def is_disabled(self, selector):
        """Whether the element is dimmed, apart from the delayed fade of a stale one."""
        script = """const element = document.querySelector(arguments[0]);
            for (const animation of document.getAnimations()) animation.currentTime = 0;
            return getComputedStyle(element).opacity < 0.5
                && element.closest("[aria-disabled=true]") !== null"""
        return self.execute_script(script, selector)

    def suspend_responses(self):
        """Makes each later request stay pending, as if the server hung."""
        self.execute_script("window.fetch = () => new Promise(() => {})")

    def set_viewport(self, width, height=800):
        metrics = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        self.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)

    def is_within_width(self, width):
        """Resizes the viewport, and returns whether the page needs no horizontal scrolling."""
        self.set_viewport(width)
        return self.execute_script("return document.documentElement.scrollWidth") <= width


class BackgroundServer:
    """Serves `app` from a thread. `start` after `stop` reuses the port."""

    def __init__(self, app, port=0):
        self.app = app
        self.port = port

    def start(self):
        self._server = create_server(self.app, self.port)
        self.port = self._server.port
        self.url = f"http://127.0.0.1:{self.port}/"
        self._thread = threading.Thread(
            target=self._server.serve_forever, args=[POLL_INTERVAL_SECONDS]
        )
        self._thread.start()
        return self

    def stop(self):
        self._server.app = drop_connection  # for the connections that Chromium opened in advance
        self._server.shutdown()
        self._thread.join()  # the port is in use until serve_forever has closed the socket

    __enter__ = start

    def __exit__(self, *_):
        self.stop()


def drop_connection(*_):
    raise ConnectionError


def open_browser():
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium")
    for flag in CHROMIUM_FLAGS:
        options.add_argument(flag)
    if os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    return Browser(options=options, service=Service(shutil.which("chromedriver")))


@pytest.fixture(scope="session")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def server(app):
    with BackgroundServer(app) as server:
        yield server


@pytest.fixture
def page(browser, server):
    yield browser.open_page(server.url)
    browser.get("about:blank")  # ends the page's retries
