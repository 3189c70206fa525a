"""CUPTI, cuBLAS and NVTX on a real GPU."""

import signal
import subprocess
import time
from collections import Counter

import pytest

from tests.support import built, commtrace, needs_gpu, preload_path, run, started, trace
from tests.support.archive import load
from tests.watch.watching import eventually

pytestmark = needs_gpu

BYTES = 8 << 16


def work(scenario, count):
    return [built("tests/gpu/cuda_work"), scenario, count]


def kernels(archive):
    return Counter(region.name for region in archive.gpu() if region.kind == "kernel")


@pytest.mark.parametrize("injection", [{}, {"CUDA_INJECTION64_PATH": ""}], ids=["injected", "attached"])
def test_every_daxpy_has_its_kernel(injection):
    archive = load(trace(work("mixed", 10), injection))
    calls = archive.calls("cublasDaxpy")
    assert [(call["flops"], call["bytes"]) for call in calls] == [(2 << 16, 3 * BYTES)] * 10
    assert [[(w.kind, "axpy" in w.name) for w in call.gpu] for call in calls] == [[("kernel", True)]] * 10
    assert {call.parent.name for call in calls} == {"step"}
    assert not archive.problems


def test_copies_and_host_time():
    archive = load(trace(work("mixed", 3)))
    copies = [(call.gpu[0]["direction"], call.gpu[0]["bytes"]) for call in archive.calls("cudaMemcpy")]
    assert copies == [("host to device", BYTES), ("device to host", BYTES)]
    assert [region["bytes"] for region in archive.gpu() if region.kind == "memset"] == [BYTES]
    assert [call["bytes"] for call in archive.calls("cudaMalloc")] == [BYTES] * 2
    assert not archive.calls("cu[A-Z]*")
    for wait, kernel in zip(archive.calls("cudaStreamSynchronize"), archive.gpu("spin"), strict=True):
        assert wait.duration > 5e6
        assert kernel.end < wait.end + 1e5


def test_graph_replays_belong_to_the_captured_call():
    archive = load(trace(work("graph", 1000)))
    (call,) = archive.calls("cublasDaxpy")
    assert call["captured"]
    assert [region["replayed"] for region in call.gpu] == [1] * 1000
    assert kernels(archive)["brief"] == 1000


def test_migrations():
    moved = Counter()
    for region in load(trace(work("managed", 2))).gpu():
        if region.kind == "migration":
            moved[region["direction"]] += region["bytes"]
    assert moved["host to device"] >= BYTES
    assert moved["device to host"] > 0


def test_many_kernels_are_all_kept():
    assert kernels(load(trace(work("many", 50_000)))) == {"brief": 50_000}


def test_memory_is_flat():
    early_kib, late_kib = map(int, trace(work("many", 1_000_000), {"COMMTRACE_CONVERT": "off"}).stdout.split())
    assert late_kib - early_kib < 8 << 10


@pytest.mark.parametrize(("scenario", "brief"), [("stuck", 21), ("stuck_later", 300_021), ("stuck_graphs", 10)])
def test_slow_kernel_keeps_its_time_although_other_streams_have_work(scenario, brief):
    archive = load(trace(work(scenario, 5), {"COMMTRACE_GPU_PATIENCE": "2s"}))
    assert kernels(archive) == {"brief": brief, "spin": 2}
    slow = archive.gpu("spin")[1]
    assert slow.duration == pytest.approx(5e9, rel=0.05)
    beside = [region for region in archive.gpu("brief") if region.begin < slow.end][-4:]
    assert all(abs(region.begin - slow.begin) < 1e9 and region.duration < 1e8 for region in beside)
    assert not archive.problems


@pytest.mark.parametrize(
    ("scenario", "finished"),
    [
        ("stuck", {"brief": 18, "spin": 1}),
        ("stuck_later", {"brief": 300_018, "spin": 1}),
        ("stuck_graphs", {"brief": 6, "spin": 1}),
        ("contexts", {"brief": 5}),
    ],
)
def test_killed_job_keeps_the_kernels_that_finished(tmp_path, scenario, finished):
    env = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": tmp_path / "trace", "COMMTRACE_GPU_PATIENCE": "never"}
    with started(work(scenario, 8), env, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() == b"launched\n"
        time.sleep(4)
        process.send_signal(signal.SIGKILL)
        process.wait()
    commtrace("convert", tmp_path / "trace")
    archive = load(tmp_path / "trace")
    assert kernels(archive) == finished
    assert [region.name for region in archive.cut_short] == ["cudaDeviceSynchronize"] * (scenario != "contexts")


def test_samples_time_some_kernels_and_every_capture():
    archive = load(trace(work("paced", 3), {"COMMTRACE_GPU": "sample"}))
    spins = archive.gpu("spin")
    assert 0 < len(spins) < 250
    assert len(spins) % 20 == 0  # a sample ends while a batch runs, and keeps all of it
    assert all(region.duration > 9e6 for region in spins)
    assert len(archive.calls("cudaDeviceSynchronize")) == 15
    assert [region["replayed"] for region in archive.calls("cublasDaxpy")[0].gpu] == [1]
    assert not any("lost" in problem or "moved" in problem for problem in archive.problems)


def sampled_on_request(folder, scenario):
    env = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": folder, "COMMTRACE_GPU": "sample"}
    with started(work(scenario, 9), env) as process:
        eventually((folder / "journal/sample").exists)
        time.sleep(2)
        (folder / "journal/sample").touch()
        assert process.wait(60) == 0
    return load(folder)


def test_samples_have_migrations_and_the_time_between_them_has_none(tmp_path):
    archive = sampled_on_request(tmp_path / "trace", "migrating")
    gaps = [region for region in archive.regions if region.name == "only NCCL's kernels are timed"]
    begins = [region.begin for region in archive.gpu() if region.kind == "migration"]
    assert gaps and begins
    assert not [begin for begin in begins for gap in gaps if gap.begin + 1e8 < begin < gap.end - 1e8]


def test_samples_begin_and_end_while_threads_are_inside_cuda(tmp_path):
    archive = sampled_on_request(tmp_path / "trace", "crowded")
    asked = min(call.begin for call in archive.calls()) + 2e9
    runs = Counter(region.kind for region in archive.gpu() if region.begin > asked)
    assert min(runs["kernel"], runs["memset"], runs["copy"]) > 100, runs
    assert not any("lost" in problem or "moved" in problem for problem in archive.problems)


def test_slow_kernel_alone_is_waited_for():
    archive = load(trace(work("slow", 4), {"COMMTRACE_GPU_PATIENCE": "2s"}))
    assert archive.gpu("spin")[0].duration == pytest.approx(4e9, rel=0.05)


def test_exit_with_work_in_flight():
    assert kernels(load(trace(work("in_flight", 200)))) == {"brief": 5, "spin": 1}


def test_exit_with_a_stuck_kernel():
    traced = trace(work("in_flight", 4000))
    assert kernels(load(traced))["brief"] == 5
    assert "had not finished when the program exited" in traced.stderr


def test_device_reset():
    assert kernels(load(trace(work("reset", 7)))) == {"brief": 14}


def test_cuda_in_static_destructors():
    traced = trace(work("destructor", 3))
    assert traced.stdout == run(work("destructor", 3)).stdout
    assert kernels(load(traced)) == {"brief": 3 + 3 * traced.stdout.split().count("0")}


@pytest.mark.parametrize(("setting", "count"), [("on", 5), ("off", 11)])
def test_cuda_profiler_start_and_stop(setting, count):
    assert kernels(load(trace(work("profiled", 5), {"COMMTRACE_CUDA_PROFILER": setting}))) == {"brief": count}


def test_comm_mode_leaves_cupti_off():
    archive = load(trace(work("mixed", 3), {"COMMTRACE_GPU": "comm"}))
    assert len(archive.calls("cublasDaxpy")) == 3
    assert not kernels(archive)["spin"]
    assert not archive.problems


def test_overlap_is_unchanged():
    env = {"CUDA_DEVICE_MAX_CONNECTIONS": 1, "NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1, "NCCL_DEBUG": None}
    program = [built("tests/gpu/overlap")]
    traced = trace(program, env)
    assert traced.stdout == run(program, env).stdout == "overlapped\n"
    archive = load(traced)
    waiting = archive.gpu("wait_for_release")[-1]
    for region in (archive.gpu("nccl*")[-1], archive.calls("cublasSgemm")[-1].gpu[-1]):
        assert waiting.begin < region.end < waiting.end
