"""Headless Chromium, for pages that have to work from a file and without a network."""

import json
import os
from pathlib import Path
from typing import Any, cast

from selenium.webdriver.chrome.options import Options
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.chrome.webdriver import WebDriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.common.by import By
from selenium.webdriver.remote.webelement import WebElement

from .process import PATIENCE_S

FLAGS = (
    "--headless",
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--disable-dev-shm-usage",
    "--force-prefers-reduced-motion",
    # Neither a page nor Chromium itself can look up a host.
    "--host-resolver-rules=MAP * ~NOTFOUND",
)

Target = str | WebElement  # a CSS selector stands for its first match


class Browser:
    """One tab. Clicks and keys go through Chromium's input handling, as a person's do."""

    def __init__(self, chromium: str, chromedriver: str) -> None:
        options: Any = Options()
        options.binary_location = chromium
        for flag in FLAGS:
            options.add_argument(flag)
        if os.geteuid() == 0:
            options.add_argument("--no-sandbox")  # without which it refuses to run as root
        options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
        options.add_experimental_option("perfLoggingPrefs", {"enablePage": False})
        options.ignore_local_proxy_environment_variables()
        self.driver: Any = WebDriver(service=Service(chromedriver), options=options)
        self.driver.set_page_load_timeout(PATIENCE_S)
        self.opened: set[str] = set()

    def quit(self) -> None:
        self.driver.quit()

    def open(
        self, path: Path, *, dark: bool = False, width: int = 1280, fragment: str = ""
    ) -> "Browser":
        """Loads the file afresh, and checks that it loaded cleanly."""
        assert path.is_file(), path
        self.driver.get("about:blank")
        metrics = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", metrics)
        self.prefer(dark=dark)
        self.opened.add(path.resolve().as_uri())
        self.driver.get(path.resolve().as_uri() + (f"#{fragment}" if fragment else ""))
        self.settle()
        self.check()
        return self

    def prefer(self, *, dark: bool) -> None:
        scheme = {"name": "prefers-color-scheme", "value": "dark" if dark else "light"}
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": [scheme]})

    def settle(self) -> None:
        """Waits until what the page has scheduled for its next frame is drawn."""
        self.driver.execute_async_script(
            "requestAnimationFrame(() => requestAnimationFrame(arguments[0]))"
        )

    def script(self, source: str, *args: object) -> Any:
        """Runs the body of a function in the page, and gives what it returns."""
        return self.driver.execute_script(source, *args)

    def find(self, target: Target) -> WebElement:
        if isinstance(target, WebElement):
            return target
        found = self.find_all(target)
        assert found, f"nothing matches {target}"
        return found[0]

    def find_all(self, selector: str) -> list[WebElement]:
        return list(self.driver.find_elements(By.CSS_SELECTOR, selector))

    def text(self, target: Target = "body") -> str:
        """The text as it is rendered, so without what is hidden."""
        return str(self.script("return arguments[0].innerText", self.find(target)))

    def texts(self, selector: str) -> list[str]:
        source = "return [...document.querySelectorAll(arguments[0])].map(e => e.innerText)"
        return list(self.script(source, selector))

    def attribute(self, target: Target, name: str) -> str | None:
        source = "return arguments[0].getAttribute(arguments[1])"
        value: str | None = self.script(source, self.find(target), name)
        return value

    @property
    def focused(self) -> WebElement:
        element: WebElement = self.driver.switch_to.active_element
        return element

    def hover(self, target: Target, at: tuple[float, float] | None = None) -> None:
        """Moves the mouse to the middle of an element, or `at` pixels from its top left corner."""
        x, y = self._reveal(target, at)
        self._mouse("mouseMoved", x, y)
        self.settle()

    def click(self, target: Target, at: tuple[float, float] | None = None) -> None:
        """Fails if something else covers that point."""
        x, y = self._reveal(target, at)
        self._mouse("mouseMoved", x, y)
        for event in ("mousePressed", "mouseReleased"):
            self._mouse(event, x, y, button="left", clickCount=1)
        self.settle()

    def press(self, *keys: str) -> None:
        """Types text, or members of selenium's Keys, into whatever has the focus."""
        actions = cast(Any, ActionChains)(self.driver)  # which has no annotations
        actions.send_keys(*keys)
        actions.perform()
        self.settle()

    def check(self) -> None:
        """Fails on any error or warning in the console, or any request, since the last check."""
        console = self.driver.get_log("browser")
        problems = [line["message"] for line in console if line["level"] in ("SEVERE", "WARNING")]
        for line in self.driver.get_log("performance"):
            event = json.loads(line["message"])["message"]
            if event["method"] != "Network.requestWillBeSent":
                continue
            url = event["params"]["request"]["url"].partition("#")[0]
            is_ours = event["params"]["documentURL"].partition("#")[0] in self.opened
            if is_ours and url not in self.opened and not url.startswith(("data:", "blob:")):
                problems.append(f"a request for {url}")
        assert not problems, "\n".join(problems)

    def _reveal(self, target: Target, at: tuple[float, float] | None) -> tuple[float, float]:
        """Scrolls a point of an element into view, and gives its place in the window."""
        x, y, is_on_top = self.script(
            """
            const [element, at] = arguments;
            const point = () => {
                const box = element.getClientRects()[0];
                const [x, y] = at ?? [box.width / 2, box.height / 2];
                return [box.left + x, box.top + y];
            };
            const isOnTop = () => element.contains(document.elementFromPoint(...point()));
            if (!isOnTop()) {
                element.scrollIntoView({block: "nearest", inline: "center", behavior: "instant"});
                scrollBy({top: point()[1] - innerHeight / 2, behavior: "instant"});
            }
            return [...point(), isOnTop()];
            """,
            self.find(target),
            at,
        )
        assert is_on_top, f"{target} is covered at {x}, {y}"
        return x, y

    def _mouse(self, event: str, x: float, y: float, **more: object) -> None:
        parameters = {"type": event, "x": x, "y": y, **more}
        self.driver.execute_cdp_cmd("Input.dispatchMouseEvent", parameters)
