"""The parts of the time add up, and equal lateness gets equal blame."""

import re

import pytest

from tests.otf2.journals import POLLS, WORLD, args
from tests.report.jobs import MS, SECOND, US, Job, by, column, late_job
from tests.support import commtrace

STALL = 6


def parts(report, side):
    return {row["part"]: round(row["seconds"] * 1e9) for row in report["time"] if row["side"] == side}


def test_the_hosts_time_is_divided_without_remainder():
    job = Job(2)
    for rank in job.ranks:
        rank.call(10 * MS, 100 * MS, "MPI_Init")
        rank.call(150 * MS, 160 * MS, "MPI_Alloc_mem")
        rank.all_reduce(200 * MS + rank.rank * 300 * MS, 520 * MS)
        rank.call(600 * MS + rank.rank * 200 * MS, 900 * MS, "MPI_Finalize", args(WORLD, 0))
    report = job.report()
    assert parts(report, "host") == {
        "start-up": 200 * MS,
        "computing": 840 * MS,
        "waiting": 500 * MS,
        "transfer": 40 * MS,
        "other calls": 20 * MS,
        "shutdown": 400 * MS,
    }
    assert column(report["ranks"], "critical_path_seconds") == [0, 700 * MS]


def test_the_gpus_time_is_divided_apart_from_the_hosts():
    job = Job(2)
    for rank in job.ranks:
        rank.use_nccl()
        rank.compute(MS, 100 * MS, 400 * MS)
        rank.nccl_all_reduce(2 * MS, 300 * MS + rank.rank * 200 * MS, 600 * MS)
    report = job.report()
    assert parts(report, "gpu") == {"computing": 600 * MS, "communication": 300 * MS, "idle or copying": 1100 * MS}
    assert "waiting" not in parts(report, "host")
    assert sum(parts(report, "host").values()) == 2 * SECOND


def test_the_rows_of_the_screen_add_up():
    screen = commtrace("report", late_job().write()).stdout
    shares = re.findall(r"^  [\w -]+ +[\d.]+ .?s +(\d+)%", screen.partition("Host time")[2], re.MULTILINE)
    assert 99 <= sum(map(int, shares)) <= 101


def test_failed_polls_are_counted_apart_in_the_headline():
    job = Job(1)
    job.ranks[0].call(MS, 900 * MS, "MPI_Test", [7], (POLLS, 5000, 100 * MS))
    job.ranks[0].all_reduce(950 * MS, 951 * MS)
    assert commtrace("report", job.write()).stdout.splitlines()[0].endswith("1 call and 5,000 failed polls")


def test_a_range_without_calls_has_its_length():
    ranges = by(late_job().report()["ranges"])
    assert (ranges["load"]["instances"], ranges["load"]["calls"]) == (40, 0)
    assert ranges["load"]["range_seconds"] == pytest.approx(0.54, abs=1e-5)
    assert ranges["step"]["range_seconds"] == pytest.approx(2.36, abs=1e-5)


@pytest.mark.parametrize("size", [3, 4, 9])
def test_two_ranks_that_come_equally_late_to_a_collective_share_the_blame(size):
    job = Job(size, end=20 * SECOND)
    for rank in job.ranks:
        for step in range(1, 200):
            lateness = {1: 50 * MS, 2: 50 * MS + 20 * US}.get(rank.rank, 0)
            rank.all_reduce(step * 60 * MS + lateness, step * 60 * MS + 51 * MS)
    caused = column(job.report()["ranks"], "caused_wait_seconds")
    assert caused[1] + caused[2] == sum(caused)
    assert 0.4 < caused[1] / sum(caused) < 0.6


def test_two_senders_that_are_equally_late_share_the_blame():
    job = Job(4, end=20 * SECOND)
    for step in range(1, 200):
        start = step * 60 * MS
        for peer, lateness in ((1, 50 * MS), (2, 50 * MS + 20 * US), (3, 20 * MS)):
            job.ranks[0].post(start + peer * US, "MPI_Irecv", peer, request=peer)
            job.ranks[peer].send(start + lateness, 0)
        job.ranks[0].wait_all(start + MS, start + 51 * MS, {1: 1, 2: 2, 3: 3})
    caused = column(job.report()["ranks"], "caused_wait_seconds")
    assert caused[3] == 0
    assert 0.4 < caused[1] / sum(caused) < 0.6


@pytest.mark.parametrize(("end", "waiting"), [(101 * MS, 99 * MS), (300 * MS, 0)])
def test_a_transfer_that_goes_on_long_after_its_sender_is_back_did_not_wait_for_it(end, waiting):
    job = Job(2)
    job.ranks[0].post(MS - 10, "MPI_Isend", 1, request=1, count=10**6)
    job.ranks[0].wait_all(100 * MS, end, {1: 1}, count=10**6)
    job.ranks[1].receive(MS, end, 0, count=10**6)
    assert column(job.report()["ranks"], "caused_wait_seconds") == [waiting, 0]


def test_time_that_commtrace_cost_is_charged_to_no_rank():
    job = Job(3, end=10 * SECOND)
    for rank in job.ranks:
        for step in range(1, 6):
            if rank.rank == 1:
                rank.note(step * SECOND + 800 * MS, STALL, 800 * MS)
            rank.all_reduce(step * SECOND + (800 * MS if rank.rank == 1 else 0), step * SECOND + 801 * MS)
    report = job.report()
    assert report["findings"] == []
    assert column(report["ranks"], "caused_wait_seconds") == [0, 0, 0]
    assert (report["summary"]["tracer_stall_seconds"], report["summary"]["tracer_wait_seconds"]) == (4, 8)
    assert parts(report, "host")["commtrace"] == 4 * SECOND
