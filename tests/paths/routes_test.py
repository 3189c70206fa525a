"""Calls that repeat take a short cut, which must never give one of them the path or the arguments of another."""

import random
from collections import Counter

import pytest

from tests.paths.marks import table
from tests.support import mpi_program, trace

LETTERS = {"left": "l", "right": "r", "growing": "g"}


@pytest.mark.parametrize(("program", "mpi"), [("routes", "openmpi"), ("routes_without_frame_pointers", "mpich")])
def test_each_call_has_its_own_path_and_count(program, mpi, tmp_path):
    """There are more paths and arguments than a thread has room to remember, and the records fill several chunks."""
    chance = random.Random(1)
    calls, sizes, lines = Counter(), Counter(), []
    for _ in range(12_000):
        route = chance.choice(["", "l" * 20]) + "".join(chance.choices("lrg", k=chance.randint(1, 3)))
        size, count, times = 16 * chance.randint(1, chance.choice([4, 400])), chance.randint(1, 3), chance.randint(1, 5)
        lines.append(f"{route} {size} {count} {times}\n")
        calls[route] += times
        sizes[route] += times * count
    (tmp_path / "routes").write_text("".join(lines))
    argv = [mpi_program(f"tests/paths/{program}", mpi), tmp_path / "routes"]
    rows = table(trace(argv, {"COMMTRACE_CONVERT": "off"}, mpi=mpi, ranks=1).folder, "sites")

    def by_route(function, column):
        sums = Counter()
        for row in rows:
            if row["function"] == function:
                sums["".join(LETTERS.get(frame["function"], "") for frame in reversed(row["path"]))] += row[column]
        return sums

    for function in ("MPI_Irecv", "MPI_Send", "MPI_Wait"):
        assert by_route(function, "calls") == calls
    assert by_route("MPI_Send", "bytes") == sizes
