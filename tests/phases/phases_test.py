"""Ranges and steps that a program names through commtrace's own header and module."""

import json

import pytest

from tests.support import DEFAULT_MPI, commtrace, mpi_program, mpirun, trace


@pytest.mark.parametrize("name", ["in_c", "in_fortran"])
def test_ranges_are_recorded_and_the_program_also_runs_untraced(name):
    program = mpi_program(f"tests/phases/{name}", DEFAULT_MPI)
    assert mpirun(DEFAULT_MPI, 1, [program]).stderr == ""
    report = json.loads(commtrace("report", trace([program], mpi=DEFAULT_MPI).folder, "--json").stdout)
    ranges = {row["name"]: (row["instances"], row["calls"]) for row in report["ranges"]}
    assert (ranges["solve"], ranges["commtrace step"]) == ((14, 42), (14, 0))
    assert report["summary"]["steps"] == 7
