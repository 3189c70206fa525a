"""The HTML view, in a real browser."""

import pytest

from tests.report.browser import chromium
from tests.report.jobs import HOSTILE, Job, hostile_job, late_job
from tests.support import built, commtrace, run
from tests.support.files import scratch_folder


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


def show(browser, folder):
    page = scratch_folder() / "report.html"
    commtrace("report", folder, "--html", page)
    browser.open(page)
    return page


def point_at(browser, seconds, rank):
    """Where a rank's calls are on the screen at some time."""
    return browser.evaluate(f"""{{
        const timeline = commtrace.timeline, box = timeline.canvas.getBoundingClientRect();
        [box.x + timeline.x({seconds}e9), box.y + timeline.y(timeline.tracks[{rank}].middle)];
    }}""")


def colour_at(browser, x, y):
    return browser.evaluate(f"""{{
        const canvas = commtrace.timeline.canvas, box = canvas.getBoundingClientRect();
        [...canvas.getContext("2d").getImageData({x} - box.x, {y} - box.y + 7, 1, 1).data.slice(0, 3)];
    }}""")


def view(browser):
    begin, end = browser.evaluate("[commtrace.timeline.view.begin, commtrace.timeline.view.end]")
    return begin, end - begin


def test_waiting_is_drawn_and_explained(browser):
    show(browser, late_job().write())
    assert "Rank 2 is late" in browser.text("#findings")
    assert '"load"' in browser.text("#timeline-legend")
    red, _, blue = colour_at(browser, *point_at(browser, 0.03, 0))
    assert red > 2 * blue
    assert min(colour_at(browser, *point_at(browser, 0.03, 2))) > 200

    browser.mouse("mouseMoved", *point_at(browser, 0.03, 0))
    tip = browser.text("#tip")
    assert tip.startswith("MPI_Allreduce")
    assert "50 ms of waiting, caused by rank 2" in tip
    assert browser.faults() == []


def test_the_timeline_zooms_and_moves(browser):
    show(browser, late_job().write())
    x, y = point_at(browser, 0.3, 1)
    _, whole = view(browser)
    browser.mouse("mouseWheel", x, y, deltaX=0, deltaY=-100, modifiers=2)
    begin, length = view(browser)
    assert length < 0.8 * whole
    assert point_at(browser, 0.3, 1)[0] == pytest.approx(x, abs=2)

    browser.mouse("mousePressed", x, y, button="left", clickCount=1)
    browser.mouse("mouseMoved", x - 50, y, button="left", buttons=1)
    browser.mouse("mouseReleased", x - 50, y, button="left")
    assert view(browser)[0] > begin
    browser.evaluate("document.getElementById('zoom-all').click()")
    assert view(browser)[1] >= whole
    assert browser.faults() == []


def test_names_stay_text(browser):
    show(browser, hostile_job().write())
    assert HOSTILE[0] in browser.text("#findings")
    cells = browser.evaluate("""[...document.querySelectorAll("#table-tabs button, #matrix-tabs button")].flatMap(
        (tab) => (tab.click(), [...document.querySelectorAll("td")].map((cell) => cell.textContent)))""")
    assert HOSTILE[1] in cells
    assert browser.evaluate("[document.images.length, document.scripts.length]") == [0, 2]
    assert browser.faults() == []


def test_the_matrix_tells_who_sent_what(browser):
    show(browser, hostile_job().write())
    x, y = browser.evaluate("""{
        const box = document.getElementById("matrix").getBoundingClientRect();
        [box.x + box.width / 2 - 50, box.y + 60];
    }""")
    browser.mouse("mouseMoved", x, y)
    assert browser.text("#tip").split("\n") == ["rank 0 to rank 1", "10 KiB"], "the fuller matrix comes first"
    browser.evaluate("document.querySelector('#matrix-tabs :last-child').click()")
    browser.mouse("mouseMoved", x + 1, y)
    assert browser.text("#tip").split("\n") == ["rank 0 to rank 1", "8 B", "1 message"]


def test_a_trace_without_calls_opens(browser):
    show(browser, Job(1).write())
    assert browser.text("#findings") == "No findings."
    assert browser.faults() == []


def test_a_large_trace_is_merged_without_losing_a_call(browser):
    folder = scratch_folder() / "trace"
    run([built("bench/offline/workload"), "journals", folder, 1024, 200])
    page = show(browser, folder)
    assert page.stat().st_size < 20e6
    assert "are merged" in browser.text("#timeline-note")
    drawn = browser.evaluate("commtrace.timeline.tracks.flatMap((t) => t.spans).reduce((sum, s) => sum + s.count, 0)")
    assert f"{drawn:,} calls" in browser.text("#about")
    assert drawn > 1_000_000
    assert browser.faults() == []
