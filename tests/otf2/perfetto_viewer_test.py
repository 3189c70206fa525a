"""Opens the export in Perfetto's own viewer, in headless Chromium, from a server on loopback."""

import contextlib
import functools
import http.server
import json
import os
import threading
import time
from pathlib import Path

import pytest

from tests.otf2 import journals as j
from tests.report.browser import chromium
from tests.support import commtrace

VIEWER = Path(os.environ["CT_PERFETTO_VIEWER"])
RANKS = 12

pytestmark = pytest.mark.skipif(not VIEWER.is_dir(), reason="run tools/setup")


@contextlib.contextmanager
def opened(path):
    class Handler(http.server.SimpleHTTPRequestHandler):
        # This copy of the viewer opens /localtrace by itself, if the server also answers at /vizviewer_info.
        def translate_path(self, url):
            return str(path) if url in ("/localtrace", "/vizviewer_info") else super().translate_path(url)

        def log_message(self, *_):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=VIEWER))
    threading.Thread(target=server.serve_forever, daemon=True).start()
    with server, chromium(server.server_port) as browser:
        browser.send("Page.navigate", url="http://site.localhost/")
        deadline = time.monotonic() + 200
        while not browser.evaluate("!!window.app?.trace && !app.isLoadingTrace"):
            assert time.monotonic() < deadline, browser.text("body")
            time.sleep(0.2)
        yield browser
        server.shutdown()


@pytest.fixture(scope="module")
def viewer():
    """Some ranks make more calls than others, which is what the viewer would sort processes by."""
    job = j.gpu_job(RANKS)
    for rank in job.ranks:
        for i in range(rank.rank * 5 % RANKS):
            rank.call(6000 + 20 * i, 6010 + 20 * i, "ncclGroupStart")
    folder = job.write()
    commtrace("export", folder, "--perfetto", folder / "out")
    with opened(folder / "out") as browser:
        yield browser


def ask(viewer, value, source):
    """Asks the viewer's trace processor for one value of each row."""
    query = json.dumps(f"SELECT json_group_array({value}) AS answer FROM {source}")
    return json.loads(
        viewer.evaluate(f"app.trace.engine.query({query}).then((r) => r.firstRow({{answer: 'str'}}).answer)")
    )


def test_ranks_are_in_order_with_their_threads_first(viewer):
    group = "app.trace.workspace.children.find((node) => node.name == 'Ranks')"
    shown = viewer.evaluate(f"{group}.children.map((rank) => [rank.name, ...rank.children.map((row) => row.name)])")
    assert shown == [[f"Rank {rank} on host0", "app", "stream 7"] for rank in range(RANKS)]


def test_the_viewer_finds_no_fault(viewer):
    assert ask(viewer, "name", "stats WHERE value > 0 AND severity != 'info'") == []
    assert ask(viewer, "name", "slice WHERE dur < 0") == []


def test_arrows_and_arguments_arrive(viewer):
    ends = "flow JOIN slice a ON a.id = slice_out JOIN slice b ON b.id = slice_in"
    assert ask(viewer, "b.name", f"{ends} WHERE a.name = 'send'") == ["receive"] * RANKS
    kernel = (
        "json_array(b.dur, EXTRACT_ARG(b.arg_set_id, 'debug.sequence'), EXTRACT_ARG(b.arg_set_id, 'debug.reduction'))"
    )
    assert ask(viewer, kernel, f"{ends} WHERE a.name = 'ncclAllReduce'") == [[1000, 1, "sum"]] * RANKS
