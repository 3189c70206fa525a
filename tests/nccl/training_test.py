"""NCCL and CUPTI together, on stand-ins with several devices: hangs, odd collectives, another profiler, and samples."""

import json
import shutil
import statistics
import subprocess
import time

import pytest

from tests.nccl import checks
from tests.support import built, commtrace, preload_path, started, trace
from tests.support.archive import load

CUPTI = {"COMMTRACE_CUPTI": built("tests/cuda/libcupti.so.13")}
SAMPLE = CUPTI | {"COMMTRACE_GPU": "sample"}
LATE_RANK = 2
MILLISECOND = 10**6

needs_shared_memory = pytest.mark.skipif(shutil.disk_usage("/dev/shm").free < 300 << 20, reason="/dev/shm is small")


def command(scene):
    return [built("tests/nccl/training"), scene]


def play(scene, env=CUPTI):
    traced = trace(command(scene), env)
    load(traced)
    return traced, checks.Events(traced.folder)


def report(folder):
    return json.loads(commtrace("report", folder, "--json").stdout)


def stragglers(figures):
    return [finding["rank"] for finding in figures["findings"] if finding["kind"] == "straggler"]


def duration(run):
    return run.work.end - run.work.begin


@pytest.mark.parametrize("env", [CUPTI, pytest.param(SAMPLE, marks=needs_shared_memory)], ids=["full", "sample"])
def test_a_rank_that_is_stuck_in_its_own_kernel_is_named_on_any_device(env, tmp_path):
    settings = env | {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": tmp_path / "trace"}
    answer = {}
    with started(command("stuck"), settings, stdout=subprocess.DEVNULL):
        deadline = time.monotonic() + 30
        while not answer.get("culprits") and time.monotonic() < deadline:
            time.sleep(0.5)
            answer = json.loads(commtrace("hang", tmp_path / "trace", "--json", check=False).stdout or "{}")
    assert (answer["verdict"], answer["culprits"]) == ("missing", [LATE_RANK])


def test_devices_that_wait_for_each_other_in_one_process_keep_their_times():
    _, events = play("several_devices")
    assert not events.problems
    slow, waiting = sorted(events.runs, key=lambda run: run.self)
    assert (slow.work.device, waiting.work.device) == (1, 2)
    assert duration(waiting) > 400 * MILLISECOND > duration(slow)
    assert [work.name for work in events.work].count("compute") == 2


def test_a_collective_on_the_copy_engines_includes_its_waiting():
    traced, events = play("gather", CUPTI | {"STANDIN_COPY_ENGINES": 1})
    assert [work.name for work in events.work] == ["NCCL copies"] * 3
    assert all(duration(run) >= 5 * MILLISECOND for run in events.runs)
    assert events.one(rank=0).work.end > events.one(rank=LATE_RANK).work.begin
    assert max(report(traced.folder)["ranks"], key=lambda rank: rank["caused_wait_seconds"])["rank"] == LATE_RANK


def test_an_operation_that_nccl_does_not_announce_has_its_own_kernel():
    _, events = play("broadcast", CUPTI | {"STANDIN_UNANNOUNCED": "Broadcast"})
    for rank in range(3):
        carried = [[each.op for each in work.operations] for work in events.work if work.rank == rank]
        assert carried == [["broadcast"], [], ["reduce-scatter"]]


@needs_shared_memory
def test_nccl_stays_timed_under_another_profiler_and_cupti_comes_back():
    traced, events = play("profiled")
    checks.assert_timed(events)
    names = [run.work.name for run in events.select(rank=0)]
    assert names[:2] == ["ncclDevKernel"] * 2
    assert names[2:12] == ["NCCL kernel"] * 10
    assert names[-1] == "ncclDevKernel"
    assert events.counts(0)["cuStreamSynchronize"] == 40
    assert stragglers(report(traced.folder)) == [LATE_RANK]


@needs_shared_memory
def test_samples_time_every_collective_once_and_only_some_kernels():
    traced, events = play("steady", SAMPLE)
    checks.assert_timed(events)
    events.assert_all_joined()
    assert len(events.runs) == 3 * 80
    assert all(work.operations for work in events.work if work.name != "compute")
    assert 3 <= sum(work.name == "compute" for work in events.work if work.rank == 0) < 60
    figures = report(traced.folder)
    assert stragglers(figures) == [LATE_RANK]
    assert sum(step["steps"] for step in figures["steps"]) == pytest.approx(80, abs=1)
    assert all(step["wait_seconds"] > 0 for step in figures["steps"][1:-1])

    sampled = [work.end - work.begin for work in events.work if work.name == "compute" and work.rank == 0]
    assert figures["ranks"][0]["gpu_compute_seconds"] == pytest.approx(80 * statistics.mean(sampled) / 1e9, rel=0.2)
    assert figures["summary"]["gpu_unsampled_seconds"] > 1
    assert "estimated from samples" in commtrace("report", traced.folder).stdout
    assert any("only in samples" in doubt["message"] for doubt in figures["doubts"])
    assert any(region.name == "only NCCL's kernels are timed" for region in load(traced).regions)

    shutil.rmtree(traced.folder / "journal")
    of_archive = report(traced.folder)["summary"]
    for key in ("gpu_unsampled_seconds", "gpu_compute_seconds"):
        assert of_archive[key] == pytest.approx(figures["summary"][key], rel=1e-3)


@pytest.mark.parametrize(
    ("scene", "changes", "reason"),
    [
        pytest.param("captured", {}, "captured into CUDA graphs", marks=needs_shared_memory),
        ("captured", {"STANDIN_PLUGIN_VERSION": 4}, "needs NCCL 2.28"),
    ],
    ids=["graph", "2.27"],
)
def test_sampling_ends_where_nccl_cannot_time_itself(scene, changes, reason):
    traced, events = play(scene, SAMPLE | changes)
    assert reason in traced.stderr
    assert {run.work.name for run in events.select(count=3)} == {"ncclDevKernel"}
