"""Drives headless Chromium over the pipe of its DevTools protocol, with no network."""

import base64
import contextlib
import json
import os
import shutil
import subprocess

import pytest

from tests.support.files import scratch_folder
from tests.support.process import started

_FLAGS = [
    "--remote-debugging-pipe",
    "--no-sandbox",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-background-networking",
    "--hide-scrollbars",
]


class Browser:
    def __init__(self, process):
        self._process, self._received, self._count, self._session = process, b"", 0, {}
        self.events = []
        target = self.send("Target.createTarget", url="about:blank")
        self._session = self.send("Target.attachToTarget", flatten=True, **target)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self.send(f"{domain}.enable")
        self.resize(1280, 1400)

    def _receive(self):
        while b"\0" not in self._received:
            more = os.read(self._process.stdout.fileno(), 1 << 20)
            assert more, "Chromium ended"
            self._received += more
        message, _, self._received = self._received.partition(b"\0")
        message = json.loads(message)
        if "method" in message:
            self.events.append(message)
        return message

    def send(self, method, **params):
        self._count += 1
        request = {"id": self._count, "method": method, "params": params, **self._session}
        os.write(self._process.stdin.fileno(), json.dumps(request).encode() + b"\0")
        while (reply := self._receive()).get("id") != self._count:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def seen(self, method):
        return [event["params"] for event in self.events if event["method"] == method]

    def resize(self, width, height):
        self.send("Emulation.setDeviceMetricsOverride", width=width, height=height, deviceScaleFactor=1, mobile=False)

    def open(self, path):
        self.events = []
        self.send("Page.navigate", url=path.as_uri())
        while not self.seen("Page.loadEventFired"):
            self._receive()
        self.settle()

    def evaluate(self, expression):
        reply = self.send("Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def settle(self):
        self.evaluate("new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done)))")

    def mouse(self, kind, x, y, **more):
        self.send("Input.dispatchMouseEvent", type=kind, x=x, y=y, **more)
        self.settle()

    def text(self, selector):
        return self.evaluate(f"document.querySelector({json.dumps(selector)}).innerText")

    def faults(self):
        """Script errors, refused content, and requests for anything but the page itself."""
        requests = self.seen("Network.requestWillBeSent")[1:]
        errors = [line for line in self.seen("Log.entryAdded") if line["entry"]["level"] == "error"]
        return self.seen("Runtime.exceptionThrown") + errors + requests

    def screenshot(self, path):
        path.write_bytes(base64.b64decode(self.send("Page.captureScreenshot")["data"]))


@contextlib.contextmanager
def chromium(port=None):
    """With a port, http://site.localhost is the server on that port of this machine. Nothing else can be reached."""
    rules = (f"MAP site.localhost 127.0.0.1:{port}, " if port else "") + "MAP * ~NOTFOUND"
    program = shutil.which("chromium-headless-shell") or pytest.skip("chromium-headless-shell is not installed")
    home = scratch_folder()
    argv = ["sh", "-c", 'exec "$@" 3<&0 4>&1 >&2', "sh", program, f"--user-data-dir={home}", *_FLAGS]
    argv.append(f"--host-resolver-rules={rules}")
    with started(argv, {"HOME": home}, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as p:
        yield Browser(p)
