"""`commtrace diff` on made-up journals."""

import json

import pytest

from tests.otf2.journals import NCCL, WORLD
from tests.report.jobs import HOSTILE, MS, US, Job, hostile_job
from tests.support import commtrace


def job(size=4, steps=30, work=lambda rank, step: 10 * MS, transfer=MS, kernel=None):
    """In each step the ranks work, and then all reduce. `kernel` is the time of one that runs meanwhile."""
    made, now = Job(size), MS
    for step in range(steps):
        end = now + max(work(rank, step) for rank in range(size)) + transfer
        for rank in made.ranks:
            if kernel:
                rank.compute(now + US, now + 10 * US, now + 10 * US + kernel)
            rank.all_reduce(now + work(rank.rank, step), end)
        now = end
    made.END = now + US
    return made.write()


def diff(*arguments):
    return json.loads(commtrace("diff", *arguments, "--json").stdout)


def slow_rank_2(rank, step):
    return (21 if rank == 2 else 10) * MS


def test_a_slow_rank_comes_first_although_the_runs_differ_in_length():
    result = diff(job(), job(steps=50, work=slow_rank_2))
    summary = result["summary"]
    assert summary["compared"] == "steps"
    assert (summary["before_seconds"], summary["after_seconds"]) == pytest.approx((0.011, 0.022), rel=0.02)
    assert summary["change"] == pytest.approx(1, rel=0.03)
    assert summary["scaling_efficiency"] is None
    first, second = result["ranks"][:2]
    assert (first["rank"], first["effect_seconds"]) == (2, pytest.approx(0.011, rel=0.04))
    assert second["effect_seconds"] == pytest.approx(0, abs=0.0004)
    (site,) = result["sites"]
    assert site["effect_seconds"] == pytest.approx(0.011, rel=0.04)
    assert site["after"]["wait_seconds"] == pytest.approx(0.011 * 3 / 4, rel=0.04)
    assert site["after"]["calls"] == pytest.approx(1, rel=0.04)


def test_a_watchdog_that_looks_on_has_no_work_before_its_calls():
    made = Job(1)
    (rank,) = made.ranks
    rank.define(3, 400, NCCL, 0, 0, text="ncclCommGetAsyncError")
    for now in range(MS, 900 * MS, 100 * MS):
        rank.say("t", 0)
        rank.all_reduce(now + 10 * MS, now + 100 * MS)
        rank.say("t", 1)
        rank.say("e", now + 60 * MS, 400)
        rank.say("l", now + 60 * MS + US)
    works = {row["function"]: row["work_before_seconds"] for row in made.report()["sites"]}
    assert works == pytest.approx({"MPI_Allreduce": 0.08, "ncclCommGetAsyncError": 0})


def test_more_work_on_all_ranks_shows_at_the_call_that_follows_it():
    result = diff(job(), job(work=lambda rank, step: 15 * MS))
    assert result["sites"][0]["effect_seconds"] == pytest.approx(0.005, rel=0.04)
    assert result["communicators"][0]["effect_seconds"] == pytest.approx(0, abs=0.0001)


def test_a_slower_network_and_a_new_kernel_are_named():
    result = diff(job(), job(transfer=4 * MS, kernel=2 * MS))
    assert result["communicators"][0]["effect_seconds"] == pytest.approx(0.003, rel=0.04)
    (kernel,) = result["kernels"]
    assert (kernel["name"], kernel["before"]) == ("stencil", None)
    assert kernel["effect_seconds"] == pytest.approx(0.002, rel=0.04)


def test_two_ranges_of_one_run():
    folder = job(steps=40, work=lambda rank, step: (10 if step < 20 else 32) * MS)
    summary = diff(folder, "--before-steps", "5-15", "--after-steps", "25-35")["summary"]
    assert (summary["before_seconds"], summary["after_seconds"]) == pytest.approx((0.011, 0.033))


def test_scaling_across_rank_counts():
    result = diff(job(size=2), job(size=8, work=lambda rank, step: 4500 * US))
    assert result["summary"]["scaling_efficiency"] == pytest.approx(0.5, rel=0.02)
    assert result["summary"]["weak_scaling_efficiency"] == pytest.approx(2, rel=0.02)
    assert sorted(row["rank"] for row in result["ranks"]) == [0, 1]


def test_runs_without_steps_are_compared_whole():
    summary = diff(job(steps=1), job(steps=1, work=slow_rank_2))["summary"]
    assert (summary["compared"], summary["change_seconds"]) == ("runs", pytest.approx(0.011))
    assert "only one of the runs" in diff(job(steps=1), job())["doubts"][-1]["message"]


def test_fail_above():
    fast, slow = job(), job(transfer=2100 * US)
    for limit, status in ("5%", 3), ("5", 3), (" 9.5 %", 3), ("11%", 0), ("0.05", 2), ("-1%", 2), ("2,5%", 2), ("", 2):
        assert commtrace("diff", fast, slow, "--fail-above", limit, check=False).returncode == status, limit
    assert "shorter" in commtrace("diff", slow, fast, "--fail-above", "0%").stdout
    assert "no change" in commtrace("diff", fast, fast, "--fail-above", "0%").stdout


def test_wrong_command_lines_name_their_cause():
    folder = job()
    for arguments, status, words in (
        ([folder], 2, "two runs"),
        ([folder, "--steps", "1-5"], 2, "two runs"),
        ([folder, folder, "--steps", "x"], 2, "20-40"),
        ([folder, folder, "--after-steps", "90-99"], 1, "90-99"),
        ([folder, folder, "--json", "--html", "page.html"], 2, "choose one"),
        ([folder, folder / "absent"], 1, "absent"),
    ):
        result = commtrace("diff", *arguments, check=False)
        assert (result.returncode, words in result.stderr) == (status, True), result.stderr


def test_names_stay_text():
    hostile = hostile_job()
    for rank in hostile.ranks:
        rank.define(8, WORLD, text=HOSTILE[0])
    folders = job(), hostile.write()
    page = commtrace("diff", *folders, "--html", "-").stdout
    assert "onerror" in page
    assert "<img" not in page
    assert "<script" not in page
    assert "\x1b" not in commtrace("diff", *folders).stdout
