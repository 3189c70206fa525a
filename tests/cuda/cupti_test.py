"""The recording of GPU work and of cuBLAS calls, with stand-ins for NVIDIA's libraries."""

import json
import re
import shutil
import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.cuda.toolkit import command, settings, toolkit, traced
from tests.support import built, commtrace, preload_path, started
from tests.support.archive import load

# A profiler inside the program is linked with CUPTI.
LINKED = {"LD_PRELOAD": f"{preload_path()} {toolkit()}/extras/CUPTI/lib64/libcupti.so.13"}
CUPTI_12 = {"COMMTRACE_CUPTI": built("tests/cuda/libcupti.so.12")}


def kernels(archive):
    return Counter(r.name for r in archive.gpu() if r.kind == "kernel" and not r.attributes.get("untimed"))


def report(folder):
    return json.loads(commtrace("report", folder, "--json").stdout)


@pytest.mark.parametrize(
    ("changes", "major"),
    [({}, 13), (CUPTI_12, 12), ({"CUDA_INJECTION64_PATH": ""}, 13)],
    ids=["CUDA 13", "CUDA 12", "no injection"],
)
def test_each_call_has_its_kernel(changes, major):
    result = traced("create axpy kernel axpy", **changes)
    assert result.stdout == f"CUPTI {major}\n"
    archive = load(result)
    assert archive.counts() == {"cublasCreate": 1, "cublasDaxpy": 2}
    assert [[region.name for region in call.gpu] for call in archive.calls("cublasDaxpy")] == [["axpy"]] * 2
    assert [region.launch for region in archive.gpu("kernel")] == [None]
    assert not archive.problems


def test_blas_sizes():
    calls = load(traced("axpy blas")).calls()
    described = [(c.name, *(c.attributes.get(name, 0) for name in ("m", "n", "k", "flops", "bytes"))) for c in calls]
    assert [row for row, call in zip(described, calls) if not call.attributes.get("failed")] == [
        ("cublasDaxpy", 1000, 0, 0, 2000, 24000),
        ("cublasDaxpy_64", 5 * 10**9, 0, 0, 10**10, 12 * 10**10),
        ("cublasGemmStridedBatchedEx", 2, 3, 5, 7 * 60, 7 * (25 * 2 + 6 * 4)),
        ("cublasLtMatmul", 16, 32, 64, 4 * 2 * 16 * 32 * 64, 4 * 2 * (48 * 64 + 16 * 32)),
    ]
    assert [len(call.gpu) for call in calls] == [1, 1, 0, 1, 1]
    assert calls[-1].gpu[0].location != calls[-2].gpu[0].location


def test_a_grouped_product_has_no_made_up_size():
    archive = load(traced("grouped"))
    assert not archive.calls("cublasLtMatmul")[0].attributes.get("flops")
    assert ["have no sizes" in problem for problem in archive.problems] == [True]


@pytest.mark.parametrize("changes", [{}, CUPTI_12], ids=["CUDA 13", "CUDA 12"])
def test_copies_and_host_time(changes):
    archive = load(traced("memory synchronize", **changes))
    assert sorted((r["bytes"], r.kind, r.attributes.get("direction")) for r in archive.gpu()) == [
        (100, "copy", "host to device"),
        (200, "copy", "device to host"),
        (300, "memset", None),
        (400, "copy", "peer to peer"),
        (500, "migration", "device to host"),
    ]
    assert [call.name for call in archive.calls()] == [
        *["cudaMalloc"] * 2,
        *["cudaMemcpy"] * 2,
        "cuMemcpyHtoD",
        "cuStreamSynchronize",
        "cudaStreamSynchronize",
    ]
    allocated, refused = archive.calls("cudaMalloc")
    assert allocated["bytes"] == 4096
    assert refused["failed"]
    assert [call.gpu[0]["bytes"] for call in archive.calls("cudaMemcpy")] == [100, 200]


@pytest.mark.parametrize("changes", [{}, CUPTI_12], ids=["CUDA 13", "CUDA 12"])
def test_graph_replays(changes):
    archive = load(traced("graph", **changes))
    (call,) = archive.calls("cublasDaxpy")
    assert call["captured"]
    assert [region["replayed"] for region in call.gpu] == [1] * 1000
    assert kernels(archive) == {"axpy": 1000, "kernel": 1000}


def test_threads_and_a_fork():
    archive = load(traced("kernel child threads"))
    assert kernels(archive) == {"kernel": 10_001}
    assert archive.ranks == [0]


def test_memory_is_flat():
    stdout = traced("flood flood flood", COMMTRACE_CONVERT="off").stdout
    first_kib, _, last_kib = map(int, re.findall(r"peak (\d+)", stdout))
    assert last_kib - first_kib < 2048


def test_records_past_the_last_buffer_are_counted():
    result = traced("hold flood release", COMMTRACE_CONVERT="off")
    assert "CUPTI ran out of buffers" in result.stderr
    figures = report(result.folder)
    lost = figures["summary"]["lost_records"]
    assert lost > 0
    assert sum(kernel["gpu_runs"] for kernel in figures["kernels"]) + lost == 700_002


@pytest.mark.parametrize(
    ("beside", "patience", "changes"),
    [("beside", "2s", {}), ("", "2s", CUPTI_12), ("beside", "never", CUPTI_12)],
    ids=["stamps", "one stream", "patient"],
)
def test_slow_kernel_is_timed_and_nothing_comes_twice(beside, patience, changes):
    steps = f"kernel hold {beside} linger linger linger release synchronize"
    archive = load(traced(steps, COMMTRACE_GPU_PATIENCE=patience, **changes))
    assert kernels(archive) == +Counter(kernel=1, stuck=2, beside=2 * bool(beside))
    assert not archive.problems


@pytest.mark.parametrize(
    ("steps", "changes", "lost"),
    [
        ("", {}, 0),
        ("beside", {"COMMTRACE_GPU_PATIENCE": "never"}, 0),
        ("beside", CUPTI_12, 2),
        *[("beside", {"STANDIN_CHANGED": field}, 2) for field in ("stamps", "link", "name")],
    ],
    ids=["one stream", "stamps", "no stamps", "stamps that disagree", "a wild link", "a wild name"],
)
def test_killed_job_keeps_the_kernels_that_finished(tmp_path, steps, changes, lost):
    folder = tmp_path / "trace"
    finished = +Counter(kernel=1, beside=2 * bool(steps))
    env = settings(LD_PRELOAD=preload_path(), COMMTRACE_DIR=folder, COMMTRACE_GPU_PATIENCE="2s") | changes
    with started(command(f"kernel hold {steps} synchronize"), env, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        deadline = time.monotonic() + 60
        while len(report(folder)["kernels"]) < len(finished) and time.monotonic() < deadline:
            time.sleep(0.2)
        process.send_signal(signal.SIGKILL)
        process.wait()
    commtrace("convert", folder)
    archive = load(folder)
    assert kernels(archive) == finished
    assert [region.name for region in archive.cut_short] == ["cudaStreamSynchronize"]
    assert report(folder)["summary"]["lost_records"] == lost
    if steps and not lost:
        assert archive.gpu("kernel")[0].end < archive.gpu("beside")[0].begin < archive.cut_short[0].begin + 1e6


def test_exit_with_a_stuck_kernel():
    result = traced("kernel hold beside")
    assert kernels(load(result)) == {"kernel": 1, "beside": 2}
    assert "had not finished when the program exited" in result.stderr
    assert report(result.folder)["summary"]["lost_records"] == 2


def test_work_in_an_exit_handler():
    result = traced("kernel farewell")
    assert kernels(load(result)) == {"kernel": 1, "farewell": 1}
    assert "an exit handler or a destructor launched has no times" in result.stderr


@pytest.mark.parametrize(("setting", "count"), [("on", 2), ("off", 5)])
def test_cuda_profiler_start_and_stop(setting, count):
    archive = load(traced("axpy start axpy stop axpy start axpy stop axpy", COMMTRACE_CUDA_PROFILER=setting))
    assert len(archive.calls("cublasDaxpy")) == kernels(archive)["axpy"] == count


def test_kernels_do_not_depend_on_the_choice_of_libraries():
    archive = load(traced("axpy memory", COMMTRACE_LIBRARIES="cublas"))
    assert [(call.name, len(call.gpu)) for call in archive.calls()] == [("cublasDaxpy", 1)]
    assert kernels(archive) == {"axpy": 1}


@pytest.mark.parametrize("mode", ["comm", "off"])
def test_cupti_can_be_left_off(mode):
    result = traced("create axpy", COMMTRACE_GPU=mode)
    archive = load(result)
    assert not result.stdout
    assert archive.counts()["cublasDaxpy"] == 1
    assert not kernels(archive)
    assert not archive.problems


@pytest.mark.parametrize("gate", ["on", "off"])
def test_counting_the_gpus_leaves_no_trace(gate):
    result = traced("init", COMMTRACE_CUDA_PROFILER=gate)
    assert not result.folder.exists()
    assert not result.stderr


@pytest.mark.parametrize("gate", ["on", "off"])
@pytest.mark.parametrize(
    ("library", "cause"),
    [
        ("/no/libcupti.so", "cannot load COMMTRACE_CUPTI: /no/libcupti.so"),
        ("libm.so.6", "libm.so.6 lacks cuptiGetVersion"),
        (built("tests/cuda/libcupti.so.13"), "answers CUPTI_ERROR_NOT_INITIALIZED"),
    ],
    ids=["missing", "wrong", "too new"],
)
def test_calls_are_recorded_without_cupti(library, cause, gate):
    result = traced("create axpy axpy", COMMTRACE_CUPTI=library, STANDIN_OLD_DRIVER=1, COMMTRACE_CUDA_PROFILER=gate)
    archive = load(result)
    assert archive.counts()["cublasDaxpy"] == 2
    assert sum(cause in problem for problem in archive.problems) == 1
    assert cause in result.stderr


def test_the_python_environments_cupti_comes_before_the_systems(tmp_path):
    wheel = tmp_path / "lib/python3.12/site-packages/nvidia/cu13/lib"
    wheel.mkdir(parents=True)
    shutil.copy(built("tests/cuda/libcupti.so.12"), wheel / "libcupti.so.13")
    libraries = shutil.copytree(toolkit() / "lib64", tmp_path / "elsewhere")
    assert traced("kernel", LD_LIBRARY_PATH=libraries, VIRTUAL_ENV=tmp_path).stdout == "CUPTI 12\n"


def test_a_cupti_that_is_loaded_comes_first():
    preload = f"{preload_path()} {built('tests/cuda/libcupti.so.12')}"
    assert traced("kernel", LD_PRELOAD=preload).stdout == "CUPTI 12\n"


@pytest.mark.parametrize("arrival", ["subscribe collect", "subscribe_by_handle collect", "collect"])
def test_a_later_client_gets_cupti(arrival):
    result = traced(f"axpy axpy {arrival} axpy axpy axpy count", **LINKED)
    assert "client got 3" in result.stdout
    archive = load(result)
    assert archive.counts()["cublasDaxpy"] == 5
    assert kernels(archive) == {"axpy": 2}
    assert ["handed CUPTI over" in problem for problem in archive.problems] == [True]


@pytest.mark.parametrize(
    ("steps", "stops"), [("axpy collect", False), ("memory collect", True), ("axpy collect count_migrations", True)]
)
def test_migrations_are_counted_on_unless_the_later_client_would_notice(steps, stops):
    assert ("would take 2 s" in traced(steps, **LINKED).stdout) == stops


def test_migrations_are_recorded_again_after_another_client():
    archive = load(traced("axpy collect suspend count linger memory", **LINKED))
    assert [region["bytes"] for region in archive.gpu() if region.kind == "migration"] == [500]


def test_cupti_goes_back_and_forth():
    result = traced("axpy subscribe collect axpy suspend count linger kernel resume axpy axpy count", **LINKED)
    assert re.findall(r"client got (\d+)", result.stdout) == ["1", "3"]
    assert kernels(load(result)) == {"axpy": 1, "kernel": 1}


@pytest.mark.parametrize("steps", ["collect", "collect axpy suspend", "collect suspend count finalize subscribe"])
def test_cupti_stays_with_a_client_that_has_not_finished_or_has_taken_it_down(steps):
    assert kernels(load(traced(f"axpy {steps} linger kernel", **LINKED))) == {"axpy": 1}


def test_both_clients_get_their_callbacks():
    result = traced("axpy subscribe synchronize follow synchronize kernel unsubscribe synchronize", **LINKED)
    assert "client had 2 callbacks" in result.stdout
    assert load(result).counts()["cudaStreamSynchronize"] == 3


def test_touching_a_file_asks_for_a_sample(tmp_path):
    """The sample before it ends in the middle of a launch, which must harm neither."""

    def sampled():
        return sum(kernel["gpu_runs"] for kernel in report(folder)["kernels"])

    folder = tmp_path / "trace"
    env = settings(LD_PRELOAD=preload_path(), COMMTRACE_DIR=folder, COMMTRACE_GPU="sample")
    with started(command("load_slowly pace"), env, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        deadline = time.monotonic() + 30
        while not (folder / "journal/sample").exists() and time.monotonic() < deadline:
            time.sleep(0.1)
        time.sleep(1.5)
        before = sampled()
        (folder / "journal/sample").touch()
        time.sleep(4)
        output, _ = process.communicate()
    # It lasts 2 s, and one that comes by itself half a second.
    assert 20 < sampled() - before < 60
    callbacks = int(re.search(rb"(\d+) launches had a callback", output)[1])
    assert 0 <= callbacks - sampled() < 20  # of some 60 between samples: the slow launch delays their rest
    archive = load(folder)
    assert kernels(archive)["loaded"] == 1
    assert not any("lost" in problem or "moved" in problem for problem in archive.problems)


@pytest.mark.parametrize("arrival", ["subscribe", "finalize"])
def test_a_thread_in_cuda_at_the_hand_over_goes_on_recording(arrival):
    archive = load(traced(f"axpy start_waiter {arrival} join_waiter", **LINKED))
    assert archive.counts()["cublasDaxpy"] == 2
    assert not archive.cut_short


@pytest.mark.parametrize("arrival", ["subscribe collect", "collect"])
def test_an_earlier_client_keeps_cupti(arrival):
    result = traced(f"{arrival} axpy axpy count", **LINKED)
    assert "client got 2" in result.stdout
    archive = load(result)
    assert archive.counts()["cublasDaxpy"] == 2
    assert ["another tool uses CUPTI" in problem for problem in archive.problems] == [True]
