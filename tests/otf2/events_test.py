"""What the archive holds, for journals whose every time is known."""

import pytest

from tests.otf2 import journals as j
from tests.otf2.journals import Job, args, pair
from tests.support import run
from tests.support.archive import load


def kinds(region):
    return [record.kind for record in region.records]


def test_messages_collectives_and_ranges():
    archive = load(j.ring(3).convert())
    assert {(m.sender, m.receiver, m.tag, m.bytes) for m in archive.messages} == {
        (0, 1, 5, 8),
        (1, 2, 5, 16),
        (2, 0, 5, 24),
    }
    assert {m.receive.time - m.send.time for m in archive.messages} == {200}
    (collective,) = archive.collectives
    assert (collective.op, collective.comm.name, collective.ranks) == ("ALLREDUCE", "MPI_COMM_WORLD", [0, 1, 2])
    assert collective.members[0].region.attributes == {"count": 4, "datatype": "float64", "reduction": "sum"}
    assert [child.name for child in archive.ranges("halo 1")[0].children] == ["MPI_Send", "MPI_Recv"]
    assert (archive.problems, archive.clock_error_ns) == ([], 0)
    assert [location.group for location in archive.locations] == ["MPI Rank 0", "MPI Rank 1", "MPI Rank 2"]


def test_details_give_every_call_its_arguments():
    (send,) = load(j.ring().convert("--details")).calls("MPI_Send", rank=1)
    assert [send[name] for name in ("count", "datatype", "peer", "tag", "bytes")] == [2, "float64", 0, 5, 16]


def test_requests_polls_and_a_cancelled_receive():
    job = Job(2)
    sender, receiver = job.ranks
    sender.call(500, 510, "MPI_Isend", args(count=3, peer=1), (j.REQUEST, 9))
    sender.call(520, 530, "MPI_Wait", [9], (j.COMPLETE, 0, 0, 0))
    receiver.call(10, 20, "MPI_Irecv", args(count=100, peer=-2, tag=-1), (j.REQUEST, 7))
    receiver.call(30, 400, "MPI_Test", [7], (j.POLLS, 50, 200))
    receiver.call(410, 600, "MPI_Wait", [7], (j.COMPLETE, 24, pair(0, 0), 0))
    receiver.call(610, 620, "MPI_Irecv", args(count=1, peer=0), (j.REQUEST, 7))
    receiver.call(630, 640, "MPI_Wait", [7], (j.COMPLETE, 0, 0, pair(0, 1)))
    for rank in job.ranks:
        rank.call(700, 710, "MPI_Iallreduce", args(count=1, extra=8), (j.REQUEST, 8))
        rank.call(720, 800, "MPI_Wait", [8], (j.COMPLETE, 0, 0, 0))
    archive = load(job.convert())
    assert [(m.send.kind, m.receive.region.name, m.bytes) for m in archive.messages] == [("MpiIsend", "MPI_Wait", 24)]
    (polls,) = archive.calls("MPI_Test")
    assert (polls["polls"], polls["time_inside"], kinds(polls)) == (50, 200, ["MpiRequestTest"])
    assert len(archive.records("MpiRequestCancelled")) == 1
    assert [member.time - member.begin for member in archive.collectives[0].members] == [100, 100]


def test_a_new_communicator_with_a_grid():
    job = Job(4)
    for rank in job.ranks:
        rank.comm(20, [3, 2, 1, 0], "grid", parent=j.WORLD, time=15)
        rank.define(9, 20, 2, 1, 2, 0, time=15)
        rank.call(10, 20, "MPI_Comm_split", args(), (j.CREATED, 20, j.COMMUNICATOR))
        rank.call(30, 40, "MPI_Bcast", args(20, 1, peer=0, extra=8))
        rank.call(50, 60, "MPI_Comm_free", args(20))
    archive = load(job.convert())
    assert [(c.op, c.comm.name, c.root) for c in archive.collectives] == [
        ("CREATE_HANDLE", "MPI_COMM_WORLD", None),
        ("BCAST", "grid", 3),
        ("DESTROY_HANDLE", "grid", None),
    ]
    (grid,) = {record.comm for record in archive.records("Comm*")}
    assert (grid.ranks, grid.parent.name, grid.dimensions) == ([3, 2, 1, 0], "MPI_COMM_WORLD", [(2, True), (2, False)])
    assert grid.coordinates == {3: (0, 0), 2: (0, 1), 1: (1, 0), 0: (1, 1)}


def test_an_inter_communicator():
    job = Job(3)
    job.ranks[0].comm(20, [0], "bridge", flags=j.IS_INTER, remote=[1, 2])
    for rank in job.ranks[1:]:
        rank.comm(20, [1, 2], "bridge", flags=j.IS_INTER | j.IS_SECOND_GROUP, remote=[0])
    job.ranks[0].send(10, 1, comm=20)
    job.ranks[2].receive(10, 50, 0, comm=20)
    assert [(m.sender, m.receiver, m.comm.name) for m in load(job.convert()).messages] == [(0, 2, "bridge")]

    printed = run(["otf2-print", "-Werror", "-A", job.convert("--inter-comms") / "traces.otf2"]).stdout
    assert "INTER_COMM" in printed
    assert "Receiver: 1 (" in printed


def test_one_sided_transfers_and_files():
    job = Job(2)
    for rank in job.ranks:
        rank.comm(30, [0, 1], "window", kind=j.WINDOW, parent=j.WORLD, time=15)
        rank.comm(31, [0, 1], "/data/out", kind=j.FILE, parent=j.WORLD, time=105)
        rank.comm(j.TEAM_WORLD, [0, 1], "NVSHMEM_TEAM_WORLD", library=j.NVSHMEM, flags=j.IS_WORLD, time=190)
        rank.call(10, 20, "MPI_Win_create", args(), (j.CREATED, 30, j.WINDOW))
        rank.call(30, 40, "MPI_Put", args(30, 4, 1 - rank.rank))
        rank.call(50, 60, "MPI_Win_fence", args(30))
        rank.call(70, 80, "MPI_Win_free", args(30))
        rank.call(100, 110, "MPI_File_open", args(), (j.CREATED, 31, j.FILE))
        rank.call(120, 130, "MPI_File_write", args(31, 5), (j.STATUS, 40, 0))
        rank.call(140, 150, "MPI_File_close", args(31))
        rank.call(200, 210, "nvshmem_double_put", args(j.TEAM_WORLD, 2, 1 - rank.rank))
        rank.call(220, 230, "nvshmem_barrier_all", args(j.TEAM_WORLD))
    archive = load(job.convert())
    puts = [(put.win, put.remote, put.bytes, put.comm.paradigm) for put in archive.records("RmaPut", rank=0)]
    assert puts == [("window", 1, 32, "MPI"), ("NVSHMEM_TEAM_WORLD", 1, 16, "SHMEM")]
    assert "RmaOpCompleteNonBlocking" in kinds(archive.calls("MPI_Win_fence")[0])
    assert [c.op for c in archive.collectives] == ["CREATE_HANDLE", "BARRIER", "DESTROY_HANDLE", "BARRIER"]
    opened, _, written, closed = archive.records("Io*", rank=1)
    assert (opened.kind, closed.kind) == ("IoCreateHandle", "IoDestroyHandle")
    assert (written.handle, written.bytes_result) == ("/data/out", 40)


def test_a_flush_completes_the_transfers_of_its_window_and_target_alone():
    job = Job(3)
    for rank in job.ranks:
        rank.comm(30, [0, 1, 2], "bulk", kind=j.WINDOW, parent=j.WORLD, time=5)
        rank.comm(31, [0, 1, 2], "signal", kind=j.WINDOW, parent=j.WORLD, time=6)
    origin = job.ranks[0]
    for step, (window, target) in enumerate([(30, 2), (31, 1), (30, 1), (31, 2), (30, 2), (31, 1)]):
        origin.call(10 + 10 * step, 15 + 10 * step, "MPI_Put", args(window, 4, target))
    for step, (window, target) in enumerate([(31, 1), (31, 1), (30, -2), (31, -2)]):
        origin.call(100 + 10 * step, 105 + 10 * step, "MPI_Win_flush", args(window, 0, target))
    archive = load(job.convert())
    puts = [put.id for put in archive.records("RmaPut", rank=0)]
    completed = [
        [puts.index(record.id) for record in call.records if record.kind == "RmaOpCompleteNonBlocking"]
        for call in archive.calls("MPI_Win_flush")
    ]
    assert completed == [[1, 5], [], [0, 2, 4], [3]]


@pytest.mark.parametrize("paradigm", ["cuda", "mpi"])
def test_gpu_work_lies_on_streams_and_names_its_call(paradigm):
    archive = load(j.gpu_job(3).convert("--nccl-as", paradigm))
    reduce, daxpy, group = archive.gpu(rank=1)
    assert [work.launch.name for work in (reduce, daxpy, group)] == ["ncclAllReduce", "cublasDaxpy", "ncclGroupEnd"]
    assert (reduce.kind, reduce.duration, reduce.begin - reduce["launched_at"]) == ("kernel", 1000, 898)
    assert (daxpy["flops"], daxpy.launch["m"], daxpy.children) == (20, 10, [])

    (operation,) = reduce.children
    assert (operation.name, operation["bytes"]) == ("ncclAllReduce", 32)
    assert operation["operation"] == reduce.launch["operation"]
    assert kinds(operation) == ["MpiCollectiveBegin", "MpiCollectiveEnd"]
    (collective,) = archive.collectives
    assert (collective.ranks, collective.comm.paradigm) == ([0, 1, 2], paradigm.upper())
    assert group["pattern"] == "ring shift"
    assert [(m.send.location.is_stream, m.receive.time - m.send.time) for m in archive.messages] == [(True, 1000)] * 3


def test_an_untimed_receive_waits_for_its_send():
    job = Job(2)
    for rank in job.ranks:
        rank.use_nccl(timed=False)
    for turn in range(3):
        job.ranks[0].call(100 + 20 * turn, 110 + 20 * turn, "ncclRecv", args(j.NCCL_WORLD, 1 + turn, 1, stream=1))
        job.ranks[1].call(900 + 20 * turn, 910 + 20 * turn, "ncclSend", args(j.NCCL_WORLD, 1 + turn, 0, stream=1))
    archive = load(job.convert())
    assert [message.bytes for message in archive.messages] == [8, 16, 24]
    assert [work["untimed"] for work in archive.gpu()] == [1] * 6


def test_a_killed_job_keeps_its_last_calls():
    job = j.ring()
    for rank in job.ranks:
        rank.exits = False
    job.ranks[0].send(600, 1, tag=9)
    job.ranks[0].note(650, 1, 0, text="open")
    job.ranks[0].enter(700, "MPI_Barrier", args())
    job.ranks[1].enter(700, "MPI_Recv", args(count=1, peer=0, tag=3))
    archive = load(job.convert())
    assert {(region.rank, region.name) for region in archive.cut_short} >= {(0, "MPI_Barrier"), (1, "MPI_Recv")}
    assert archive.calls("MPI_Recv", rank=1)[-1]["tag"] == 3
    lone = archive.calls("MPI_Send", rank=0)[-1]
    assert (lone["unpaired"], lone["peer"], lone["tag"], lone.records) == (1, 1, 9, [])
    assert (len(archive.messages), len(archive.collectives)) == (2, 1)


def test_an_absent_rank_is_named():
    job = j.ring(4)
    del job.ranks[2]
    archive = load(job.convert())
    assert (archive.ranks, archive.absent_ranks) == ([0, 1, 3], [2])
    assert any("2" in problem for problem in archive.problems)
    assert {(m.sender, m.receiver) for m in archive.messages} == {(3, 0), (0, 1)}
    assert archive.collectives[0].ranks == [0, 1, 3]


def test_hosts_and_their_clock_error():
    archive = load(j.ring(4, hosts=2).convert())
    assert [location.host for location in archive.locations] == ["host0", "host1"] * 2
    assert 0 < archive.clock_error_ns < 5000


def test_the_tests_own_judge_finds_a_lone_send():
    job = j.ring()
    job.ranks[0].send(600, 1)
    folder = job.convert()
    with pytest.raises(AssertionError, match="has no partner"):
        load(folder)
    assert [record.kind for record in load(folder, paired=False).unpaired] == ["MpiSend"]
