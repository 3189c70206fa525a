"""However ranks meet, the one with more work is charged with the waiting and has the critical path."""

import pytest

from tests.report.jobs import column, report
from tests.support import MPIS, mpi_program, trace

EXTRA_SECONDS = 6 * 0.05


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize(
    ("way", "ranks", "kind", "function"),
    [
        ("split", 2, "collective", "MPI_Comm_split"),
        ("file", 2, "collective", "MPI_File_"),
        ("end", 2, "collective", "MPI_Finalize"),
        ("epoch", 3, "window epoch", "MPI_"),
        ("lock", 2, "window lock", "MPI_Win_"),
        ("value", 2, "window value", "MPI_Win_"),
        ("progress", 2, "no progress", "MPI_Recv"),
    ],
)
def test_the_late_rank_is_blamed(mpi, way, ranks, kind, function):
    if (mpi, way) == ("mpich", "progress"):
        pytest.skip("whether MPICH needs the sender depends on how it was built")
    found = report(trace([mpi_program("tests/report/meetings", mpi), way], mpi=mpi, ranks=ranks).folder)
    wait = next(row for row in found["waits"] if row["kind"] == kind and row["function"].startswith(function))
    assert wait["caused_by"] == ranks - 1
    assert wait["seconds"] > 0.5 * EXTRA_SECONDS
    path = column(found["ranks"], "critical_path_seconds")
    assert path[0] < 0.5 * sum(path)
