"""NCCL's wrappers and profiler plugin, against the stand-in."""

import re
import shutil
import sys

import pytest

from tests.nccl import checks
from tests.support import built, preload_path, trace
from tests.support.archive import load

TIMED = {"COMMTRACE_GPU": "comm"}
V4 = {"STANDIN_PLUGIN_VERSION": 4}
NO_PLUGIN = {"NCCL_PROFILER_PLUGIN": "none", "COMMTRACE_GPU": "off"}


def scenario(name, size=3, count=0, env=TIMED, program="scenarios", **options):
    traced = trace([built(f"tests/nccl/{program}"), size, name, count], env, **options)
    return traced, checks.Events(traced.folder)


@pytest.mark.parametrize("env", [TIMED, TIMED | V4, NO_PLUGIN], ids=["v5", "v4", "no plugin"])
@pytest.mark.parametrize("name", ["collectives", "patterns", "groups", "comms", "nonblocking"])
def test_operations_keep_their_arguments_and_join_across_ranks(name, env):
    _, events = scenario(name, 4, env=env)
    getattr(checks, name)(events, 4)
    events.assert_all_joined()
    if env is TIMED:
        checks.assert_timed(events)
    else:
        assert {work.state for work in events.work} == {"untimed"}
    if env is not NO_PLUGIN:
        assert {(run.algorithm, run.protocol, run.channels) for run in events.select(op="all-reduce") if run.count} <= {
            ("RING", "LL", 2)
        }
        assert all(run.channels == 2 for run in events.runs if run.count)


def test_collectives_that_nccl_turns_into_messages_count_once():
    _, events = scenario("exchanges")
    checks.exchanges(events, 3)
    checks.assert_timed(events)


@pytest.mark.parametrize("env", [TIMED, {"COMMTRACE_GPU": "off"}], ids=["timed", "untimed"])
def test_the_archive_joins_collectives_and_pairs_messages(env):
    traced, _ = scenario("collectives", env=env)
    archive = load(traced)
    assert sorted(c.op for c in archive.collectives if "HANDLE" not in c.op) == [
        "ALLGATHER",
        *["ALLREDUCE"] * 3,
        *["BCAST"] * 2,
        "REDUCE",
        "REDUCE_SCATTER_BLOCK",
    ]
    assert sorted((m.sender, m.receiver, m.bytes) for m in archive.messages) == [(0, 1, 428), (1, 2, 428), (2, 0, 428)]


def test_only_the_programs_own_calls_are_recorded():
    _, events = scenario("collectives", 2)
    assert events.counts(1) == {
        **dict.fromkeys(["ncclCommInitRank", "ncclCommDestroy", "ncclGroupStart", "ncclGroupEnd"], 1),
        **dict.fromkeys(["ncclReduce", "ncclBroadcast", "ncclBcast", "ncclAllGather", "ncclReduceScatter"], 1),
        **{"ncclAllReduce": 3, "ncclSend": 1, "ncclRecv": 1},
    }


def test_a_single_rank_has_its_collectives():
    _, events = scenario("collectives", 1)
    checks.collectives(events, 1)
    events.assert_all_joined()


def test_one_process_drives_two_devices_and_reuses_an_id():
    traced, events = scenario("one_process", 1)
    assert sorted((run.count, run.self) for run in events.runs) == [(c, m) for c in (900, 901, 902) for m in (0, 1)]
    assert len({run.comm for run in events.runs}) == 3
    assert not events.problems
    assert {run.function for run in events.runs} == {"ncclAllReduceConfig"}
    events.assert_all_joined()
    assert [c.ranks for c in load(traced).collectives if c.op == "ALLREDUCE"] == [[0, 0]] * 3


def test_a_grown_communicator_is_one_for_old_and_new_members():
    _, events = scenario("grow")
    assert [run.ranks for run in events.runs] == [[0, 1, 2]] * 3
    events.assert_all_joined()


def test_a_grown_communicator_without_the_plugin_is_reported():
    traced, _ = scenario("grow", env=NO_PLUGIN)
    assert "ncclCommGrow is not joined" in traced.stderr


def test_each_replay_belongs_to_the_captured_call():
    traced, events = scenario("graph", 2, 50)
    checks.graph(events, 2, 50)
    checks.assert_timed(events)
    checks.assert_planned(events)
    events.assert_all_joined()
    assert len(load(traced).messages) == 2 * 51


@pytest.mark.parametrize("env", [NO_PLUGIN, TIMED | V4], ids=["no plugin", "v4"])
def test_replays_that_nothing_sees_are_reported(env):
    _, events = scenario("graph", 2, 5, env)
    assert not [run for run in events.runs if run.captured]
    assert any("replays are missing" in problem for problem in events.problems)


def test_failed_calls_keep_their_result_and_have_no_operation():
    _, events = scenario("failure", 2)
    assert [call.name for call in events.calls if call.rank == 0 and call.state == "failed"] == [
        "ncclSend",
        "ncclAllReduce",
    ]
    assert not events.runs


def test_a_loop_of_polls_is_folded_and_counted():
    archive = load(scenario("spin", 1, 100_000)[0])
    assert archive.counts()["ncclCommGetAsyncError"] == 100_000
    assert len(archive.calls("ncclCommGetAsyncError")) < 1000


def test_a_killed_job_tells_finished_from_started_from_queued():
    _, events = scenario("stuck", 3, 2, check=False)
    checks.stuck(events, 3, "started")


@pytest.mark.parametrize("env", [TIMED, TIMED | V4], ids=["v5", "v4"])
def test_the_plugin_records_a_statically_linked_nccl(env):
    traced, events = scenario("patterns", env=env, program="scenarios_static")
    if env is TIMED:  # only something that times kernels tells which messages share one
        checks.patterns(events, 3)
        checks.assert_timed(events)
    events.assert_all_joined()
    assert len(load(traced).messages) == 3 + 3 + 9 + 3

    _, events = scenario("graph", 2, 5, env, "scenarios_static")
    assert len(events.select(rank=1, count=602, function="ncclAllReduce")) == 5
    events.assert_all_joined()


def test_nccl_behind_a_module_opened_locally():
    module = built("tests/nccl/libscenarios.so")
    traced = trace(
        [sys.executable, "-c", f"import ctypes; exit(ctypes.CDLL('{module}').run_scenario(2, b'groups', 0))"], TIMED
    )
    checks.groups(checks.Events(traced.folder), 2)


def test_nccl_behind_a_deeply_bound_module_is_told_of_by_the_ranks_and_not_their_parent():
    module = f"ctypes.CDLL('{built('tests/nccl/libscenarios.so')}', os.RTLD_DEEPBIND)"
    program = f"import ctypes, os; exit({module}.run_scenario(2, b'patterns', 0))"
    traced = trace([sys.executable, "-c", program], TIMED)
    assert len(list(traced.folder.rglob("*.ctj"))) == 2
    events = checks.Events(traced.folder)
    assert any("libscenarios.so is loaded with RTLD_DEEPBIND" in problem for problem in events.problems)
    events.assert_all_joined()


BY_HANDLE = """
import ctypes, sys
nccl = ctypes.CDLL(sys.argv[1])
assert not hasattr(nccl, "ncclCommSuspend")
comms, streams = (ctypes.c_void_p * 2)(), [ctypes.c_void_p(), ctypes.c_void_p()]
nccl.ncclCommInitAll(comms, 2, None)
nccl.ncclGroupStart()
for comm, stream in zip(comms, streams):
    nccl.cudaStreamCreateWithFlags(ctypes.byref(stream), 0)
    nccl.ncclAllReduce(None, None, ctypes.c_size_t(77), 7, 0, ctypes.c_void_p(comm), stream)
nccl.ncclGroupEnd()
for stream in streams:
    nccl.cudaStreamSynchronize(stream)
"""


def test_nccl_opened_by_handle_counts_once():
    traced = trace([sys.executable, "-c", BY_HANDLE, built("tests/nccl/standin/libnccl.so.2")], TIMED)
    events = checks.Events(traced.folder)
    assert events.counts(0) == {"ncclCommInitAll": 1, "ncclGroupStart": 1, "ncclAllReduce": 2, "ncclGroupEnd": 1}
    assert [(run.bytes, run.algorithm) for run in events.runs] == [(308, "RING")] * 2


def other_plugin(version):
    return built(f"tests/nccl/libother_plugin_{version}.so")


@pytest.mark.parametrize("way", ["variable", "suffix", "file", "file from Windows", "default name", "network"])
def test_a_sites_plugin_is_found_and_both_get_their_events(way, tmp_path):
    name = {"suffix": "libnccl-profiler-site.so", "default name": "libnccl-profiler.so"}.get(way, "site.so")
    plugin = shutil.copy(other_plugin(5), tmp_path / name)
    end = "\r\n" if "Windows" in way else "\n"
    (tmp_path / "nccl.conf").write_text(f"NCCL_DEBUG=WARN{end}NCCL_PROFILER_PLUGIN={plugin}{end}")
    env = {
        "variable": {"NCCL_PROFILER_PLUGIN": plugin},
        "suffix": {"NCCL_PROFILER_PLUGIN": "site", "LD_LIBRARY_PATH": tmp_path},
        "default name": {"LD_LIBRARY_PATH": tmp_path},
        "network": {"NCCL_NET_PLUGIN": plugin},
    }.get(way, {"NCCL_CONF_FILE": tmp_path / "nccl.conf"})
    traced, events = scenario("collectives", 2, env=env | TIMED)
    assert traced.stdout.count("the other plugin saw 7 collectives and 14 channels") == 2
    assert "lacks" not in traced.stderr
    checks.collectives(events, 2)
    checks.assert_planned(events)
    checks.assert_timed(events)


@pytest.mark.parametrize(("version", "env", "channels"), [(4, {}, True), (4, V4, False), (5, {}, True)])
def test_a_chained_plugin_has_its_own_interface_and_mask(version, env, channels):
    env = env | {"NCCL_PROFILER_PLUGIN": other_plugin(version), "COMMTRACE_GPU": "off"}
    traced, events = scenario("collectives", 2, env=env)
    seen = re.findall(r"saw 7 collectives and (\d+) channels", traced.stdout)
    assert [int(count) > 0 for count in seen] == [channels] * 2
    checks.assert_planned(events)


def test_a_chained_plugin_keeps_the_handles_of_captured_calls():
    traced, events = scenario("graph", 2, 50, TIMED | {"NCCL_PROFILER_PLUGIN": other_plugin(5)})
    assert traced.stdout.count("ended after 52 collectives") == 2
    checks.graph(events, 2, 50)
    checks.assert_timed(events)


def test_an_nccl_that_takes_two_plugins_gets_a_list():
    traced, events = scenario("collectives", 2, env={"NCCL_PROFILER_PLUGIN": other_plugin(5), "STANDIN_RELEASE": 23207})
    assert traced.stdout.count("the other plugin started") == 2
    assert "the other plugin saw" not in traced.stdout
    checks.assert_planned(events)


def test_a_plugin_that_cannot_share_comes_first():
    traced, events = scenario("collectives", 2, env={"NCCL_PROFILER_PLUGIN": other_plugin(3)})
    assert "neither interface 4 nor 5" in traced.stderr
    assert not any(run.algorithm for run in events.runs)
    checks.collectives(events, 2)


@pytest.mark.parametrize("setting", [TIMED, {"COMMTRACE_NCCL_TIMES": "on"}], ids=["comm", "task times"])
def test_nccl_2_27_is_not_asked_for_times_that_can_fail_the_job(setting):
    traced, events = scenario("collectives", 2, env=setting | V4)
    assert "asking NCCL 2.27 for them can make the job fail" in traced.stderr
    checks.collectives(events, 2)
    checks.assert_planned(events)


def test_an_nccl_too_old_for_the_plugin_is_reported():
    traced, events = scenario("collectives", 2, env=TIMED | {"STANDIN_PLUGIN_VERSION": 3})
    assert "and its own GPU times. That needs NCCL 2.28" in traced.stderr
    checks.collectives(events, 2)


def test_the_plugin_loads_from_a_path_too_long_for_nccl(tmp_path):
    folder = tmp_path / ("x" * 250)
    folder.mkdir()
    env = {"LD_PRELOAD": shutil.copy(preload_path(), folder), "COMMTRACE_GPU": "off"}
    checks.assert_planned(scenario("collectives", 2, env=env)[1])


def test_operations_are_kept_when_their_group_calls_are_filtered_out():
    _, events = scenario("groups", 2, env=TIMED | {"COMMTRACE_EXCLUDE": "ncclGroup*"})
    assert sorted(run.count for run in events.select(rank=0)) == [0, 300, 301, 302, 302, 303, 304]
    checks.assert_timed(events)


def test_stray_callbacks_do_no_harm():
    assert checks.Events(trace([built("tests/nccl/stray_callbacks")], TIMED).folder).runs == []
