"""What the tests of starting and ending jobs share."""

import time
from pathlib import Path

from tests.support import mpi_program
from tests.support.archive import load

ROUNDS = 10


def job(flavour="openmpi"):
    return mpi_program("tests/run/job", flavour)


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def assert_whole(folder, ranks=2, problems=0):
    archive = load(folder)
    assert sorted(archive.ranks) == list(range(ranks))
    assert len(archive.messages) == ROUNDS * ranks
    assert archive.counts()["MPI_Finalize"] == ranks
    assert len(archive.problems) == problems, archive.problems
    return archive


def messages(result):
    return [line for line in result.stderr.splitlines() if line.startswith("commtrace:")]


def spools_of(folder):
    """The shared memory that is still held for the journals under a folder."""
    names = {path.name.split(".")[0] for path in Path(folder).rglob("*.ctj")}
    return [path for path in Path("/dev/shm").glob("commtrace-spool-*") if path.name.split("-", 2)[2] in names]
