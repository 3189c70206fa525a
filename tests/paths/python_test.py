"""Python's frames in call paths, against what Python itself says. CT_PYTHONS names further interpreters."""

import json
import os
import time
from collections import Counter

import pytest

from tests.paths.marks import HERE, PYTHONS, at, sites, table
from tests.support import built, mpi_program, run, trace

# Unless it is told otherwise, mpi4py ends MPI under the feet of daemon threads.
SETTINGS = {"COMMTRACE_CONVERT": "off", "MPI4PY_RC_FINALIZE": "0", "OMPI_MCA_orte_allowed_exit_without_sync": "1"}


def python_frames(path):
    is_python = [frame["file"].endswith((".py", ">")) for frame in path]
    return tuple((f["function"], f["file"], f["line"]) for f, keep in zip(path, is_python) if keep)


def check_lines(python, *arguments, env=None):
    traced = trace([python, HERE / "lines.py", *arguments], {**SETTINGS, **(env or {})}, mpi="openmpi", ranks=1)
    expected = {tuple(map(tuple, stack)): count for stack, count in json.loads(traced.stdout)}
    rows = sites(traced.folder, "MPI_Barrier")
    found = Counter()
    for row in rows:
        found[python_frames(row["path"])] += row["calls"]
    assert found == expected
    assert {row["site"] for row in rows} == {at("lines.py", "call")}
    assert "commtrace:" not in traced.stderr
    return rows


@pytest.mark.parametrize("python", PYTHONS)
def test_paths_are_those_that_python_gives(python):
    rows = check_lines(python, env={"COMMTRACE_QUIET": "on"})
    for row in rows:
        names = [frame["function"] for frame in row["path"]]
        if "through_c" in names:
            sorts = [i for i, name in enumerate(names) if "qsort" in name]
            assert names.index("<lambda>") < sorts[0] < names.index("through_c")


def test_threads_forks_and_shutdown_under_stress():
    """CT_STRESS_SECONDS makes it long, and CT_STRESS_PAUSE gentle. Every run ends with a shutdown."""
    end = time.monotonic() + float(os.environ.get("CT_STRESS_SECONDS", "0"))
    env = {"COMMTRACE_QUIET": "on", "PAUSE": os.environ.get("CT_STRESS_PAUSE", "0")}
    while True:
        for python in PYTHONS:
            check_lines(python, 10 if "CT_STRESS_SECONDS" in os.environ else 0.5, env=env)
        if time.monotonic() > end:
            break


@pytest.mark.parametrize("python", PYTHONS)
def test_samples_tell_what_a_thread_does(python):
    folder = trace([python, HERE / "phases.py"], SETTINGS, mpi="openmpi", ranks=1).folder
    samples = [json.loads(line) for line in run([built("tests/paths/samples"), folder]).stdout.splitlines()]
    asleep, collecting, computing = (
        [sample for sample in samples if sample["site"] == at("phases.py", mark)]
        for mark in ("sleep", "collect", "compute")
    )
    assert any(sample["is_asleep"] for sample in asleep)
    assert {sample["is_collecting"] for sample in asleep} == {0}
    assert {sample["is_collecting"] for sample in collecting} == {1}
    assert any(sample["is_running"] for sample in computing)
    cpu, waiting = (sum(sample[key] for sample in computing) for key in ("cpu", "waiting"))
    assert waiting > cpu / 2 > 0
    assert sum(sample["cpu"] for sample in samples) < sum(sample["wall"] for sample in samples) / 2


def test_unknown_python_gives_native_paths_and_one_message():
    program = mpi_program("tests/paths/native", "mpich")
    preload = f"{built('interpose/libcommtrace.so')}:{built('tests/paths/libfuture_python.so')}"
    traced = trace([program], {"LD_PRELOAD": preload, "COMMTRACE_CONVERT": "off"}, mpi="mpich", ranks=2)
    assert traced.stderr.count("Python 3.99.0 is not known") == 1
    assert sum("Python 3.99.0" in row["message"] for row in table(traced.folder, "doubts")) == 1
    assert len(sites(traced.folder, "MPI_Barrier")) == 9
