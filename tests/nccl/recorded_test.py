"""Journals that scenarios.c and ddp.py left on an H200 shared by two ranks, with CUDA 13.0 and NCCL 2.28.

`graph_unwrapped` is one rank on an H100, whose module was loaded with RTLD_DEEPBIND.
"""

import json
import shutil

import pytest

from tests.nccl import checks
from tests.support import built, commtrace
from tests.support.archive import load


@pytest.fixture
def recorded(tmp_path):
    def read(name):
        folder = shutil.copytree(built(f"tests/nccl/recorded/{name}"), tmp_path / name)
        commtrace("convert", folder)
        return checks.Events(folder), load(folder)

    return read


def test_a_fused_kernel_has_each_operations_own_times(recorded):
    events, _ = recorded("groups")
    checks.groups(events, 2)
    checks.assert_planned(events)
    events.assert_all_joined()
    reduce, receive = events.one(rank=0, count=300), events.one(rank=0, op="receive")
    assert reduce.work.name == "ncclDevKernel_AllReduce_Sum_f32_RING_LL"
    assert reduce.work.begin <= reduce.own_begin < reduce.own_end < receive.own_end == reduce.work.end
    assert not events.problems


def test_replays_belong_to_the_captured_calls(recorded):
    events, archive = recorded("graph")
    checks.graph(events, 2, 10)
    checks.assert_timed(events)
    checks.assert_planned(events)
    assert len(archive.messages) == 2 * 11
    assert not events.problems


def test_a_call_that_the_plugin_records_late_still_comes_before_its_kernel(recorded):
    events, archive = recorded("graph_unwrapped")
    (kernel,) = [work for work in archive.gpu("ncclDevKernel_SendRecv") if "replayed" not in work.attributes]
    later = next(call for call in archive.calls("nccl*") if call is not kernel.launch)
    assert kernel.launch.begin == kernel["launched_at"] < kernel.begin < later.begin
    assert [each.work.replayed for each in events.select(count=603)] == [True] * 20
    assert not events.problems


def test_false_times_from_nccl_are_left_out(recorded):
    events, _ = recorded("graph_comm")
    checks.graph(events, 2, 10)
    assert {each.work.state for each in events.select(captured=True)} == {"untimed"}
    assert any("lack NCCL's own times" in problem for problem in events.problems)


def test_a_receive_that_nccl_ends_too_early_still_follows_its_send(recorded):
    events, archive = recorded("collectives_comm")
    checks.collectives(events, 2)
    assert events.one(rank=0, op="receive").work.end < events.one(rank=1, op="send").work.begin
    assert len(archive.messages) == 2
    assert any("may have ended later" in problem for problem in events.problems)


def test_launches_on_nccls_own_threads_find_their_calls(recorded):
    events, _ = recorded("nonblocking")
    checks.nonblocking(events, 2)
    checks.assert_timed(events)


def test_a_killed_job_tells_how_far_each_operation_got(recorded):
    checks.stuck(recorded("stuck")[0], 2, "unfinished")


def test_pytorch(recorded):
    events, archive = recorded("ddp")
    checks.ddp(events)
    checks.assert_timed(events)
    assert [c.ranks for c in archive.collectives if c.op == "ALLREDUCE"] == [[0, 1]] * 6


def test_records_on_a_second_stream_lie_on_a_member_of_their_communicator(recorded, tmp_path):
    _, archive = recorded("ddp")
    records = archive.records("MpiCollectiveEnd")
    assert len({record.location for record in records if record.rank == 0}) == 2
    assert all(record.location in record.comm.members for record in records)

    def communicators():
        rows = json.loads(commtrace("report", tmp_path / "ddp", "--json").stdout)["communicators"]
        return [(row["name"], row["operations"], row["bytes"]) for row in rows]

    from_journals = communicators()
    shutil.rmtree(tmp_path / "ddp/journal")
    assert communicators() == from_journals
