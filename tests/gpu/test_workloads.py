"""The reference workloads and NVSHMEM on a real GPU: their checks, and their operations and bytes in the archive."""

import json
from collections import Counter

import pytest

from tests.support import DEFAULT_MPI, bench_path, built, mpirun, needs_gpu, trace
from tests.support.archive import load

pytestmark = needs_gpu
with_1_and_2_ranks = pytest.mark.parametrize("ranks", [1, 2])

SIZE = 1_000_000  # not a whole number of the shift's thread blocks
SHIFT_BLOCKS = 62
RUNS = 4  # of each case: one to warm up, two timed and one checked
ONE_SIZE = ["-b", SIZE, "-e", SIZE, "-w", 1, "-n", 2, "--json"]
WORKLOADS = {
    "allreduce": ["allreduce", "--backend", "nccl", "--stream", "default"],
    "gather": ["gather", "--backend", "nccl", "-r", "all"],
    "daxpy": ["daxpy", "--backend", "nccl"],
    "shift": ["shift", "--backend", "nvshmem"],
    "shift-nccl": ["shift", "--backend", "nccl"],
    "sqrt": ["sqrt", "--backend", "nccl"],
}
LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1, "NVSHMEM_REMOTE_TRANSPORT": "none"}


def untraced(ranks, *arguments, **options):
    return mpirun(DEFAULT_MPI, ranks, [bench_path(), *ONE_SIZE, *arguments], LOOPBACK, **options)


def assert_right(result):
    output = json.loads(result.stdout[result.stdout.index("{") :])
    assert output["results"]
    assert output["wrong"] == 0


def load_complete(result):
    archive = load(result)
    assert archive.problems == []
    return archive


def traced(workload, ranks):
    """The archive of a run whose results were right."""
    result = trace([bench_path(), *ONE_SIZE, *WORKLOADS[workload]], LOOPBACK, mpi=DEFAULT_MPI, ranks=ranks)
    assert_right(result)
    return load_complete(result)


def is_timed(work):
    return work.duration > 0 and "untimed" not in work.attributes


def copies(archive, rank, size):
    found = archive.gpu(rank=rank)
    return Counter(work["direction"] for work in found if work.kind == "copy" and work["bytes"] == size)


def assert_world_has(archive, ranks, expected):
    """`expected` has the operation of each collective of doubles, and the bytes of one rank's part."""
    on_world = [found for found in archive.collectives if found.comm.name == "MPI_COMM_WORLD"]
    work = [found for found in on_world if not found.op.endswith("_HANDLE")]
    parts = [(found.op, [8 * member.region["count"] for member in found.members]) for found in work]
    assert parts == [(op, [size] * ranks) for op, size in expected]


def nccl_messages(archive):
    assert all(message.send.location.is_stream for message in archive.messages)
    return Counter((message.sender, message.receiver, message.bytes) for message in archive.messages)


@with_1_and_2_ranks
@pytest.mark.parametrize("workload", WORKLOADS)
def test_results_are_right_untraced(workload, ranks):
    assert_right(untraced(ranks, *WORKLOADS[workload]))


@with_1_and_2_ranks
@pytest.mark.parametrize(
    "arguments",
    [["allreduce", "-d", "all", "-o", "all"], ["gather", "-d", "all"], ["daxpy", "--memory", "managed"]],
    ids=lambda arguments: arguments[0],
)
def test_every_type_and_memory(arguments, ranks):
    assert_right(untraced(ranks, *arguments, "--backend", "nccl", "-b", "8K", "-e", "8K", "-w", 0, "-n", 1))


@pytest.mark.parametrize("workload", WORKLOADS)
def test_a_corrupted_result_fails(workload):
    result = untraced(1, *WORKLOADS[workload], "--corrupt-rank", 0, check=False)
    assert result.returncode == 1
    assert "wrong elements" in result.stderr


def test_a_missing_device_gets_one_message():
    result = untraced(2, "allreduce", "--devices", "0,99", check=False)
    assert result.returncode == 2
    assert result.stderr.count("names GPU 99") == 1


@with_1_and_2_ranks
def test_allreduce_archive(ranks):
    archive = traced("allreduce", ranks)
    for rank in range(ranks):
        calls = archive.calls("ncclAllReduce", rank)
        assert [call["bytes"] for call in calls] == [SIZE] * 2 * RUNS
        assert sum(call.attributes.get("in_place", 0) for call in calls) == RUNS
        if ranks > 1:  # for one rank, NCCL copies or does nothing
            assert all(call.gpu and is_timed(call.gpu[0]) for call in calls)
    joined = [collective.ranks for collective in archive.collectives if collective.op == "ALLREDUCE"]
    assert joined == [list(range(ranks))] * 2 * RUNS


@with_1_and_2_ranks
def test_gather_archive(ranks):
    everyone = range(ranks)
    expected = {(sender, root, SIZE // ranks): 2 * RUNS for sender in everyone for root in everyone}
    assert nccl_messages(traced("gather", ranks)) == expected


@with_1_and_2_ranks
def test_daxpy_archive(ranks):
    archive = traced("daxpy", ranks)
    phases = ["copy in", "compute", "copy out", "local sum", "allgather", "global sum"]
    for rank in range(ranks):
        assert [found.name for found in archive.ranges(rank=rank) if found.name in phases] == phases * RUNS
        calls = archive.calls("cublasDaxpy", rank)
        found = [(call["m"], call["flops"], call["bytes"], call.parent.name) for call in calls]
        assert found == [(SIZE // 8, 2 * SIZE // 8, 3 * SIZE, "compute")] * RUNS
        assert all(is_timed(call.gpu[0]) for call in calls)
        # Twice, a further copy spoils the result, and one fetches it for the check.
        assert copies(archive, rank, SIZE) == {"host to device": 2 * RUNS + 2, "device to host": RUNS + 1}
    assert_world_has(archive, ranks, [("ALLGATHER", 8)] * RUNS)


@with_1_and_2_ranks
def test_sqrt_archive(ranks):
    archive = traced("sqrt", ranks)
    assert_world_has(archive, ranks, [("SCATTER", SIZE // ranks), ("REDUCE", 8)] * RUNS)
    for rank in range(ranks):
        assert [is_timed(kernel) for kernel in archive.gpu("square_roots*", rank)] == [True] * RUNS
        assert copies(archive, rank, SIZE // ranks) == {"host to device": RUNS + 2, "device to host": RUNS}


@with_1_and_2_ranks
def test_shift_over_nccl_archive(ranks):
    expected = {(rank, (rank + 1) % ranks, SIZE): RUNS for rank in range(ranks)}
    assert nccl_messages(traced("shift-nccl", ranks)) == expected


@with_1_and_2_ranks
def test_shift_has_the_exact_bytes_to_the_next_pe(ranks):
    archive = traced("shift", ranks)
    for pe in range(ranks):
        puts = archive.records("RmaPut", pe)
        assert {put.remote for put in puts} == {(pe + 1) % ranks}
        assert sum(put.bytes for put in puts) == RUNS * SIZE
        assert sum(put.attributes["transfers"] for put in puts) == RUNS * SHIFT_BLOCKS
        assert [is_timed(kernel) for kernel in archive.gpu("*fill_and_shift*", pe)] == [True] * RUNS
        assert len(archive.calls("nvshmemx_barrier_all_on_stream", pe)) == RUNS


@with_1_and_2_ranks
def test_nvshmem_from_the_host_and_from_every_scope(ranks):
    archive = load_complete(trace([built("tests/nvshmem/gpu_program")], LOOPBACK, mpi=DEFAULT_MPI, ranks=ranks))
    for pe in range(ranks):
        puts, gets = archive.records("RmaPut", pe), archive.records("RmaGet", pe)
        assert {record.remote for record in puts + gets} == {(pe + 1) % ranks}
        assert {put.bytes: put.location.is_stream for put in puts} == {4000: False, 2000: True, 8: True, 1920: False}
        assert {get.bytes: get.location.is_stream for get in gets} == {4: False, 3000: True, 640: False}
        assert (puts[-1].attributes["transfers"], gets[-1].attributes["transfers"]) == (328, 130)
        for name in ["nvshmem_int_put", "nvshmemx_getmem_on_stream", "nvshmemx_int_put_signal_on_stream"]:
            (call,) = archive.calls(name, pe)
            assert call.gpu
            assert all(is_timed(work) for work in call.gpu)
    if ranks == 1:
        assert "ALLREDUCE" in {collective.op for collective in archive.collectives}
