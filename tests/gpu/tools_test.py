"""Living with Nsight Systems and PyTorch, on a real GPU."""

import importlib.util
import json
import shutil
import sqlite3
import statistics
import sys
from collections import Counter

import pytest

from tests.support import (
    DEFAULT_MPI,
    bench_path,
    built,
    mpi_command,
    mpi_environment,
    needs_gpu,
    preload_path,
    run,
    trace,
)
from tests.support.archive import load

pytestmark = needs_gpu
needs_nsys = pytest.mark.skipif(not shutil.which("nsys"), reason="nsys is not on PATH")
needs_torch = pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")


def mixed():
    return [built("tests/gpu/cuda_work"), "mixed", 20]


def torch_work(scenario):
    return [sys.executable, built("tests/gpu/torch_work.py"), scenario]


def preloaded(folder, argv):
    """Adds to LD_PRELOAD, where nsys has put libraries of its own."""
    script = f'LD_PRELOAD={preload_path()}:$LD_PRELOAD COMMTRACE_DIR={folder}/trace exec "$@"'
    return ["sh", "-c", script, "sh", *argv]


def nsys(folder, argv, env=None):
    """Profiles a command. Returns its SQLite export, and all that was printed."""
    flags = ["-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "--export=sqlite", "-o", folder / "report"]
    result = run(["nsys", "profile", *flags, *argv], env, cwd=folder)
    assert (folder / "report.sqlite").exists(), result.stdout + result.stderr
    return sqlite3.connect(folder / "report.sqlite"), result.stdout + result.stderr


def nsys_kernels(database):
    query = "SELECT value, end - start FROM CUPTI_ACTIVITY_KIND_KERNEL JOIN StringIds ON id = shortName"
    return database.execute(query).fetchall()


def nsys_ranges(database, domain):
    query = """SELECT r.text FROM NVTX_EVENTS r JOIN NVTX_EVENTS d ON d.domainId = r.domainId
               AND d.globalTid >> 24 = r.globalTid >> 24 WHERE r.eventType = 59 AND d.eventType = 75 AND d.text = ?"""
    return Counter(text for (text,) in database.execute(query, [domain]))


@needs_nsys
def test_kernels_agree_with_nsys_on_an_idle_gpu(tmp_path):
    theirs = nsys_kernels(nsys(tmp_path, mixed())[0])
    archive = load(trace(mixed()))
    assert len([region for region in archive.gpu() if region.kind == "kernel"]) == len(theirs) == 40
    ours = statistics.median(region.duration for region in archive.gpu("spin"))
    median = statistics.median(duration for name, duration in theirs if name == "spin")
    print(f"median of the long kernel: {ours} ns here, {median} ns in nsys")
    assert ours == pytest.approx(median, rel=0.02)


@needs_nsys
@pytest.mark.parametrize("outermost", ["nsys", "commtrace"])
def test_under_nsys_both_tools_keep_their_data(tmp_path, outermost):
    if outermost == "nsys":
        database, printed = nsys(tmp_path, preloaded(tmp_path, mixed()))
    else:
        database, printed = nsys(tmp_path, mixed(), {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": tmp_path / "trace"})
    assert nsys_ranges(database, "commtrace")["cublasDaxpy 1572864 bytes, 131072 FLOP"] == 20
    assert len(nsys_kernels(database)) == 40
    assert database.execute("SELECT count(*) FROM NVTX_EVENTS WHERE text = 'step'").fetchone() == (20,)
    assert "another tool uses CUPTI" in printed
    archive = load(tmp_path / "trace")
    assert len(archive.problems) == 1
    assert [call.parent.name for call in archive.calls("cublasDaxpy")] == ["step"] * 20


@needs_nsys
def test_nsys_shows_the_calls_of_two_ranks(tmp_path):
    sizes = ["-b", "1K", "-e", "1K", "--placement", "out", "-w", 0, "-n", 5, "-c", 0]
    job = mpi_command(DEFAULT_MPI, 2, [bench_path(), "allreduce", "--backend", "nccl", *sizes])
    database, _ = nsys(tmp_path, preloaded(tmp_path, job), mpi_environment(DEFAULT_MPI))
    ranges = nsys_ranges(database, "commtrace")
    assert ranges["ncclAllReduce 1024 bytes"] == 10
    assert ranges["MPI_Finalize"] == 2
    assert len(load(tmp_path / "trace").calls("ncclAllReduce")) == 10


@needs_torch
def test_torch_products_carry_flops():
    archive = load(trace(torch_work("products")))
    product = 2 * 256 * 512 * 128
    for name, flops in [("mm", product), ("bmm", 4 * product), ("linear", product)]:
        (call,) = [call for call in archive.ranges(name)[0].children if "flops" in call.attributes]
        assert call["flops"] == flops
        assert "kernel" in [region.kind for region in call.gpu]
    assert archive.calls("cublasLtMatmul")
    assert not archive.problems


@needs_torch
def test_torch_profiler_gets_its_gpu_events_and_cupti_comes_back():
    traced = trace(torch_work("profiled"))
    microseconds = json.loads(traced.stdout)
    assert len(microseconds) == 6
    assert "handed CUPTI over" in traced.stderr
    archive = load(traced)
    products = [[work for work in call.gpu if work.kind == "kernel"] for call in archive.calls("cublas*gemm*")]
    assert [bool(kernels) for kernels in products] == ([True] * 2 + [False] * 3) * 2 + [True] * 2
    assert products[-1][-1].duration > 20e3
    assert products[-1][-1].end < archive.calls("cudaStreamSynchronize")[-1].end + 1e5
    assert not any("moved later" in problem for problem in archive.problems)
    assert all(20 < duration < 1e6 for duration in microseconds)


@needs_nsys
@needs_torch
def test_torch_under_nsys(tmp_path):
    database, _ = nsys(tmp_path, preloaded(tmp_path, torch_work("products")))
    assert nsys_kernels(database)
    assert any(text.startswith("cublasLtMatmul ") for text in nsys_ranges(database, "commtrace"))
    assert [region.name for region in load(tmp_path / "trace").ranges("*mm")] == ["mm", "bmm"]
