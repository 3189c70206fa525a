"""Wherever in a run a checkpoint falls, it and the records after it give the totals of the whole journal.

Each checkpoint is made from an earlier one, as when the agent follows a journal that grows. While nothing is dropped,
`hang` starts there too, and must say the very same as from the whole journal.
"""

import json
import shutil
import struct

import pytest

from tests.cuda import toolkit
from tests.support import ROOT, built, commtrace, mpi_program, run, trace
from tests.support.archive import load

CUTS = 97
HEAD = struct.Struct("<32xQ40x")  # of a checkpoint, with the length of the rest
RECORDED = sorted(
    str(path.parent.relative_to(ROOT / "tests"))
    for folder in ("cuda/recorded", "nccl/recorded", "hang/data")
    for path in ROOT.glob(f"tests/{folder}/*/journal")
)
COUNTS = ("calls", "operations", "gpu_runs", "bytes", "flops")
TABLES = {
    "functions": (("name",), COUNTS),
    "sites": (("function", "site"), COUNTS),
    "kernels": (("name",), ("gpu_runs", "bytes")),
    "communicators": (("name",), ("calls", "operations", "gpu_runs", "bytes")),
    "ranks": (("rank",), ("calls",)),
    "matrix": (("from", "to"), ("messages", "bytes")),
}


def cut(whole, step, folder):
    """Each process is cut at another place. Only the last checkpoint stays, but nothing is dropped yet."""
    shutil.rmtree(folder, ignore_errors=True)
    for number, path in enumerate(sorted(whole.glob("journal/*/*[0-9a-f].ctj"))):
        stem = folder / path.relative_to(whole).with_suffix("")
        stem.parent.mkdir(parents=True, exist_ok=True)
        tails = list(path.parent.glob(f"{path.stem}.tail.ctj"))
        run([built("tests/keep/cut"), 1 if step == CUTS else (step + number % 3 / 3) / CUTS, stem, path, *tails])
        if tails:
            stem.with_suffix(".tail.ctj").touch()
    for path in folder.glob("journal/*/*.summary.ctj"):
        rest = path.read_bytes()
        while (size := HEAD.size + HEAD.unpack_from(rest)[0]) < len(rest):
            rest = rest[size:]
        path.write_bytes(rest)
    return folder


def drop(folder):
    """Makes all readers start at the checkpoint."""
    for path in folder.glob("journal/*/*.summary.ctj"):
        path.with_name(path.name.replace(".summary.", ".1.")).unlink()
    return folder


def report(folder):
    return json.loads(commtrace("report", folder, "--json").stdout)


def counts(figures):
    return {
        (table, *(row[name] for name in names), column): row[column]
        for table, (names, columns) in TABLES.items()
        for row in figures[table]
        for column in columns
        if row.get(column)
    }


def times(figures):
    found = {("kernel", row["name"]): row["gpu_seconds"] for row in figures["kernels"]}
    for row in figures["functions"]:
        found["host", row["name"]] = row["seconds"]
        found["GPU", row["name"]] = row["gpu_seconds"]
        found["FLOP/s", row["name"]] = row["flops_per_second"] or 0
    return found


def hang(folder):
    answer = json.loads(commtrace("hang", folder, "--json", check=False).stdout)
    for rank in answer["ranks"]:
        rank.pop("usual_seconds", None)  # a mean over whatever was read
    return answer | {"folder": None, "doubts": sorted(answer["doubts"], key=str)}


def verdict(answer):
    return answer["verdict"], answer["culprits"]


def check(whole, scratch, *, with_times=True):
    expected, diagnosis = report(whole), hang(whole)
    for step in range(1, CUTS + 1):
        assert hang(cut(whole, step, scratch)) == diagnosis, step
        figures = report(drop(scratch))
        assert counts(figures) == counts(expected), step
        assert not with_times or times(figures) == pytest.approx(times(expected), rel=0.01, abs=2e-6), step
        assert verdict(hang(scratch)) == verdict(diagnosis), step
        if step == CUTS // 2:
            commtrace("convert", scratch)
            assert any("COMMTRACE_KEEP" in problem for problem in load(scratch).problems)


@pytest.mark.parametrize("name", RECORDED)
def test_journals_from_a_real_gpu(name, tmp_path):
    check(ROOT / "tests" / name, tmp_path / "cut")


@pytest.mark.parametrize("manner", ["", "threads"])
def test_mpi(manner, tmp_path):
    check(trace([mpi_program("tests/keep/job", "openmpi"), 40, manner], mpi="openmpi").folder, tmp_path / "cut")


def test_a_persistent_request_takes_the_handle_of_one_that_another_thread_still_waits_on(tmp_path):
    """A recorded run of `job 8 threads`, in which this happens about once in a hundred runs."""
    check(ROOT / "tests/keep/reused_handle", tmp_path / "cut")


def test_cublas_copies_and_graphs(tmp_path):
    check(toolkit.traced("create blas memory graph axpy synchronize").folder, tmp_path / "cut")


@pytest.mark.parametrize(
    ("program", "name"),
    [*(("scenarios", name) for name in ("groups", "exchanges", "nonblocking", "graph")), ("scenarios_static", "graph")],
)
def test_nccl_without_cupti(program, name, tmp_path):
    """The stand-in's clock reaches the timeline through delays that depend on the machine's load."""
    traced = trace([built(f"tests/nccl/{program}"), 2, name, 10], {"COMMTRACE_GPU": "comm"})
    check(traced.folder, tmp_path / "cut", with_times=False)
