"""NCCL on a real GPU, which the ranks share."""

import itertools
import sys

import pytest

from tests.nccl import checks
from tests.support import built, needs_gpu, trace
from tests.support.archive import load
from tests.support.gpu import free_port, torchrun

pytestmark = needs_gpu

MODES = {
    "default": {},
    "task times": {"COMMTRACE_NCCL_TIMES": "on"},
    "comm": {"COMMTRACE_GPU": "comm"},
    "no plugin": {"NCCL_PROFILER_PLUGIN": "none"},
}


def read(traced):
    """Its archive must be valid too."""
    load(traced)
    return checks.Events(traced.folder)


def scenario(name, size, count=0, mode="default", **options):
    traced = trace([built("tests/nccl/scenarios_real"), size, name, count], MODES[mode], **options)
    return read(traced)


@pytest.mark.parametrize(
    ("name", "size", "mode"),
    [
        ("collectives", 2, "default"),
        ("collectives", 2, "comm"),
        ("exchanges", 2, "task times"),
        ("patterns", 3, "default"),
        ("comms", 3, "default"),
        *[(name, 2, mode) for name in ("groups", "nonblocking") for mode in MODES],
    ],
)
def test_each_operation_has_its_kernel_and_joins_across_ranks(name, size, mode):
    events = scenario(name, size, mode=mode)
    getattr(checks, name)(events, size)
    checks.assert_timed(events)
    events.assert_all_joined()
    timed = [each for each in events.runs if each.count and len(each.ranks) > 1]
    assert all(each.work.name.lower().startswith("nccl") for each in timed)
    if mode != "no plugin":
        assert all(each.channels for each in timed)
    if mode in ("task times", "comm"):
        assert all(each.work.begin <= each.own_begin < each.own_end <= each.work.end for each in timed)


def test_a_single_ranks_collectives_are_copies():
    events = scenario("collectives", 1)
    checks.collectives(events, 1)
    assert events.one(count=100).work.name == "copy device to device"
    assert events.one(count=101).work.state == "untimed"


@pytest.mark.parametrize(("size", "replays", "mode"), [(1, 1000, "default"), *[(2, 10, mode) for mode in MODES]])
def test_a_graph_runs_once_per_replay_and_not_at_its_capture(size, replays, mode):
    events = scenario("graph", size, replays, mode)
    checks.graph(events, size, replays)
    events.assert_all_joined()
    if not any("lack NCCL's own times" in problem for problem in events.problems) or mode != "comm":
        assert {each.work.state for each in events.runs} == {"finished"}
    if size > 1 and mode != "no plugin":
        checks.assert_planned(events)


@pytest.mark.parametrize("mode", ["task times", "comm"])
def test_nccl_times_the_replays_of_a_graph_alone(mode):
    events = scenario("graph_alone", 2, 10, mode)
    replayed = events.select(captured=True)
    assert len(replayed) == 2 * 10 * 3
    assert all(each.work.begin <= each.own_begin < each.own_end <= each.work.end for each in replayed)


@pytest.mark.parametrize(
    ("name", "size", "mode"), [("patterns", 3, "default"), ("patterns", 3, "comm"), ("graph", 1, "default")]
)
def test_the_plugin_records_an_nccl_that_the_preload_cannot_reach(name, size, mode):
    module = f"ctypes.CDLL('{built('tests/nccl/libscenarios_real.so')}', os.RTLD_DEEPBIND)"
    program = f"import ctypes, os; exit({module}.run_scenario({size}, b'{name}', 10))"
    events = read(trace([sys.executable, "-c", program], MODES[mode]))
    assert "ncclGroupEnd" not in events.counts(0)
    events.assert_all_joined()
    if name == "patterns":
        checks.assert_timed(events)
        checks.patterns(events, size)
    else:
        assert [each.work.replayed for each in events.select(count=603)] == [True] * 20


def test_100000_queued_calls_all_have_their_kernel():
    events = checks.Events(trace([built("tests/nccl/scenarios_real"), 1, "queued", 50_000]).folder)
    assert len(events.runs) == 100_000
    assert {each.work.state for each in events.runs} == {"finished"}


@pytest.mark.parametrize(("mode", "head"), [("default", "unfinished"), ("task times", "started"), ("comm", "started")])
def test_a_killed_job_tells_how_far_each_operation_got(mode, head):
    events = scenario("stuck", 2, 5, mode, check=False)
    checks.stuck(events, 2, head)


def test_samples_time_each_operation_once():
    events = read(trace([built("tests/nccl/scenarios_real"), 2, "paced", 100], {"COMMTRACE_GPU": "sample"}))
    events.assert_all_joined()
    checks.assert_timed(events)
    assert len(events.runs) == 200
    assert all(work.operations for work in events.work if work.name.lower().startswith("nccl"))
    assert {each.work.name == "NCCL kernel" for each in events.runs} == {False, True}


def test_a_sites_plugin_gets_its_events_through_ours():
    env = {"NCCL_PROFILER_PLUGIN": built("tests/nccl/libother_plugin_5.so"), "COMMTRACE_GPU": "comm"}
    traced = trace([built("tests/nccl/scenarios_real"), 2, "collectives"], env)
    assert traced.stdout.count("the other plugin saw 7 collectives") == 2
    events = read(traced)
    checks.assert_timed(events)
    checks.assert_planned(events)


def ddp(*arguments):
    traced = trace(torchrun(2, built("tests/gpu/nccl/ddp.py"), *arguments))
    events = read(traced)
    events.assert_all_joined()
    checks.assert_timed(events)
    checks.assert_planned(events)
    return events


def test_pytorch_ddp_under_torchrun():
    checks.ddp(ddp())


def test_nccl_is_timed_before_under_and_after_torch_profiler():
    by_plugin = [each.work.name == "NCCL kernel" for each in ddp("profiled").select(rank=0, op="all-reduce")]
    assert [key for key, _ in itertools.groupby(by_plugin)] == [False, True, False]


def test_jax():
    pytest.importorskip("jax")
    events = read(trace([sys.executable, built("tests/gpu/nccl/psum.py"), free_port()]))
    events.assert_all_joined()
    checks.assert_timed(events)
    checks.assert_planned(events)
    for rank in (0, 1):
        assert [each.bytes for each in events.select(rank=rank, op="all-reduce")] == [12012] * 5
