"""The system's Chromium and Firefox, started so that they can look up no name and make no request of their own."""

import json
import re
import shutil
import subprocess
from contextlib import contextmanager
from itertools import count
from types import SimpleNamespace

import pytest
from playwright.sync_api import Error, sync_playwright
from websockets.sync.client import connect

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
FIREFOX = shutil.which("firefox-esr") or shutil.which("firefox")
PATIENCE_SECONDS = 180

CHROMIUM_SWITCHES = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
FIREFOX_SETTINGS = {
    "network.dns.disabled": True,
    "network.trr.mode": 5,
    "network.proxy.type": 0,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "dom.push.connection.enabled": False,
    "app.normandy.enabled": False,
    "app.update.disabledForTesting": True,
    "extensions.update.enabled": False,
    "extensions.getAddons.cache.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "browser.newtabpage.enabled": False,
    "browser.region.update.enabled": False,
    "browser.safebrowsing.update.enabled": False,
    "browser.startup.page": 0,
    "services.settings.server": "data:,#remote-settings-dummy/v1",
    "datareporting.healthreport.uploadEnabled": False,
    "datareporting.policy.dataSubmissionEnabled": False,
    "datareporting.usage.uploadEnabled": False,
    "toolkit.telemetry.enabled": False,
    "dom.events.testing.asyncClipboard": True,
}
# WebDriver's codes.
KEYS = {"Backspace": "\ue003", "Enter": "\ue006", "Shift": "\ue008", "Control": "\ue009", "End": "\ue010"}
KEYS |= {"Home": "\ue011", "ArrowLeft": "\ue012", "ArrowRight": "\ue014", "Delete": "\ue017"}


@contextmanager
def chromium():
    if not CHROMIUM:
        pytest.skip("needs Chromium on PATH")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=CHROMIUM_SWITCHES)
        context = browser.new_context(permissions=["clipboard-read", "clipboard-write"], color_scheme="light")
        context.set_default_timeout(1000 * PATIENCE_SECONDS)
        yield context


@contextmanager
def firefox(profile):
    """Playwright drives only its own build of Firefox. A packaged one speaks WebDriver BiDi."""
    if not FIREFOX:
        pytest.skip("needs Firefox on PATH")
    settings = (f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in FIREFOX_SETTINGS.items())
    (profile / "user.js").write_text("".join(settings))
    command = [FIREFOX, "--headless", "--no-remote", "--remote-debugging-port=0", "--profile", profile]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as process:
        try:
            address = next(found[0] for line in process.stderr if (found := re.search(r"ws://127\.0\.0\.1:\d+", line)))
            process.stderr.close()
            options = {"max_size": None, "open_timeout": PATIENCE_SECONDS, "ping_interval": None, "proxy": None}
            with connect(f"{address}/session", **options) as socket:
                yield Firefox(socket)
        finally:
            process.terminate()


class Firefox:
    def __init__(self, socket):
        self._socket, self._serials = socket, count()
        self.send("session.new", capabilities={})

    def send(self, method, **params):
        serial = next(self._serials)
        self._socket.send(json.dumps({"id": serial, "method": method, "params": params}))
        while (reply := json.loads(self._socket.recv(PATIENCE_SECONDS))).get("id") != serial:
            pass
        if reply["type"] == "error":
            raise Error(reply["message"])
        return reply["result"]

    def new_page(self):
        return FirefoxPage(self)


class FirefoxPage:
    """The few methods of Playwright's page that the tests of both browsers use."""

    def __init__(self, browser):
        self._send = browser.send
        self._context = browser.send("browsingContext.create", type="tab")["context"]
        self.keyboard = SimpleNamespace(press=self._press, type=self._type)

    def close(self):
        self._send("browsingContext.close", context=self._context)

    def goto(self, url):
        self._send("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def reload(self):
        self._send("browsingContext.reload", context=self._context, wait="complete")

    def evaluate(self, function, argument=None):
        call = f"(async () => JSON.stringify([await ({function})({json.dumps(argument)})]))()"
        reply = self._send("script.evaluate", expression=call, target={"context": self._context}, awaitPromise=True)
        if reply["type"] == "exception":
            raise Error(reply["exceptionDetails"]["text"])
        return json.loads(reply["result"]["value"])[0]

    def click(self, selector, click_count=1):
        locate = """(selector) => {
          const node = document.querySelector(selector);
          node.scrollIntoView({ block: "center" });
          const { x, y, width, height } = node.getBoundingClientRect();
          return { x: Math.round(x + width / 2), y: Math.round(y + height / 2) };
        }"""
        clicks = [{"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}] * click_count
        self._act("pointer", [{"type": "pointerMove", **self.evaluate(locate, selector)}, *clicks])

    def _press(self, chord):
        keys = [KEYS.get(key, key) for key in chord.split("+")]
        downs = [{"type": "keyDown", "value": key} for key in keys]
        self._act("key", downs + [{"type": "keyUp", "value": key} for key in reversed(keys)])

    def _type(self, text):
        keys = text.replace("\n", KEYS["Enter"])
        self._act("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    def _act(self, kind, actions):
        self._send(
            "input.performActions", context=self._context, actions=[{"type": kind, "id": kind, "actions": actions}]
        )
