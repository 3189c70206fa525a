"""Totals, bandwidth, overlap, matrices, suspicious use and selection, on made-up journals."""

import random

import pytest

from tests.otf2 import journals
from tests.otf2.journals import COMPLETE, SUM, WORLD, args, pair
from tests.report.jobs import MS, SECOND, US, Job, by, column, late_job, report


def cells(rows):
    return {(row["from"], row["to"]): row["bytes"] for row in rows}


def test_percentiles_are_within_their_stated_precision():
    chance = random.Random(1)
    times = [int(10 ** chance.uniform(2, 6)) for _ in range(1000)]
    job = Job(1, end=3 * SECOND)
    for position, time in enumerate(times):
        job.ranks[0].all_reduce(2 * position * MS, 2 * position * MS + time)
    result = job.report()
    (row,) = result["functions"]
    precision = result["summary"]["percentile_precision"]
    assert row["median_seconds"] * 1e9 == pytest.approx(sorted(times)[499], rel=precision)
    assert row["p99_seconds"] * 1e9 == pytest.approx(sorted(times)[989], rel=precision)
    assert column([row], "seconds") == [sum(times)]


def test_bytes_go_to_the_call_that_began_the_operation_at_their_true_size():
    job = Job(2)
    a, b = job.ranks
    a.post(100, "MPI_Isend", 1, request=1, count=3)
    a.wait_all(200, 300, {1: 1})
    b.post(100, "MPI_Irecv", 0, request=1, count=1000)
    b.wait_all(200, 300, {1: 0}, count=3)
    a.post(400, "MPI_Isend", 1, request=2, count=50, tag=9)
    a.call(500, 600, "MPI_Wait", [2], (COMPLETE, 0, 0, pair(0, 1)))  # cancelled
    result = job.report()
    sizes = {row["name"]: row["bytes"] for row in result["functions"]}
    assert sizes == {"MPI_Isend": 24, "MPI_Irecv": 24, "MPI_Waitall": 0, "MPI_Wait": 0}
    assert result["matrix"] == [{"from": 0, "to": 1, "messages": 1, "bytes": 24}]
    assert result["findings"] == []


def test_matrices_use_global_ranks_and_keep_collectives_apart():
    job = Job(3)
    for rank in job.ranks[1:]:
        rank.comm(9, [2, 1], "reversed", parent=WORLD)
        rank.all_reduce(500, 600, count=10, comm=9)
    job.ranks[2].send(700, 1, count=2, comm=9)
    job.ranks[1].receive(700, 800, 0, count=2, comm=9)
    for rank in job.ranks:
        rank.call(900, 1000, "MPI_Bcast", args(WORLD, 1, 0, extra=8))
    result = job.report()
    assert cells(result["matrix"]) == {(2, 1): 16}
    assert cells(result["collective_matrix"]) == {(0, 1): 8, (0, 2): 8, (1, 2): 80, (2, 1): 80}
    assert by(result["communicators"])["reversed"]["calls"] == 4


def test_the_collective_matrix_of_a_large_job_joins_ranks_in_blocks():
    job = Job(300)
    for rank in job.ranks:
        rank.all_reduce(100, 200)
    result = job.report("--table", "summary,collective_matrix")
    assert result["summary"]["collective_block_ranks"] == 2
    assert sum(column(result["collective_matrix"], "bytes")) == 300 * 299 * 8


@pytest.mark.parametrize(
    ("name", "size", "factor"),
    [("MPI_Allreduce", 8000, 1.5), ("MPI_Allgather", 32000, 0.75), ("MPI_Bcast", 8000, 1), ("MPI_Reduce", 8000, 1)],
)
def test_bandwidth_follows_the_definitions_of_nccl_tests(name, size, factor):
    job = Job(4)
    for rank in job.ranks:
        rank.call(US, 3 * US, name, args(WORLD, 1000, 0, extra=8000))
    (row,) = job.report()["bandwidth"]
    assert (row["ranks"], row["min_bytes"], row["operations"]) == (4, size, 4)
    assert row["algorithm_bandwidth"] == pytest.approx(size / 2e-6)
    assert row["bus_bandwidth"] == row["median_bus_bandwidth"] == pytest.approx(factor * size / 2e-6)


def test_gpu_time_and_flops_go_to_the_functions_that_caused_them():
    result = report(journals.gpu_job().write())
    functions = by(result["functions"])
    assert column([functions["ncclAllReduce"], functions["cublasDaxpy"]], "gpu_seconds") == [2000, 1000]
    assert column([functions["ncclSend"], functions["ncclRecv"]], "gpu_seconds") == [1000, 1000]
    assert (functions["cublasDaxpy"]["flops"], functions["cublasDaxpy"]["flops_per_second"]) == (40, 40 / 1e-6)
    assert by(result["bandwidth"], "function")["ncclSend"]["algorithm_bandwidth"] == 16 / 1e-6
    assert cells(result["matrix"]) == {(0, 1): 16, (1, 0): 16}


def overlap_job(unit):
    job = Job(2, end=20 * unit)
    for rank in job.ranks:
        rank.use_nccl()
        rank.compute(100, 1 * unit, 7 * unit)
        rank.nccl_all_reduce(200, 5 * unit, 15 * unit)
        rank.compute(300, 9 * unit, 10 * unit)
    return job


def test_compute_hides_the_communication_that_it_overlaps():
    result = overlap_job(MS).report()
    assert column(result["ranks"], "gpu_hidden_seconds") == [3 * MS, 3 * MS]
    assert column(result["ranks"], "gpu_exposed_seconds") == [7 * MS, 7 * MS]
    assert result["findings"] == []
    (finding,) = overlap_job(SECOND).report()["findings"]
    assert (finding["kind"], finding["seconds"]) == ("exposed_communication", 8)


def mismatch_within(job):
    for rank in job.ranks:
        rank.call(100, 200, "MPI_Allgather", args(WORLD, 4, extra=64))


def mismatch_between(job):
    for rank in job.ranks:
        rank.all_reduce(100, 200, count=4 + rank.rank)


def other_root(job):
    for rank in job.ranks:
        rank.call(100, 200, "MPI_Reduce", args(WORLD, 1, rank.rank, reduction=SUM, extra=8))


def never_completed(job):
    job.ranks[0].post(100, "MPI_Isend", 1, request=1)
    job.ranks[1].receive(100, 200, 0)


def flood(job):
    for number in range(1, 10_001):
        job.ranks[0].send(number * 100, 1)
        job.ranks[1].receive(number * 100 + 20, number * 100 + 30, 0)


@pytest.mark.parametrize(
    ("fault", "kind", "words"),
    [
        (mismatch_within, "size_mismatch", "sends 32 bytes to each rank, but expects 64"),
        (mismatch_between, "size_mismatch", "rank 1 passes 40 bytes where rank 0 passes 32"),
        (other_root, "argument_mismatch", "rank 1 passes root 1"),
        (never_completed, "never_completed", "rank 0 exited with the request still open"),
        (lambda job: job.ranks[0].send(100, 1, tag=4), "unreceived_message", "rank 1 never received"),
        (lambda job: job.ranks[0].all_reduce(100, 200), "incomplete_collective", "rank 1 never did"),
        (lambda job: job.ranks[1].call(1, 2, "MPI_Send", args(WORLD, 1, 5), (6, 6)), "failed_call", "rank 1"),
        (flood, "tiny_messages", "10,000 such cases"),
    ],
)
def test_suspicious_use_is_a_finding(fault, kind, words):
    job = Job(2)
    fault(job)
    (finding,) = job.report()["findings"]
    assert finding["kind"] == kind
    assert words in finding["message"]
    assert finding["advice"]


@pytest.mark.parametrize("odd", [0, 2])
def test_the_odd_one_out_is_named_before_what_follows_from_it(odd):
    job = Job(3)
    for rank in job.ranks:
        rank.all_reduce(100, 200, count=2 if rank.rank == odd else 4)
    job.ranks[1].all_reduce(300, 400)
    cause, result = job.report()["findings"]
    assert (cause["kind"], cause["rank"], result["kind"]) == ("size_mismatch", odd, "incomplete_collective")


@pytest.mark.parametrize("callers", [(0, 2), (1,)])
def test_a_collective_that_lacks_members_names_the_odd_one_out(callers):
    job = Job(3)
    for rank in callers:
        job.ranks[rank].all_reduce(100, 200)
    (finding,) = job.report()["findings"]
    assert (finding["kind"], finding["rank"], finding["ranks"]) == ("incomplete_collective", 1, [1])


def test_allocations_are_not_among_the_bytes_of_a_range():
    job = Job(1)
    job.ranks[0].call(100, 200, "MPI_Alloc_mem", args(0, 1000, extra=8000))
    job.ranks[0].all_reduce(300, 400)
    result = job.report()
    assert by(result["functions"])["MPI_Alloc_mem"]["bytes"] == 8000
    assert column(result["ranges"], "bytes") == [8]


def test_tiny_messages_that_answer_each_other_are_no_flood():
    job = Job(2)
    for number in range(1, 10_001):
        sender, receiver = number % 2, 1 - number % 2
        job.ranks[sender].send(number * 100, receiver)
        job.ranks[receiver].receive(number * 100 + 20, number * 100 + 30, sender)
    assert job.report()["suspicious"] == []


def test_an_absent_rank_is_a_doubt_and_no_fault_of_the_program():
    job = journals.ring(3)
    del job.ranks[1]
    result = report(job.write())
    assert result["findings"] == []
    assert result["doubts"]
    assert [result["summary"][key] for key in ("traced_ranks", "unpaired_sends", "unpaired_receives")] == [2, 1, 1]
    assert cells(result["matrix"]) == {(0, 1): 8, (2, 0): 24}


@pytest.mark.parametrize(
    ("flags", "calls", "wait_ms"),
    [
        (["--to", "180ms"], 12, 450),
        (["--from", "0.18"], 28, 1050),
        (["--from= 60 MS", "--to=120000us", "--ranks", "1-2"], 2, 50),
        (["--range", "st*"], 40, 1500),
        (["--range", "load"], 0, 0),
    ],
)
def test_selection(flags, calls, wait_ms):
    summary = late_job().report(*flags)["summary"]
    assert (summary["calls"], summary["wait_seconds"]) == (calls, wait_ms / 1000)


def test_a_range_selects_the_gpu_work_that_it_launched_whenever_that_runs():
    job = Job(2)
    for rank in job.ranks:
        rank.use_nccl()
        for step, name in enumerate(["forward", "backward", "forward"], 1):
            rank.push(step * 100, name)
            rank.nccl_all_reduce(step * 100 + 10, (step * 10 + step * rank.rank) * MS, (step * 10 + 5) * MS)
            rank.pop(step * 100 + 50)
    result = job.report("--range", "forward")
    (row,) = result["ranges"]
    assert (row["name"], row["gpu_runs"], row["wait_seconds"]) == ("forward", 4, 0.004)


def test_endless_range_names_share_a_row():
    job = Job(1)
    for step in range(10_050):
        job.ranks[0].push(step * 100, f"step {step}")
        job.ranks[0].all_reduce(step * 100 + 10, step * 100 + 20)
        job.ranks[0].pop(step * 100 + 30)
    ranges = job.report("--table", "ranges")["ranges"]
    assert (len(ranges), by(ranges)["(others)"]["calls"], sum(column(ranges, "calls"))) == (10_001, 50, 10_050)
