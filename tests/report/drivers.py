"""Stock Chromium and Firefox behind one interface, through Selenium. Playwright can drive only its own Firefox.

Each driver is named by its path, so Selenium never starts its manager, which downloads drivers and sends statistics.
"""

import os
import shutil
import time

from selenium import webdriver
from selenium.common.exceptions import NoSuchElementException
from selenium.webdriver import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from tests.needs import need
from tests.report.browser import CHROMIUM, FLAGS

PREFERENCES = {
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "browser.region.network.url": "",
    "browser.safebrowsing.malware.enabled": False,
    "browser.safebrowsing.phishing.enabled": False,
    "browser.topsites.contile.enabled": False,
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "dom.push.connection.enabled": False,
    "extensions.systemAddon.update.enabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.dns.disabled": True,  # stops whatever this list misses
    "network.proxy.type": 0,
    "network.trr.mode": 5,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "toolkit.telemetry.enabled": False,
    "toolkit.telemetry.unified": False,
    "security.fileuri.strict_origin_policy": True,  # as a reader has it; automation turns it off
}


def _program(*names):
    return need(next(filter(None, map(shutil.which, names)), None), f"{names[0]} is not on PATH")


def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location, options.enable_bidi = need(CHROMIUM, "chromium is not on PATH"), True
    # As under Playwright: the sandbox does not start for root, and a container has little shared memory.
    for flag in [
        *FLAGS,
        "--headless",
        "--no-sandbox",
        "--disable-dev-shm-usage",
        "--host-resolver-rules=MAP * ~NOTFOUND",
    ]:
        options.add_argument(flag)
    return webdriver.Chrome(options, webdriver.ChromeService(_program("chromedriver")))


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location, options.enable_bidi = _program("firefox-esr", "firefox"), True
    options.add_argument("--headless")
    for name, value in PREFERENCES.items():
        options.set_preference(name, value)
    env = {**os.environ, "MOZ_REMOTE_SETTINGS_DEVTOOLS": "1"}  # or a release ignores `services.settings.server`
    return webdriver.Firefox(options, webdriver.FirefoxService(_program("geckodriver"), env=env))


def soon(read, expected):
    """Asserts that `read()` comes to return `expected`."""
    deadline = time.monotonic() + 15
    while (found := read()) != expected and time.monotonic() < deadline:
        time.sleep(0.02)
    assert found == expected, f"{found!r} is not {expected!r}"


class Tab:
    """What a reader can do and see. `errors` holds what the page's scripts raised."""

    def __init__(self, driver):
        self.driver, self.errors = driver, []
        driver.script.add_javascript_error_handler(lambda error: self.errors.append(error.text))

    def resize(self, width, height):
        """A window cannot be made as narrow as a phone, and a viewport can."""
        context = self.driver.current_window_handle
        self.driver.browsing_context.set_viewport(context=context, viewport={"width": width, "height": height})
        soon(lambda: self.value("innerWidth"), width)

    def visit(self, url):
        """From a blank page, as from a link elsewhere."""
        self.driver.get("about:blank")
        self.driver.get(url)

    def value(self, expression, *arguments):
        return self.driver.execute_script(f"return {expression}", *arguments)

    def _visible(self, selector, each, *arguments):
        found = "[...document.querySelectorAll(arguments[0])].filter((each) => each.checkVisibility())"
        return self.value(f"{found}.{each}", selector, *arguments)

    def texts(self, selector):
        return [" ".join(text.split()) for text in self._visible(selector, "map((each) => each.innerText)")]

    def boxes(self, selector):
        return self._visible(selector, "map((each) => each.getBoundingClientRect().toJSON())")

    def click(self, selector, text=""):
        if not (found := self._visible(selector, "find((each) => each.textContent.includes(arguments[1]))", text)):
            raise NoSuchElementException(f"no visible {selector} says {text!r}")
        found.click()

    def press(self, *keys):
        ActionChains(self.driver, duration=0).send_keys(*keys).perform()

    def choose(self, candidate):
        self.value("candidate.scrollIntoView({block: 'center'})")
        Select(self.driver.find_element(By.ID, "candidate")).select_by_visible_text(candidate)

    def search(self, text):
        box = self.driver.find_element(By.ID, "search")
        self.value("arguments[0].select()", box)
        box.send_keys(text)

    def focused(self, selector):
        """Whether the focus is on such an element, and that is on the screen."""
        box = "document.activeElement.getBoundingClientRect()"
        in_view = f"{box}.bottom > 0 && {box}.top < innerHeight"
        return self.value(f"document.activeElement.matches(arguments[0]) && {in_view}", selector)
