"""The HTML view, in a real browser."""

import json

import pytest

from tests.otf2.journals import KERNEL, LAUNCH, STREAM
from tests.report.browser import chromium
from tests.report.jobs import HOSTILE, MS, US, Job, hostile_job, late_job, report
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
        commtrace.timeline.canvas.scrollIntoView({{block: "nearest"}});
        const timeline = commtrace.timeline, box = timeline.canvas.getBoundingClientRect();
        [box.x + timeline.x({seconds}e9), box.y + timeline.y(timeline.tracks[{rank}].middle)];
    }}""")


def colour_at(browser, x, y):
    return browser.evaluate(f"""{{
        const canvas = commtrace.timeline.canvas, box = canvas.getBoundingClientRect();
        [...canvas.getContext("2d").getImageData({x} - box.x, {y} - box.y + 6, 1, 1).data.slice(0, 3)];
    }}""")


def view(browser):
    begin, end = browser.evaluate("[commtrace.timeline.view.begin, commtrace.timeline.view.end]")
    return begin, end - begin


def click(browser, x, y):
    for kind in ("mousePressed", "mouseReleased"):
        browser.mouse(kind, x, y, button="left", clickCount=1)


def point_on(browser, canvas, x, y):
    """Where a point of a canvas is on the screen. `x` and `y` are JavaScript."""
    return browser.evaluate(f"""{{
        const canvas = document.getElementById("{canvas}");
        canvas.scrollIntoView({{block: "nearest"}});
        const box = canvas.getBoundingClientRect();
        [box.x + {x}, box.y + {y}];
    }}""")


def heat_cell(browser, rank, step):
    line = f"Math.floor({rank} / commtrace.heat.block)"
    return point_on(
        browser, "heat", f"commtrace.heat.axis.x({step} + 0.5)", f"6 + ({line} + 0.5) * commtrace.heat.lineHeight"
    )


def tip_at(browser, x, y):
    browser.mouse("mouseMoved", x, y)
    return browser.text("#tip").split("\n")


def named_rows(browser):
    return browser.evaluate(
        "commtrace.timeline.rows.filter((row) => row.name).map((row) => [row.rank.number, row.name])"
    )


def cells(browser, selector):
    rows = f"[...document.querySelectorAll({json.dumps(selector)})]"
    return browser.evaluate(f"{rows}.map((row) => [...row.cells].map((cell) => cell.textContent))")


def stepping_job(extra, size=4, steps=40):
    """Ranks work for 10 ms and `extra(rank, step)`, and then all reduce for 1 ms."""
    job, now = Job(size), MS
    for step in range(steps):
        end = now + 11 * MS + max(extra(rank, step) for rank in range(size))
        for rank in job.ranks:
            rank.all_reduce(now + 10 * MS + extra(rank.rank, step), end)
        now = end
    job.END = now + US
    return job


def slow_from_step_20(culprit):
    return lambda rank, step: 50 * MS if rank == culprit and step >= 20 else 0


def test_the_step_chart_and_the_heat_map_tell_who_and_since_when(browser):
    folder = stepping_job(slow_from_step_20(3)).write()
    show(browser, folder)
    (finding,) = report(folder)["findings"]
    assert finding["message"] in browser.text("#findings")

    def bar(step):
        return tip_at(browser, *point_on(browser, "steps", f"commtrace.chart.axis.x({step} + 0.5)", 140))

    assert bar(10)[0] == "step 10: 11 ms"
    assert bar(30)[:4] == ["step 30: 61 ms", "waiting: 37.5 ms", "transfer: 1 ms", "host work: 22.5 ms"]
    assert tip_at(browser, *heat_cell(browser, 3, 30)) == ["rank 3, step 30", "150 ms of waiting caused"]
    assert tip_at(browser, *heat_cell(browser, 3, 10))[1] == "0 s of waiting caused"
    assert tip_at(browser, *heat_cell(browser, 1, 30))[1] == "0 s of waiting caused"
    browser.evaluate("document.querySelector('#heat-tabs button').click()")
    assert tip_at(browser, *heat_cell(browser, 3, 30))[1] == "60 ms of work"

    click(browser, *heat_cell(browser, 1, 30))
    assert view(browser)[1] == pytest.approx(61 * MS, rel=0.05)
    assert [rank for rank, _ in named_rows(browser)] == [1, 3, 0, 2]
    assert browser.faults() == []


def test_a_finding_opens_its_place(browser):
    folder = stepping_job(lambda rank, step: 900 * MS if (rank, step) == (2, 25) else 0).write()
    show(browser, folder)
    stall = max(report(folder)["steps"], key=lambda step: step["seconds"])
    browser.resize(1280, 600)
    click(browser, *point_on(browser, "findings", 300, 20))
    begin, length = view(browser)
    assert begin < stall["begin_seconds"] * 1e9 < begin + 50 * MS
    assert 911 * MS < length < 1000 * MS
    assert named_rows(browser)[0] == [2, "host"]
    assert f"around step {stall['step']}" in browser.text("#timeline-place")
    assert browser.evaluate("commtrace.timeline.canvas.getBoundingClientRect().bottom") <= 600
    browser.resize(1280, 1400)
    assert browser.faults() == []


def test_a_rank_folds_into_a_host_and_a_gpu_and_opens(browser):
    job = Job(2, end=101 * MS)
    for rank in job.ranks:
        rank.use_nccl()
        for start in range(0, 100 * MS, 10 * MS):
            rank.compute(start + US, start + MS, start + 6 * MS)
            rank.nccl_all_reduce(start + 2 * US, start + 4 * MS, start + 9 * MS)
    show(browser, job.write())
    assert named_rows(browser) == [[0, "host"], [0, "GPU"], [1, "host"], [1, "GPU"]]

    def strip(row):
        timeline = "commtrace.timeline"
        return point_on(browser, "timeline", f"{timeline}.x(55e6)", f"{timeline}.y({timeline}.rows[{row}].top + 5)")

    assert [tip_at(browser, *strip(row))[0] for row in (1, 2)] == ["stencil", "ncclAllReduce"], "they overlap"
    name = point_on(browser, "timeline", 20, "commtrace.timeline.y(commtrace.timeline.rows[0].top + 5)")
    click(browser, *name)
    assert [rank for rank, _ in named_rows(browser)] == [0, 0, 0, 1, 1], "a thread and two streams"
    click(browser, *name)
    assert len(named_rows(browser)) == 4
    assert browser.faults() == []


def test_one_culprit_among_many_ranks_stays_in_sight(browser):
    show(browser, stepping_job(slow_from_step_20(151), size=200, steps=30).write())
    assert named_rows(browser) == [[151, "host"]], "the others are fitted below it"
    assert browser.evaluate("commtrace.timeline.height") <= 560
    assert tip_at(browser, *heat_cell(browser, 150, 25))[0] == "rank 151, step 25"
    assert browser.faults() == []


def test_shares_and_efficiencies_are_those_of_the_report(browser):
    folder = stepping_job(slow_from_step_20(3)).write()
    show(browser, folder)
    figures = report(folder)
    for row in figures["time"]:
        assert row["share"] < 0.01 or f"{row['part']} {row['share']:.0%}" in browser.text("#time")
    keys = "parallel_efficiency", "load_balance", "serialisation_efficiency", "transfer_efficiency"
    shown = browser.evaluate("[...document.querySelectorAll('#efficiency b')].map((each) => each.textContent)")
    assert shown == [f"{figures['summary'][key]:.0%}" for key in keys]


def test_links_gpus_and_the_call_tree_of_a_recorded_run(browser):
    folder = built("tests/links/recorded/tenth_rate_4")
    show(browser, folder)
    assert [row[:2] for row in cells(browser, "#links tr.alarm")] == [["1", "2"]], "not the link that it holds up"
    assert len(cells(browser, "#links tbody tr")) == 4
    (gpu,) = cells(browser, "#gpus tbody tr")
    assert (gpu[1], gpu[2], gpu[-1]) == ("GPU 0", "0-3", "NVIDIA H100 80GB HBM3")
    assert cells(browser, "#gpus tr.alarm") == []

    at_first = cells(browser, "#tree tbody tr")
    assert "ncclAllReduce" in [row[0] for row in at_first], "the heavy paths are open"
    browser.evaluate("document.querySelector('#tree button').click()")
    assert len(cells(browser, "#tree tbody tr")) < len(at_first)
    browser.evaluate("document.getElementById('open-tree').click()")
    labels = [row[0].lstrip("▾") for row in cells(browser, "#tree tbody tr")]
    assert labels == [row["label"].lstrip() for row in report(folder)["paths"]]
    assert browser.faults() == []


def test_a_fault_that_strikes_now_and_then_is_opened_where_it_strikes(browser):
    show(browser, stepping_job(lambda rank, step: 200 * MS if rank == 1 and step % 4 == 2 else 0).write())
    browser.evaluate("document.querySelector('.finding button').click()")
    assert view(browser)[1] == pytest.approx(233 * MS, rel=0.06)
    assert named_rows(browser)[0] == [1, "host"]


def test_a_check_opens_its_first_case_and_blames_no_rank(browser):
    job = stepping_job(lambda rank, step: 0)
    job.END = 500 * MS
    job.ranks[2].send(470 * MS, 1)
    show(browser, job.write())
    browser.evaluate("document.querySelector('.finding button').click()")
    begin, length = view(browser)
    assert begin < 470 * MS < begin + length < begin + 20 * MS
    assert named_rows(browser)[0] == [2, "host"]
    assert browser.evaluate("commtrace.timeline.culprits.size") == 0


def test_a_gpu_with_slow_kernels_comes_first(browser):
    job = Job(4)
    for rank in job.ranks:
        rank.use_nccl()
        rank.define(70, rank.rank, text=f"0000:1{rank.rank}:00.0")
        for number in range(1, 161):
            start, kind, length = number * 5 * MS, 1 + number % 4, (3 if rank.rank == 2 else 2) * MS
            if number <= 4:
                rank.define(65, kind, text=f"kernel{kind}")
            rank.note(start, LAUNCH, number, 0, STREAM)
            rank.note(start + 1, KERNEL, start + US, length + 1, number, 0, 0, kind, 100, 1)
    show(browser, job.write())
    rows = cells(browser, "#gpus tbody tr")
    assert [row[2] for row in rows] == ["2", "0", "1", "3"]
    assert cells(browser, "#gpus tr.alarm") == [["host0", "0000:12:00.0", "2", "slow kernels", "1.5"]]
    assert "were not read for any" in browser.text("#gpus-note")
    assert browser.faults() == []


def test_the_page_of_a_diff(browser):
    after = stepping_job(lambda rank, step: 11 * MS * (rank == 2))
    for rank in after.ranks:
        rank.define(8, 1, text=HOSTILE[0])
    page = scratch_folder() / "diff.html"
    commtrace("diff", stepping_job(lambda rank, step: 0).write(), after.write(), "--html", page)
    browser.open(page)
    assert browser.text("#verdict.worse b").startswith("+100.0%")
    assert ["waiting", "0 s", "8.25 ms"] in cells(browser, "#parts tr")
    assert cells(browser, "#ranks tbody tr")[0][2] == "2"
    assert HOSTILE[0] in browser.text("#communicators")
    before, after = browser.evaluate("[...document.querySelectorAll('polyline')].map((line) => 100 - line.points[4].y)")
    assert after == pytest.approx(2 * before, rel=0.01)
    assert browser.evaluate("[document.images.length, document.scripts.length]") == [0, 0]
    assert browser.faults() == []


def test_waiting_is_drawn_and_explained(browser):
    show(browser, late_job().write())
    assert "Rank 2" in browser.text("#findings")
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
    texts = browser.evaluate("""[...document.querySelectorAll("#table-tabs button, #matrix-tabs button")].flatMap(
        (tab) => (tab.click(), [...document.querySelectorAll("td")].map((cell) => cell.textContent)))""")
    assert HOSTILE[1] in texts
    assert browser.evaluate("[document.images.length, document.scripts.length]") == [0, 2]
    assert browser.faults() == []


def test_the_matrix_tells_who_sent_what(browser):
    show(browser, hostile_job().write())
    x, y = browser.evaluate("""{
        document.getElementById("matrix").scrollIntoView();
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
