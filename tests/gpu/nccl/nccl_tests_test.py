"""NVIDIA's nccl-tests, unmodified, as two MPI ranks that share a GPU. CT_NCCL_TESTS names its programs' folder."""

import os
import re
from collections import Counter
from pathlib import Path

import pytest

from tests.support import DEFAULT_MPI, needs_gpu, trace
from tests.support.archive import load

FOLDER = os.environ.get("CT_NCCL_TESTS")
pytestmark = [needs_gpu, pytest.mark.skipif(not FOLDER, reason="CT_NCCL_TESTS is not set")]

RANKS = 2
SIZES = [65536, 131072]  # its warm-up doubles the size, whatever -f says
WARMUPS = 1
ITERATIONS = 3
ON_ONE_GPU = {"NCCL_TESTS_DEVICE": 0, "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1}
AS_ITS_OWN_HOST = ["sh", "-c", 'NCCL_HOSTID=host-$$ exec "$@"', "sh"]

with_and_without_graphs = pytest.mark.parametrize("launches", [0, 2], ids=["plain", "graph"])


def runs_per_size(launches):
    """Out of place and in place, one run aligns the ranks, the timed ones follow, and one more is checked."""
    return WARMUPS + 2 * (1 + ITERATIONS * max(launches, 1) + 1)


def replays_per_size(launches):
    return 2 * (ITERATIONS * launches + 1) if launches else 0


def traced(program, launches):
    """Returns the archive, and the size and count of each row that the program printed."""
    flags = ["-b", SIZES[0], "-e", SIZES[-1], "-f", 2, "-w", WARMUPS, "-n", ITERATIONS, "-c", 1, "-G", launches]
    argv = [*AS_ITS_OWN_HOST, Path(FOLDER, f"{program}_perf").absolute(), *flags]
    result = trace(argv, ON_ONE_GPU, mpi=DEFAULT_MPI, ranks=RANKS)
    assert "Out of bounds values : 0 OK" in result.stdout
    rows = [(int(size), int(count)) for size, count in re.findall(r"^ *(\d+) +(\d+) +float ", result.stdout, re.M)]
    assert [size for size, _ in rows] == SIZES
    return load(result), rows


def assert_calls(archive, function, rows, launches):
    captured = 2 * (ITERATIONS + 1) if launches else 0
    for rank in range(RANKS):
        calls = archive.calls(function, rank)
        assert Counter((call["bytes"], call["count"]) for call in calls) == dict.fromkeys(rows, runs_per_size(0))
        assert sum("captured" in call.attributes for call in calls) == captured * len(rows)


def assert_in_kernels(records, replays):
    kernels = [record.region.parent for record in records]
    assert all(kernel and kernel.name.lower().startswith("nccl") and kernel.duration > 0 for kernel in kernels)
    assert sum("replayed" in kernel.attributes for kernel in kernels) == replays


@with_and_without_graphs
@pytest.mark.parametrize(
    ("program", "function", "op"),
    [
        ("all_reduce", "ncclAllReduce", "ALLREDUCE"),
        ("gather", "ncclGather", "GATHER"),
        ("alltoall", "ncclAlltoAll", "ALLTOALL"),
    ],
)
def test_the_archive_has_the_collectives_that_ran(program, function, op, launches):
    archive, rows = traced(program, launches)
    assert_calls(archive, function, rows, launches)
    joined = [collective for collective in archive.collectives if collective.comm.paradigm == "CUDA"]
    assert {(collective.op, *collective.ranks) for collective in joined} == {(op, *range(RANKS))}
    sizes = Counter(tuple(member.region["bytes"] for member in collective.members) for collective in joined)
    assert sizes == {(size,) * RANKS: runs_per_size(launches) for size in SIZES}
    members = [member for collective in joined for member in collective.members]
    assert_in_kernels(members, RANKS * len(SIZES) * replays_per_size(launches))


@with_and_without_graphs
def test_the_archive_has_the_messages_that_sendrecv_sent(launches):
    archive, rows = traced("sendrecv", launches)
    assert_calls(archive, "ncclSend", rows, launches)
    assert_calls(archive, "ncclRecv", rows, launches)
    assert Counter((message.sender, message.receiver, message.bytes) for message in archive.messages) == {
        (rank, (rank + 1) % RANKS, size): runs_per_size(launches) for rank in range(RANKS) for size in SIZES
    }
    sides = [side for message in archive.messages for side in (message.send, message.receive)]
    assert_in_kernels(sides, 2 * RANKS * len(SIZES) * replays_per_size(launches))
