"""What commtrace-bench's MPI back end leaves in a trace: the operations that its manual promises."""

from collections import Counter

import pytest

from tests.support import DEFAULT_MPI, bench_path, trace
from tests.support.archive import load

RANKS = 3
SIZE = 2400
RUNS = 4  # one to warm up, two timed and one checked


def traced(workload):
    argv = [bench_path(), workload, "--backend", "mpi", "-b", SIZE, "-e", SIZE, "-w", 1, "-n", 2]
    return trace(argv, mpi=DEFAULT_MPI, ranks=RANKS)


@pytest.mark.parametrize(
    ("workload", "messages", "collectives"),
    [
        ("allreduce", {}, {("ALLREDUCE", SIZE // 4): 2 * RUNS}),
        ("gather", {(0, 0, 800): RUNS, (1, 0, 800): 2 * RUNS, (2, 0, 800): 2 * RUNS}, {}),
        ("daxpy", {}, {("ALLGATHER", 1): RUNS}),
        ("shift", {(0, 1, SIZE): RUNS, (1, 2, SIZE): RUNS, (2, 0, SIZE): RUNS}, {}),
        ("sqrt", {}, {("SCATTER", SIZE // 8 // RANKS): RUNS, ("REDUCE", 1): RUNS}),
    ],
)
def test_only_the_workload_uses_the_world(workload, messages, collectives):
    archive = load(traced(workload))
    assert Counter((message.sender, message.receiver, message.bytes) for message in archive.messages) == messages
    on_world = [found for found in archive.collectives if found.comm.name == "MPI_COMM_WORLD"]
    work = [found for found in on_world if not found.op.endswith("_HANDLE")]
    counts = Counter((found.op, *{member.region["count"] for member in found.members}) for found in work)
    assert counts == collectives
