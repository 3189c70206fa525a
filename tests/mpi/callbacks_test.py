"""Calls that a program makes from callbacks are in the trace, and the call around them counts once."""

import json

import pytest

from tests.mpi.expected import WORLD, messages
from tests.support import MPIS, commtrace, mpi_program, trace
from tests.support.archive import load

pytestmark = pytest.mark.parametrize("mpi", MPIS)


def scenario(mpi, name):
    return trace([mpi_program("tests/mpi/callbacks", mpi), name], mpi=mpi)


def message(comm, tag):
    return (comm, 0, 1, tag, 4 * tag)


def answer(command, traced):
    return json.loads(commtrace(command, traced.folder, "--json").stdout)


def test_attributes_that_finalize_deletes(mpi):
    traced = scenario(mpi, "finalize")
    archive = load(traced)
    assert messages(archive) == [message("inner", 1), message("late", 2)]
    names = " ".join(call.name.removeprefix("MPI_") for call in archive.calls(rank=0))
    assert names == (
        "Init Comm_dup Finalize Comm_free Send Comm_free Finalize Comm_dup Finalize Send Finalize Iprobe Finalize "
        "Comm_free Finalize Iprobe Finalize"
    )
    once = {"MPI_Init": 2, "MPI_Finalize": 2, "MPI_Send": 2, "MPI_Recv": 2}
    expected = once | {"MPI_Comm_dup": 4, "MPI_Comm_free": 4, "MPI_Iprobe": 2000}
    report = answer("report", traced)
    assert archive.counts() == expected == {row["name"]: row["calls"] for row in report["functions"]}
    assert not archive.problems
    assert answer("hang", traced)["verdict"] == "finished"


def test_attributes_that_are_copied(mpi):
    archive = load(scenario(mpi, "copy"))
    assert messages(archive) == [message(WORLD, 3), message("second", 4)]
    assert archive.counts()["MPI_Comm_dup"] == 4


def test_attributes_in_fortran(mpi):
    archive = load(trace([mpi_program("tests/mpi/fortran_callbacks", mpi)], mpi=mpi))
    names = " ".join(call.name.removeprefix("MPI_") for call in archive.calls(rank=0))
    assert names == "Init Comm_dup Barrier Comm_dup Comm_free Barrier Comm_free Finalize Barrier Finalize"


def test_error_handlers_that_return_or_jump_out(mpi):
    archive = load(scenario(mpi, "errors"))
    assert messages(archive) == [message(WORLD, tag) for tag in (5, 6, 7)]
    assert archive.counts()["MPI_Send"] == 2 * 2 + 3
    assert [call.name for call in archive.calls(rank=1) if call.attributes.get("failed")] == ["MPI_Send"] * 2


def test_generalized_requests(mpi):
    archive = load(scenario(mpi, "generalized"))
    assert messages(archive) == [message(WORLD, 8)]
    assert archive.counts()["MPI_Test"] == 2 * 11


def test_what_the_library_calls_for_itself_stays_out(mpi):
    names = ("Init", "File_open", "File_write_at_all", "File_close", "Finalize")
    assert load(scenario(mpi, "file")).counts() == {f"MPI_{name}": 2 for name in names}
