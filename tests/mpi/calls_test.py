"""Each family of MPI calls leaves the records that its arguments call for."""

from collections import Counter

import pytest

from tests.mpi.expected import WORLD, messages
from tests.support import MPIS, mpi_program, trace
from tests.support.archive import load

pytestmark = pytest.mark.parametrize("mpi", MPIS)


def scenario(mpi, program, name):
    traced = trace([mpi_program(f"tests/mpi/{program}", mpi), name], mpi=mpi, ranks=3 if program == "groups" else 2)
    if "no such scenario" in traced.stdout:
        pytest.skip("needs MPI 4")
    return load(traced)


def by_tag(sender, receiver, tags, comm=WORLD):
    return [(comm, sender, receiver, tag, 4 * tag) for tag in tags]


def data_collectives(archive):
    """Operation, root, and by rank the ints sent and received."""
    return [
        (c.op, c.root, [m.sent // 4 for m in c.members], [m.received // 4 for m in c.members])
        for c in archive.collectives
        if "HANDLE" not in c.op
    ]


def test_every_send_mode(mpi):
    assert messages(scenario(mpi, "point", "modes")) == by_tag(0, 1, range(1, 12)) + by_tag(1, 0, [10])


def test_probes_and_matched_receives(mpi):
    assert messages(scenario(mpi, "point", "probes")) == by_tag(0, 1, range(1, 5))


def test_failed_polls_fold(mpi):
    archive = scenario(mpi, "point", "polls")
    for name in ("Iprobe", "Testany", "Testsome", "Testall", "Test"):
        assert [call["polls"] for call in archive.calls(f"MPI_{name}")] == [1000, 1000]
    assert messages(archive) == by_tag(0, 0, [1]) + by_tag(1, 1, [1])


def test_six_hundred_requests_in_one_wait(mpi):
    assert messages(scenario(mpi, "point", "many")) == by_tag(0, 1, range(300)) + by_tag(1, 0, range(300))


def test_reused_handles_mean_the_new_objects(mpi):
    assert messages(scenario(mpi, "point", "reuse")) == [(f"round {n}", 0, 1, n, 4 * n) for n in range(1, 5)]


def test_errors_return_to_the_program_and_send_nothing(mpi):
    archive = scenario(mpi, "point", "errors")
    failed = Counter(call.name for call in archive.calls(rank=0) if call.attributes.get("failed"))
    assert failed == {"MPI_Send": 3, "MPI_Isend": 1, "MPI_Bcast": 1, "MPI_Alltoallv": 1}
    assert messages(archive) == by_tag(0, 1, [1]) + by_tag(1, 0, [1])


def test_pcontrol_pauses_and_resumes(mpi):
    archive = scenario(mpi, "point", "control")
    assert archive.counts() == dict.fromkeys(["MPI_Init", "MPI_Barrier", "MPI_Allreduce", "MPI_Finalize"], 2)
    assert "made in the pause" in [comm.name for comm in archive.comms]


def test_partitions_make_one_message(mpi):
    assert messages(scenario(mpi, "point", "partitions")) == by_tag(0, 1, [6, 6])


def test_isendrecv(mpi):
    assert messages(scenario(mpi, "point", "isendrecv")) == by_tag(0, 1, [7]) + by_tag(1, 0, [7])


def test_large_counts(mpi):
    archive = scenario(mpi, "point", "large")
    assert messages(archive) == by_tag(0, 1, [1])
    assert data_collectives(archive) == [("GATHERV", 0, [1, 2], [3, 0])]


def test_session_without_init(mpi):
    assert messages(scenario(mpi, "session", "")) == by_tag(0, 1, [1], "reversed")


# A rank's block for itself counts only in the v and w forms.
EXCHANGES = [
    ("GATHER", 1, [2, 0, 2], [0, 4, 0]),
    ("GATHERV", 1, [1, 2, 3], [0, 6, 0]),
    ("SCATTER", 1, [0, 4, 0], [2, 0, 2]),
    ("SCATTERV", 1, [0, 6, 0], [1, 2, 3]),
    ("ALLGATHER", None, [4, 4, 4], [4, 4, 4]),
    ("ALLGATHERV", None, [3, 6, 9], [6, 6, 6]),
    ("ALLTOALL", None, [4, 4, 4], [4, 4, 4]),
]


def test_collectives_blocking_nonblocking_and_persistent(mpi):
    expected = [
        ("BARRIER", None, [0, 0, 0], [0, 0, 0]),
        ("BCAST", 1, [0, 4, 0], [2, 0, 2]),
        ("REDUCE", 2, [2, 2, 0], [0, 0, 4]),
        ("ALLREDUCE", None, [4, 4, 4], [4, 4, 4]),
        ("SCAN", None, [4, 2, 0], [0, 2, 4]),
        ("EXSCAN", None, [4, 2, 0], [0, 2, 4]),
        ("REDUCE_SCATTER_BLOCK", None, [4, 4, 4], [4, 4, 4]),
        ("REDUCE_SCATTER", None, [6, 6, 6], [1, 2, 3]),
        *EXCHANGES,
        ("ALLTOALLV", None, [3, 6, 9], [6, 6, 6]),
        ("ALLTOALLW", None, [3, 6, 9], [6, 6, 6]),
    ]
    assert data_collectives(scenario(mpi, "groups", "collectives")) == [row for row in expected for _ in range(3)]


def test_neighbours_beyond_an_edge_get_nothing(mpi):
    sizes = [row[2:] for row in data_collectives(scenario(mpi, "groups", "neighbours"))]
    assert sizes == [([2, 4, 2], [2, 4, 2])] * 15


def test_ignored_arguments_are_never_read(mpi):
    varying = [(op, None, [6, 6, 6], [6, 6, 6]) for op in ("ALLTOALLV", "ALLTOALLW")]
    assert data_collectives(scenario(mpi, "groups", "ignored")) == EXCHANGES + varying


def test_every_way_to_make_a_communicator(mpi):
    archive = scenario(mpi, "groups", "communicators")
    members = dict.fromkeys(["dup", "dup of dup", "idup", "grid", "column", "dist", "adjacent"], (0, 1, 2))
    members |= dict.fromkeys(["create", "group", "group again"], (2, 0))
    members |= {"split": (2, 1), "node": (2, 1, 0), "graph": (0, 1)}
    assert messages(archive) == sorted((name, ranks[0], ranks[-1], 1, 4) for name, ranks in members.items())
    comms = {comm.name: comm for comm in archive.comms}
    assert {name: tuple(comms[name].ranks) for name in members} == members
    assert (comms["dup of dup"].parent.name, comms["column"].parent.name) == ("dup", "grid")
    assert (comms["grid"].dimensions, comms["column"].dimensions) == ([(3, True), (1, False)], [(3, True)])


def test_inter_communicator(mpi):
    archive = scenario(mpi, "groups", "inter")
    assert messages(archive) == [("bridge", 1, 2, 1, 4), ("merged", 1, 2, 1, 4)]
    assert data_collectives(archive) == [("BCAST", 2, [0, 0, 2], [0, 2, 0]), ("GATHERV", 1, [1, 0, 2], [0, 3, 0])]


def test_one_sided_operations(mpi):
    archive = scenario(mpi, "groups", "windows")
    for rank in range(3):
        puts, gets, atomics = (archive.records(kind, rank) for kind in ("RmaPut", "RmaGet", "RmaAtomic"))
        assert ([put.bytes for put in puts], [get.bytes for get in gets]) == ([4, 16], [8])
        assert [max(atomic.sent, atomic.received) for atomic in atomics] == [12, 20, 4]
        locks = archive.records("RmaRe*Lock", rank)
        assert len(locks) == 2
        assert {(record.win, record.remote) for record in puts + gets + atomics + locks} == {("ring", (rank + 1) % 3)}


def test_file_access(mpi):
    archive = scenario(mpi, "groups", "files")
    assert not archive.messages  # what the library sends to serve these calls is its own affair
    for rank in range(3):
        assert [record.mode for record in archive.records("IoOperationBegin", rank)] == ["WRITE"] * 4 + [
            "FLUSH",
            "READ",
        ]
        assert [record.bytes_result for record in archive.records("IoOperationComplete", rank)] == [4, 8, 12, 40, 0, 20]
        assert [call["offset"] for call in archive.calls("MPI_File_write_at", rank)] == [100 + 40 * rank]
        assert [bool(call.attributes.get("failed")) for call in archive.calls("MPI_File_open", rank)] == [True, False]
    assert {record.handle for record in archive.records("IoCreateHandle")} == {"data"}
