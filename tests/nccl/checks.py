"""What each scenario of scenarios.c must leave in a trace, whether the real NCCL ran it or the stand-in."""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tests.support import built, run

Item = SimpleNamespace


class Events:
    """The output of events.c. `runs` are the operations that GPU events carried, each with its `work` and `rank`."""

    def __init__(self, folder: Path) -> None:
        lines = run([built("tests/nccl/events"), folder]).stdout.splitlines()
        items = [json.loads(line, object_hook=lambda fields: Item(**fields)) for line in lines]
        self.calls = [item for item in items if item.kind == "call"]
        self.work = [item for item in items if item.kind == "gpu"]
        self.problems = [item.message for item in items if item.kind == "problem"]
        self.runs = [Item(**vars(o), work=work, rank=work.rank) for work in self.work for o in work.operations]
        self.runs.sort(key=lambda run: (run.rank, run.work.begin))
        self._check_order()

    def _check_order(self) -> None:
        ends: dict[tuple, int] = {}
        for work in self.work:
            row = (work.rank, work.device, work.location)
            assert max(ends.get(row, 0), work.launched) <= work.begin <= work.end, work
            ends[row] = work.end

    def select(self, **wanted: Any) -> list[Item]:
        return [run for run in self.runs if all(getattr(run, name) == value for name, value in wanted.items())]

    def one(self, **wanted: Any) -> Item:
        (found,) = self.select(**wanted)
        return found

    def counts(self, rank: int) -> Counter:
        return Counter(call.name for call in self.calls if call.rank == rank)

    def assert_all_joined(self) -> None:
        """Each collective has all its members, and each message both its sides, with the same size."""
        joined: dict[tuple, list[Item]] = defaultdict(list)
        for each in self.runs:
            pair = {"send": (each.self, each.peer), "receive": (each.peer, each.self)}.get(each.op)
            if each.ranks:
                joined[each.comm, pair, each.sequence].append(each)
            else:
                assert each.op == "linear algebra", each
        for (_, pair, _), members in joined.items():
            assert len({member.count for member in members}) == 1, members
            if pair:
                assert sorted(member.op for member in members) == ["receive", "send"], members
            else:
                assert sorted(member.self for member in members) == list(range(len(members[0].ranks))), members
                assert len({member.op for member in members}) == 1, members


def collectives(events: Events, size: int) -> None:
    last = size - 1
    for rank in range(size):
        seen = [(r.function, r.count, r.type, r.reduction, r.peer, r.bytes) for r in events.select(rank=rank)]
        assert sorted(seen, key=lambda row: (row[1], row[0])) == [
            ("ncclAllReduce", 0, "float32", "sum", -1, 0),
            ("ncclAllReduce", 100, "float32", "max", -1, 400),
            ("ncclAllReduce", 101, "bfloat16", "sum", -1, 202),
            ("ncclReduce", 102, "float64", "sum", last, 816),
            ("ncclBroadcast", 103, "int32", "", last, 412),
            ("ncclBcast", 104, "uint8", "", 0, 104),
            ("ncclAllGather", 105, "int32", "", -1, 420 * size),
            ("ncclReduceScatter", 106, "int32", "sum", -1, 424 * size),
            ("ncclRecv", 107, "int32", "", (rank - 1) % size, 428),
            ("ncclSend", 107, "int32", "", (rank + 1) % size, 428),
        ]
        assert [r.count for r in events.select(rank=rank, in_place=True)] == [101, 104]
        assert events.one(rank=rank, count=0).work.state == "untimed"


def exchanges(events: Events, size: int) -> None:
    for rank in range(size):
        assert [(r.op, r.peer, r.bytes) for r in events.select(rank=rank)] == [
            ("all-to-all", -1, 440 * size),
            ("gather", size - 1, 444 * size),
            ("scatter", 0, 448 * size),
        ]


def patterns(events: Events, size: int) -> None:
    for rank in range(size):
        found = {run.count: run.work.pattern for run in events.select(rank=rank)}
        rooted = {200: "gather", 201: "scatter"} if rank == 0 else {200: None, 201: None}
        assert found == {**rooted, 202: "all-to-all", 203: "ring shift"}


def groups(events: Events, size: int) -> None:
    for rank in range(size):
        carried = {tuple(o.count for o in work.operations) for work in events.work if work.rank == rank}
        assert carried - {()} == {(300, 302, 302, 304), (301, 303), (0,)}
        assert events.one(rank=rank, count=300).ranks == list(range(size))
        assert events.one(rank=rank, count=301).ranks == list(reversed(range(size)))
        assert events.one(rank=rank, count=302, op="send").peer == (rank + 1) % size
        assert events.one(rank=rank, count=300).work.location != events.one(rank=rank, count=301).work.location
        assert {run.work.cause for run in events.select(rank=rank) if run.count} == {"ncclGroupEnd"}


def comms(events: Events, size: int) -> None:
    everyone = list(range(size))
    halves = {tuple(everyone[0::2]), tuple(everyone[1::2])}
    shrunk = {tuple(rank for rank in everyone if rank != 1)}
    expected = {
        400: {tuple(everyone)},
        401: halves,
        402: halves,
        403: {tuple(everyone[:0:-1])},
        404: shrunk,
        405: shrunk,
    }
    assert {count: {tuple(run.ranks) for run in events.select(count=count)} for count in expected} == expected
    assert len({run.comm for run in events.runs}) == 8
    assert {run.comm_name for run in events.select(count=400)} == {'data "parallel"'}


def nonblocking(events: Events, size: int) -> None:
    for rank in range(size):
        assert [run.count for run in events.select(rank=rank)] == [500, 501, 502, 503, 503, 504]
        assert [run.work.cause for run in events.select(rank=rank)] == (
            ["ncclAllReduce"] * 3 + ["ncclGroupEnd"] * 2 + ["ncclAllReduce"]
        )
        assert events.one(rank=rank, count=504).ranks == list(reversed(range(size)))


def graph(events: Events, size: int, replays: int) -> None:
    for rank in range(size):
        seen = Counter((run.count, run.work.replayed) for run in events.select(rank=rank))
        assert seen == {
            (600, False): 1,
            (601, False): 2,
            (602, True): replays,
            (603, True): 2 * replays,
            (604, False): 1,
        }
        (captured,) = (c for c in events.calls if c.rank == rank and [o.count for o in c.operations] == [602])
        assert captured.operations[0].captured
        assert {run.work.call for run in events.select(rank=rank, count=602)} == {captured.call}


def stuck(events: Events, size: int, head: str) -> None:
    states = {each.count: each.work.state for each in events.select(rank=0)}
    assert states == {800: "finished", 801: "finished", 802: head, 803: "queued", 804: "queued"}
    assert [each.count for each in events.select(rank=size - 1)] == [800, 801]


def ddp(events: Events) -> None:
    """Of tests/gpu/nccl/ddp.py on two ranks."""
    gradient_bytes = 4 * (256 * 512 + 512 + 512 * 128 + 128)
    for rank in (0, 1):
        assert sum(each.bytes for each in events.select(rank=rank, op="all-reduce")) == 5 * gradient_bytes + 4004
        assert {each.op for each in events.select(rank=rank, bytes=8008)} >= {"all-gather", "reduce-scatter"}
        assert "ring shift" in {each.work.pattern for each in events.select(rank=rank)}
        products = events.select(rank=rank, op="linear algebra")
        assert sum(each.flops for each in products) == 5 * 2 * 64 * (2 * 256 * 512 + 3 * 512 * 128)
        assert {each.work.state for each in products} == {"finished"}


def assert_timed(events: Events) -> None:
    assert {run.work.state for run in events.runs if run.count and len(run.ranks) > 1} == {"finished"}


def assert_planned(events: Events) -> None:
    planned = [run for run in events.select(op="all-reduce") if run.count and len(run.ranks) > 1]
    assert planned
    assert all(run.algorithm and run.protocol and run.channels for run in planned), planned
