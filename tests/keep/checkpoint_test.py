"""Wherever in a run a checkpoint falls, it and the records after it give the totals of the whole journal."""

import json
import shutil

import pytest

from tests.cuda import toolkit
from tests.support import ROOT, built, commtrace, mpi_program, run, trace
from tests.support.archive import load

CUTS = 97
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
    "communicators": (("name",), ("operations", "gpu_runs", "bytes")),
    "ranks": (("rank",), ("calls",)),
    "matrix": (("from", "to"), ("messages", "bytes")),
}


def cut(whole, step, folder):
    """Each process is cut at another place."""
    shutil.rmtree(folder, ignore_errors=True)
    for number, path in enumerate(sorted(whole.glob("journal/*/*[0-9a-f].ctj"))):
        stem = folder / path.relative_to(whole).with_suffix("")
        stem.parent.mkdir(parents=True, exist_ok=True)
        files = list(path.parent.glob(f"{path.stem}.*"))
        run([built("tests/keep/cut"), 1 if step == CUTS else (step + number % 3 / 3) / CUTS, stem, *files])
        if len(files) > 1:
            stem.with_suffix(".tail.ctj").touch()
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
    """The parts of a group are left out, as checkpoints divide its kernel's time by sizes alone."""
    found = {("host", row["name"]): row["seconds"] for row in figures["functions"]}
    found |= {("kernel", row["name"]): row["gpu_seconds"] for row in figures["kernels"]}
    for row in figures["functions"]:
        key = ("GPU", "NCCL" if row["library"] == "NCCL" else row["name"])
        found[key] = found.get(key, 0) + row["gpu_seconds"]
        found["FLOP/s", row["name"]] = row["flops_per_second"] or 0
    return found


def verdict(folder):
    answer = json.loads(commtrace("hang", folder, "--json", check=False).stdout)
    return answer["verdict"], answer["culprits"]


def check(whole, scratch, *, with_times=True):
    expected, diagnosis = report(whole), verdict(whole)
    for step in range(1, CUTS + 1):
        figures = report(cut(whole, step, scratch))
        assert counts(figures) == counts(expected), step
        assert not with_times or times(figures) == pytest.approx(times(expected), rel=0.01, abs=2e-6), step
        assert verdict(scratch) == diagnosis, step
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
