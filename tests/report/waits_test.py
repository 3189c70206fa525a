"""Waiting, its causes and the findings, on journals whose times are known exactly."""

import random

import pytest

from tests.otf2.journals import COMPLETE, NCCL_WORLD, POLLS, STREAM, SUM, WORLD, args, pair
from tests.report.jobs import MS, SECOND, US, Job, by, column, late_job


def waits(report):
    return column(report["ranks"], "wait_seconds")


def caused(report):
    return column(report["ranks"], "caused_wait_seconds")


def test_a_rank_that_is_50_ms_late_ten_times_is_named_and_charged():
    report = late_job().report()
    assert waits(report) == [500 * MS, 500 * MS, 0, 500 * MS]
    assert caused(report) == [0, 0, 1500 * MS, 0]
    (finding,) = report["findings"]
    assert (finding["kind"], finding["rank"], finding["seconds"], finding["range"]) == ("straggler", 2, 1.5, "load")
    all_reduce = by(report["functions"])["MPI_Allreduce"]
    assert (all_reduce["wait_seconds"], all_reduce["transfer_seconds"]) == (1.5, 0.04)
    path = column(report["ranks"], "critical_path_seconds")
    assert path[2] >= 591 * MS
    assert sum(path) == 592 * MS


def test_late_senders_and_late_receivers_are_told_apart():
    job = Job(2)
    a, b = job.ranks
    b.receive(1 * MS, 12 * MS, 0)
    a.send(11 * MS, 1)
    a.call(20 * MS, 28 * MS, "MPI_Send", args(WORLD, 10**6, 1))
    b.receive(27 * MS, 28 * MS, 0, count=10**6)
    a.send(30 * MS, 1)  # goes out at once, long before it is received
    b.receive(90 * MS, 91 * MS, 0)
    ranks = job.report()["ranks"]
    assert column(ranks, "late_sender_seconds") == [0, 10 * MS]
    assert column(ranks, "late_receiver_seconds") == [7 * MS, 0]
    assert column(ranks, "caused_wait_seconds") == [10 * MS, 7 * MS]


def test_one_call_that_ends_several_messages_waits_once_for_the_last():
    job = Job(4)
    for peer, time in ((1, 20 * MS), (2, 50 * MS), (3, 30 * MS)):
        job.ranks[0].post(peer * US, "MPI_Irecv", peer, request=peer)
        job.ranks[peer].send(time, 0)
    job.ranks[0].wait_all(10 * MS, 51 * MS, {1: 1, 2: 2, 3: 3})
    report = job.report()
    assert waits(report) == [40 * MS, 0, 0, 0]
    assert caused(report) == [0, 0, 40 * MS, 0]
    assert by(report["functions"])["MPI_Waitall"]["wait_seconds"] == 0.04


def test_a_delay_that_runs_down_a_pipeline_is_charged_to_its_start():
    """Each stage works 10 ms, so rank 2 still waits when rank 1 has long stopped waiting."""
    job = Job(4)
    for step in range(10):
        start = step * 95 * MS
        job.ranks[0].send(start + 60 * MS, 1)
        for stage in (1, 2, 3):
            job.ranks[stage].receive(start + stage * 10 * MS, start + (50 + stage * 10) * MS + 100, stage - 1)
            if stage < 3:
                job.ranks[stage].send(start + (60 + stage * 10) * MS, stage + 1)
    report = job.report()
    assert waits(report) == [0, 500 * MS, 500 * MS, 500 * MS]
    assert caused(report) == [1500 * MS, 0, 0, 0]
    assert column(report["ranks"], "passed_on_wait_seconds") == [0, 500 * MS, 500 * MS, 0]
    assert [finding["rank"] for finding in report["findings"]] == [0]


def test_a_rank_that_adds_to_a_delay_is_charged_what_it_added():
    job = Job(3)
    job.ranks[0].send(51 * MS, 1)
    job.ranks[1].receive(1 * MS, 51 * MS + 100, 0)
    job.ranks[1].send(71 * MS, 2)
    job.ranks[2].receive(1 * MS, 72 * MS, 1)
    report = job.report()
    assert caused(report) == [100 * MS, 20 * MS, 0]
    assert column(report["ranks"], "critical_path_seconds") == [51 * MS, 20 * MS, 1 * MS]


def test_waiting_from_before_a_collective_excuses_nothing_after_it():
    job = Job(3)
    for rank, first, second in zip(job.ranks, (51, 1, 1), (60, 90, 60)):
        rank.all_reduce(first * MS, 52 * MS)
        rank.all_reduce(second * MS, 91 * MS)
    assert caused(job.report()) == [100 * MS, 60 * MS, 0]


def test_threads_that_wait_at_once_wait_once():
    job = Job(2)
    for thread in (0, 1):
        job.ranks[0].say("t", thread)
        job.ranks[0].receive((1 + thread) * MS, 60 * MS, 1, tag=thread)
        job.ranks[1].send((50 + thread) * MS, 0, tag=thread)
    assert waits(job.report()) == [50 * MS, 0]


def test_only_those_who_need_the_root_of_a_broadcast_wait_for_it():
    job = Job(3)
    for rank, (begin, end) in zip(job.ranks, ((20, 21), (5, 22), (80, 81))):
        rank.call(begin * MS, end * MS, "MPI_Bcast", args(WORLD, 1, 0, extra=8))
    report = job.report()
    assert waits(report) == [0, 15 * MS, 0]
    assert caused(report) == [15 * MS, 0, 0]


def test_waiting_in_a_probe_or_in_polls_counts():
    job = Job(3)
    source, probing, polling = job.ranks
    source.send(41 * MS, 1)
    source.send(81 * MS, 2)
    probing.call(1 * MS, 42 * MS, "MPI_Probe", args(WORLD, 0, 0), (4, 8, pair(0, 0)))
    probing.receive(43 * MS, 44 * MS, 0)
    polling.post(US, "MPI_Irecv", 0, request=7)
    polling.call(1 * MS, 81 * MS, "MPI_Test", [7], (POLLS, 1000, 20 * MS))
    polling.call(82 * MS, 83 * MS, "MPI_Test", [7], (COMPLETE, 8, pair(0, 0), 0))
    report = job.report()
    assert waits(report) == [0, 40 * MS, 20 * MS]
    functions = by(report["functions"])
    assert (functions["MPI_Probe"]["wait_seconds"], functions["MPI_Test"]["wait_seconds"]) == (0.04, 0.02)


def test_a_late_nccl_rank_is_found_by_its_kernels_and_not_by_its_calls():
    job = Job(3)
    for rank in job.ranks:
        rank.use_nccl()
        for step in range(10):
            start = (1 + step * 60) * MS
            rank.nccl_all_reduce(100 * (step + 1), start + (50 * MS if rank.rank == 1 else 0), start + 51 * MS)
    report = job.report()
    assert caused(report) == [0, 1000 * MS, 0]
    assert [(finding["rank"], finding["function"]) for finding in report["findings"]] == [(1, "ncclAllReduce")]


def test_a_send_does_not_transfer_while_the_kernel_that_it_shares_waits():
    job = Job(2)
    for rank in job.ranks:
        rank.use_nccl()
        rank.call(300, 310, "ncclGroupStart")
        for time, name in ((320, "ncclSend"), (340, "ncclRecv")):
            rank.call(time, time + 10, name, args(NCCL_WORLD, 2, 1 - rank.rank, stream=STREAM))
        rank.launch(400, "ncclGroupEnd", [], (1 + 50 * rank.rank) * MS, 52 * MS)
    report = job.report()
    assert (report["summary"]["wait_seconds"], report["summary"]["transfer_seconds"]) == (0.05, 0.002)
    for table in ("functions", "sizes", "sites", "ranges", "communicators"):
        assert sum(column(report[table], "wait_seconds")) == 50 * MS
        assert sum(column(report[table], "transfer_seconds")) == 2 * MS


def test_the_critical_path_begins_after_mpi_init():
    job = Job(2)
    for rank, arrival in zip(job.ranks, (501, 550)):
        rank.call(MS, 500 * MS, "MPI_Init")
        rank.all_reduce(arrival * MS, 551 * MS)
    assert sum(column(job.report()["ranks"], "critical_path_seconds")) == 51 * MS


def test_an_empty_nccl_operation_needs_no_gpu_time():
    job = Job(2)
    for rank in job.ranks:
        rank.use_nccl()
        rank.call(100, 200, "ncclAllReduce", args(NCCL_WORLD, 0, reduction=SUM, stream=STREAM))
    assert job.report()["doubts"] == []


def test_untimed_operations_give_no_gpu_time_and_no_waiting():
    job = Job(2)
    for rank in job.ranks:
        rank.use_nccl(timed=False)
        start = (1 + 50 * rank.rank) * MS
        rank.call(start, 60 * MS, "ncclAllReduce", args(NCCL_WORLD, 4, reduction=SUM, extra=32, stream=STREAM))
    report = job.report()
    row = by(report["functions"])["ncclAllReduce"]
    assert (row["calls"], row["bytes"], row["gpu_seconds"], row["gpu_median_seconds"]) == (2, 64, 0, None)
    assert (waits(report), report["bandwidth"], report["kernels"]) == ([0, 0], [], [])
    assert any("No GPU time" in doubt["message"] for doubt in report["doubts"])


@pytest.mark.parametrize("size", [2, 8])
@pytest.mark.parametrize("seed", range(4))
def test_noise_raises_no_finding(size, seed):
    """Ranks lose scheduler slices at random, and one of them once stops for half a second."""
    chance = random.Random(seed)
    job, now = Job(size, end=20 * SECOND), MS
    for step in range(100):
        arrivals = [now + MS + chance.choice([0, 0, 0, 4, 12, 24]) * MS + chance.randrange(US) for _ in job.ranks]
        arrivals[seed % size] += 500 * MS if step == 30 else 0
        now = max(arrivals) + 10 * US
        for rank, arrival in zip(job.ranks, arrivals):
            rank.all_reduce(arrival, now)
    report = job.report()
    assert report["summary"]["wait_seconds"] > 1
    assert report["findings"] == []
    assert sum(waits(report)) == sum(caused(report))


def test_a_token_that_goes_round_has_no_straggler():
    job, now = Job(4, end=2 * SECOND), MS
    free = [0] * 4
    for hop in range(160):
        sender, receiver = hop % 4, (hop + 1) % 4
        now += 10 * MS
        job.ranks[sender].send(now, receiver)
        job.ranks[receiver].receive(free[receiver] + 100, now + 20, sender)
        free[sender] = now
    assert [(finding["kind"], finding["rank"]) for finding in job.report()["findings"]] == [("serialisation", None)]


def test_a_selected_rank_still_learns_who_kept_it_waiting():
    report = late_job().report("--ranks", "0")
    assert [(row["rank"], row["caused_wait_seconds"]) for row in report["ranks"]] == [(0, 0), (2, 0.5)]
    assert [finding["rank"] for finding in report["findings"]] == [2]


@pytest.mark.parametrize(("slow_call", "named"), [(None, [1]), ("MPI_Comm_split", [])])
def test_one_long_delay_is_a_finding_unless_set_up_took_that_time(slow_call, named):
    job = Job(2, end=2 * SECOND)
    if slow_call:
        job.ranks[1].call(MS, SECOND, slow_call)
    job.ranks[0].all_reduce(MS, SECOND + 2 * MS)
    job.ranks[1].all_reduce(SECOND + MS, SECOND + 2 * MS)
    assert [finding["rank"] for finding in job.report()["findings"]] == named


def test_a_call_that_never_ends_is_neither_waiting_nor_transfer():
    job = Job(2)
    job.ranks[0].enter(100 * MS, "MPI_Barrier", args())
    job.ranks[0].exits = False
    report = job.report()
    summary = report["summary"]
    assert (summary["unfinished_seconds"], summary["wait_seconds"], summary["transfer_seconds"]) == (0.9, 0, 0)
    assert [(finding["kind"], finding["seconds"]) for finding in report["findings"]] == [("incomplete_collective", 0.9)]
