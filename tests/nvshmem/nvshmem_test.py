"""NVSHMEM's host calls and the device-side counts, from a stand-in library to the archive."""

import json

import pytest

from tests.support import DEFAULT_MPI, built, commtrace, trace
from tests.support.archive import load

BOOKKEEPING = {"CREATE_HANDLE", "DESTROY_HANDLE", "ALLOCATE", "DEALLOCATE"}


def traced(scenario, ranks=2, env=None):
    return trace([built("tests/nvshmem/program"), scenario], env, mpi=DEFAULT_MPI, ranks=ranks)


def transfers(archive, kind, rank):
    return sorted((record.remote, record.bytes) for record in archive.records(kind, rank))


@pytest.fixture(scope="module")
def host_calls():
    return traced("transfers", ranks=3)


def test_only_the_programs_own_calls_are_recorded(host_calls):
    counts = load(host_calls).counts(rank=0)
    assert {name for name in counts if name.startswith("MPI_")} <= {
        "MPI_Init",
        "MPI_Comm_rank",
        "MPI_Comm_size",
        "MPI_Comm_split",
        "MPI_Finalize",
    }
    ours = {name: count for name, count in counts.items() if name.startswith("nvshmem")}
    assert len(ours) == 15
    assert set(ours.values()) == {1}
    assert "nvshmem_barrier_all" not in ours


def test_transfers_have_their_peer_and_bytes(host_calls):
    archive = load(host_calls)
    for rank in range(3):
        peer = (rank + 1) % 3
        assert transfers(archive, "RmaPut", rank) == [(peer, 8), (peer, 8), (peer, 64), (peer, 400)]
        assert transfers(archive, "RmaGet", rank) == [(peer, 8), (peer, 48)]
        assert [record.remote for record in archive.records("RmaAtomic", rank)] == [peer] * 2


def test_a_program_without_the_header_is_told_what_is_missing(host_calls):
    assert "nvcc -include" in host_calls.stderr
    assert any("inside kernels" in problem for problem in load(host_calls).problems)


def test_teams_join_their_members():
    archive = load(traced("teams", ranks=4))
    found = sorted((c.op, tuple(c.ranks), c.root) for c in archive.collectives if c.op not in BOOKKEEPING)
    assert found == [
        ("ALLGATHER", (0, 1, 2, 3), None),
        ("ALLREDUCE", (0, 1), None),
        ("ALLREDUCE", (2, 3), None),
        ("BARRIER", (0, 2), None),
        ("BARRIER", (1, 3), None),
        ("BCAST", (0, 1, 2, 3), 3),
        ("BCAST", (1, 3), 3),
    ]


@pytest.mark.parametrize("scenario", ["worlds-by-id", "worlds-by-comm"])
def test_two_worlds_in_one_job_stay_apart(scenario):
    archive = load(traced(scenario, ranks=4))
    for rank in range(4):
        assert {peer for peer, _ in transfers(archive, "RmaPut", rank)} == {(rank + 2) % 4}


def test_a_world_started_after_another_has_its_own_peers():
    archive = load(traced("restart", ranks=4))
    for rank in range(4):
        first, second = (rank + 1) % 4, (rank + 2) % 4
        puts = [(put.remote, put.bytes) for put in archive.records("RmaPut", rank)]
        assert puts == [(first, 5_000_000_000), (first, 100), (second, 8), (second, 7)]
    assert sorted(c.ranks for c in archive.collectives if c.comm.name == "NVSHMEMX_TEAM_NODE") == [[0, 2], [1, 3]]


def test_device_counts_are_reported_once():
    archive = load(traced("kernels", ranks=3))
    for rank in range(3):
        peer = (rank + 1) % 3
        puts = [(put.region.name, put.remote, put.bytes) for put in archive.records("RmaPut", rank)]
        assert puts == [("nvshmem_barrier_all", peer, 5_000_000_000), ("nvshmemid_hostlib_finalize", peer, 100)]
        assert transfers(archive, "RmaGet", rank) == [(peer, 16)]
        assert [put.attributes["transfers"] for put in archive.records("RmaPut", rank)] == [3, 1]
    assert archive.problems == []


def test_a_call_that_is_filtered_out_leaves_the_device_counts_to_the_next():
    result = traced("kernels", env={"COMMTRACE_EXCLUDE": "nvshmem_barrier_all,*_finalize"})
    puts = load(result).records("RmaPut", 0)
    assert [(put.region.name, put.bytes) for put in puts] == [("nvshmem_quiet", 5_000_000_000)]
    assert "a filter leaves out nvshmemid_hostlib_finalize" in result.stderr


def test_what_kernels_move_is_no_part_of_the_barrier_that_reads_it():
    functions = json.loads(commtrace("report", traced("kernels", ranks=3).folder, "--json").stdout)["functions"]
    moved = {row["name"]: row["bytes"] for row in functions if row["bytes"] and "malloc" not in row["name"]}
    assert set(moved) == {"puts in kernels", "gets in kernels"}
    assert moved["gets in kernels"] == 3 * 16


def test_kernels_count_nothing_when_nvshmem_is_not_traced():
    assert not load(traced("not-counted", env={"COMMTRACE_LIBRARIES": "mpi"})).calls("nvshmem*")


@pytest.mark.parametrize(
    ("scenario", "message"),
    [("unfinished", "did not call nvshmem_finalize"), ("unreadable", "cannot all be counted: an illegal")],
)
def test_lost_device_counts_are_reported(scenario, message):
    result = traced(scenario)
    assert message in result.stderr
    assert any(message in problem for problem in load(result).problems)
