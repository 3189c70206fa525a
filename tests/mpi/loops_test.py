"""Loops of polls and long arrays of requests leave small journals, and lose no call or message."""

import re

import pytest

from tests.support import MPIS, commtrace, mpi_program, trace
from tests.support.archive import load


def scenario(mpi, name, size=0, ranks=1, **options):
    return trace([mpi_program("tests/mpi/loops", mpi), name], {"CT_SIZE": size}, mpi=mpi, ranks=ranks, **options)


def journal_bytes(traced):
    return sum(path.stat().st_size for path in traced.folder.rglob("*.ctj"))


def own_counts(traced):
    return {name: int(count) for name, count in re.findall(r"^(MPI_\w+) (\d+)$", traced.stdout, re.MULTILINE)}


def request_tests(call):
    return [record for record in call.records if record.kind == "MpiRequestTest"]


@pytest.mark.parametrize("mpi", MPIS)
def test_any_mix_of_polls_folds_and_each_function_keeps_its_count(mpi):
    traced = scenario(mpi, "mixed", 400_000)
    archive, expected = load(traced), own_counts(traced)
    assert sum(expected.values()) == 400_000
    assert {name: archive.counts()[name] for name in expected} == expected
    assert len(archive.messages) == 205
    assert journal_bytes(traced) < 100_000


@pytest.mark.parametrize("mpi", MPIS)
def test_a_killed_loop_keeps_its_counts_and_all_that_it_waits_for(mpi):
    traced = scenario(mpi, "mixed_and_killed", 400_000, check=False)
    commtrace("convert", traced.folder)
    archive, expected = load(traced), own_counts(traced)
    assert sum(expected.values()) == 400_000
    assert {name: archive.counts()[name] for name in expected} == expected
    last = {call.name: call for call in archive.calls() if call.attributes.get("still_polling")}
    assert last.keys() == expected.keys()
    diagnosis = commtrace("hang", traced.folder)
    requests, probes = 5 + 200, 5 + 1
    assert re.search(
        rf"polling in MPI_(Test|Request)\w* for MPI_Irecv .* and {requests + probes - 1} more", diagnosis.stdout
    )


def test_flushes_that_complete_something_stay_calls():
    archive = load(scenario("mpich", "puts_and_flushes", 50))
    assert len(archive.calls("MPI_Win_sync")) == 50
    kinds = [[record.kind for record in call.records] for call in archive.calls("MPI_Win_flush")]
    assert kinds == [["RmaOpCompleteNonBlocking", "RmaSync"]] * 50


@pytest.mark.parametrize("name", ["wait_any", "wait_some_and_erase", "test_all", "test_in_turn"])
def test_a_long_array_costs_a_few_bytes_and_records_for_each_request(name):
    count = 3000
    traced = scenario("openmpi", name, count)
    archive = load(traced)
    assert sorted(message.tag for message in archive.messages) == list(range(count))
    # A run that the machine holds up names more requests, so the loop of single tests has more room.
    assert journal_bytes(traced) < (1000 if name == "test_in_turn" else 100) * count
    assert sum(len(request_tests(call)) for call in archive.calls()) < (100 if name == "test_in_turn" else 2) * count


def test_polls_on_a_long_array_name_the_request_that_ends_them():
    archive = load(scenario("mpich", "test_any_until_found", ranks=2))
    polls, found = archive.calls("MPI_Testany")
    assert polls["polls"] >= 100
    assert found.records[0].id in [record.id for record in request_tests(polls)]


@pytest.mark.parametrize("mpi", MPIS)
def test_calls_that_nearly_repeat_keep_their_own_arguments(mpi):
    archive = load(scenario(mpi, "near_repeats", 1000, ranks=2))
    turns = [(i, 1 + i // 8 % 4) for i in range(1000) if i % 100 != 50]
    messages = [(tag, 4 * count) for i, count in turns for tag in (i // 3 % 2, 2)]
    sends = [call.records[0] for call in archive.calls("MPI_Send") if call.rank == 0]
    assert [(send.tag, send.bytes) for send in sends] == messages
    sizes = [collective.members[0].sent for collective in archive.collectives if collective.op == "ALLREDUCE"]
    assert sizes == [count * (4 if i // 5 % 2 else 2) for i, count in turns]
