"""Loads an OTF2 archive with readers that this project did not write, checks that it is valid, and offers views of it.

    archive = load(trace(...))
    assert len(archive.calls("MPI_Send", rank=0)) == 3
    assert [(m.sender, m.receiver, m.bytes) for m in archive.messages] == ...

Every rank here is a global rank, and every time is in nanoseconds. docs/otf2.md lists the attributes.
"""

from __future__ import annotations

import fnmatch
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import otf2

from tests.support.process import run

_NO_RANK = 0xFFFFFFF0  # this and above: no root, all ranks, and the like
_PEER_FIELDS = ("receiver", "sender", "root", "remote")
_FIELD_NAMES = {
    "communicator": "comm",
    "msg_tag": "tag",
    "msg_length": "bytes",
    "collective_op": "op",
    "size_sent": "sent",
    "bytes_sent": "sent",
    "size_received": "received",
    "bytes_received": "received",
    "request_id": "id",
    "matching_id": "id",
}


@dataclass(frozen=True)
class Location:
    id: int
    name: str
    rank: int
    is_stream: bool
    group: str
    host: str


@dataclass(eq=False)
class Comm:
    name: str
    ranks: list[int]
    paradigm: str
    parent: Comm | None = field(repr=False)
    members: list[Location] = field(repr=False)
    dimensions: list[tuple[int, bool]] = field(default_factory=list)  # size, periodic
    coordinates: dict[int, tuple[int, ...]] = field(default_factory=dict, repr=False)


@dataclass(eq=False)
class Region:
    """One visit to a region. `region["count"]` is an attribute."""

    name: str
    library: str  # MPI, NCCL, cuBLAS, NVSHMEM, CUDA, NVTX or commtrace
    kind: str  # function, range, kernel, copy, memset, migration or tracer
    location: Location = field(repr=False)
    rank: int
    begin: int
    end: int
    attributes: dict[str, Any]
    parent: Region | None = field(repr=False)
    children: list[Region] = field(default_factory=list, repr=False)
    records: list[Record] = field(default_factory=list, repr=False)
    launch: Region | None = field(default=None, repr=False)  # of GPU work: the wrapped call that caused it
    gpu: list[Region] = field(default_factory=list, repr=False)  # of a call: the GPU work that it caused

    @property
    def duration(self) -> int:
        return self.end - self.begin

    def __getitem__(self, name: str) -> Any:
        return self.attributes[name]


@dataclass(eq=False)
class Record:
    """Any event but Enter and Leave. Its fields read as `record.comm`, `.tag`, `.bytes`, `.op`, `.win` and so on."""

    kind: str  # as Python's otf2 names it: MpiSend, RmaPut, IoOperationBegin, ...
    location: Location = field(repr=False)
    rank: int
    time: int
    region: Region | None = field(repr=False)
    attributes: dict[str, Any]
    fields: dict[str, Any]
    begin: int = 0  # the time of the record that opened this one, else its own

    def __getattr__(self, name: str) -> Any:
        if name not in self.__dict__.get("fields", {}):
            raise AttributeError(name)
        return self.fields[name]


@dataclass(eq=False)
class Message:
    sender: int
    receiver: int
    tag: int
    bytes: int
    comm: Comm
    send: Record = field(repr=False)
    receive: Record = field(repr=False)


@dataclass(eq=False)
class Collective:
    op: str  # ALLREDUCE, BCAST, CREATE_HANDLE, ...
    comm: Comm
    root: int | None
    members: list[Record] = field(repr=False)  # by rank, each with .sent, .received, .begin, .time and .region

    @property
    def ranks(self) -> list[int]:
        return [member.rank for member in self.members]


def _label(value: Any) -> str:
    return str(value).rpartition(".")[2]


def _select(items: list, name: str, rank: int | None, key: str = "name") -> list:
    return [i for i in items if fnmatch.fnmatchcase(getattr(i, key), name) and rank in (None, i.rank)]


class Archive:
    """What load() returns. Lists are in order of time."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.regions: list[Region] = []
        self.messages: list[Message] = []
        self.collectives: list[Collective] = []
        self.unpaired: list[Record] = []
        self.faults: list[str] = []
        # The agent's readings, by the names of an instrument and a gauge.
        self.readings: dict[tuple[str, str], list[int]] = defaultdict(list)
        self._records: list[Record] = []
        with otf2.reader.open(str(path), batch_events=1000) as reader:
            self.definitions = reader.definitions
            self._read_definitions()
            self._read_events(reader.events)

    def calls(self, name: str = "*", rank: int | None = None) -> list[Region]:
        """Wrapped calls on threads. `name` is a shell pattern."""
        return _select([r for r in self.regions if r.kind == "function" and not r.location.is_stream], name, rank)

    def counts(self, rank: int | None = None) -> Counter:
        """How often each function was called. A run of polls counts as its length, and a call in pieces once."""
        counts: Counter = Counter()
        for call in self.calls(rank=rank):
            counts[call.name] += call.attributes.get("polls", 0 if "resumed" in call.attributes else 1)
        return counts

    def ranges(self, name: str = "*", rank: int | None = None) -> list[Region]:
        """NVTX ranges and marks."""
        return _select([r for r in self.regions if r.kind == "range"], name, rank)

    def gpu(self, name: str = "*", rank: int | None = None) -> list[Region]:
        """Kernels, copies, memsets, migrations and untimed operations: the outermost regions of streams."""
        return _select([r for r in self.regions if r.location.is_stream and not r.parent], name, rank)

    def records(self, kind: str = "*", rank: int | None = None) -> list[Record]:
        """Such as records("Rma*"), records("IoOperationComplete") or records("CommCreate")."""
        return _select(self._records, kind, rank, "kind")

    @property
    def cut_short(self) -> list[Region]:
        return [region for region in self.regions if region.attributes.get("cut_short")]

    def _read_definitions(self) -> None:
        self._locations = {
            location: self._location(location)
            for location in self.definitions.locations
            if location.type != otf2.LocationType.METRIC
        }
        self.locations = list(self._locations.values())
        self._comms: dict[Any, Comm] = {}
        for comm in self.definitions.comms:
            members = [self._locations[member] for member in comm.group.members]
            ranks, parent = [member.rank for member in members], self._comms.get(comm.parent)
            self._comms[comm] = Comm(comm.name, ranks, _label(comm.group.paradigm), parent, members)
        self.comms = list(self._comms.values())
        for grid in self.definitions.cart_topologies:
            self._comms[grid.communicator].dimensions = [
                (side.size, _label(side.cart_periodicity) == "TRUE") for side in grid.dimensions
            ]
        for point in self.definitions.cart_coordinates:
            comm = self._comms[point.topology.communicator]
            comm.coordinates[comm.ranks[point.rank]] = tuple(point.coordinates)

        machine = {
            p.name: self._plain(p.value)
            for p in self.definitions.system_tree_node_properties
            if p.system_tree_node.parent is None
        }
        self.problems = [text for name, text in machine.items() if name.startswith("commtrace::problem")]
        self.clock_error_ns = machine.get("commtrace::clock_error_ns")
        self.states = {
            p.location_group._ref: self._plain(p.value)
            for p in self.definitions.location_group_properties
            if p.name == "commtrace::state"
        }
        self.absent_ranks = [rank for rank, state in self.states.items() if state == "absent"]
        self.ranks = [rank for rank, state in self.states.items() if state not in ("absent", "unknown")]

    @staticmethod
    def _location(location: Any) -> Location:
        process = location.group.creating_location_group or location.group
        is_stream = location.type == otf2.LocationType.ACCELERATOR_STREAM
        host = process.system_tree_parent.name
        return Location(location._ref, location.name, process._ref, is_stream, location.group.name, host)

    def _plain(self, value: Any) -> Any:
        """Turns the reader's objects into this module's, or into their names."""
        if value is None or isinstance(value, (int, float, str)):
            return value
        if isinstance(value, otf2.definitions.Comm):
            return self._comms[value]
        if isinstance(value, otf2.definitions.Location):
            return self._locations[value]
        if hasattr(value, "_names"):  # an enumeration; flags that are combined have no name
            return value._names.get(value.value, value.value)
        return value.name if hasattr(value, "name") else str(value)

    def _fields(self, event: Any) -> dict[str, Any]:
        raw = {name: value for name, value in vars(event).items() if name not in ("time", "attributes")}
        fields = {_FIELD_NAMES.get(name, name): self._plain(value) for name, value in raw.items()}
        if "win" in raw:
            fields["comm"] = self._comms[raw["win"].comm]
        for name in _PEER_FIELDS:
            if name in fields:
                position = getattr(raw[name], "value", raw[name])
                fields[name] = fields["comm"].ranks[position] if position < _NO_RANK else None
        return fields

    def _read_events(self, events: Any) -> None:
        stacks: dict[Location, list[Region]] = defaultdict(list)
        for where, event in events:
            if where.type == otf2.LocationType.METRIC:
                self.readings[where.name, event.metric.members[0].name].append(event.values[0])
                continue
            location = self._locations[where]
            stack, kind = stacks[location], type(event).__name__
            top = stack[-1] if stack else None
            attributes = {key.name: self._plain(value) for key, value in (event.attributes or {}).items()}
            if kind == "Enter":
                about = (event.region.name, event.region.source_file, event.region.description)
                region = Region(*about, location, location.rank, event.time, event.time, attributes, top)
                stack.append(region)
                self.regions.append(region)
                if top:
                    top.children.append(region)
            elif kind == "Leave":
                if not top or top.name != event.region.name:
                    self.faults.append(f"{location} leaves {event.region.name} at {event.time} while in {top}")
                    continue
                stack.pop().end = event.time
                top.attributes.update(attributes)
            else:
                fields = self._fields(event)
                record = Record(kind, location, location.rank, event.time, top, attributes, fields, event.time)
                self._records.append(record)
                if top:
                    top.records.append(record)
        self.faults += [f"{region} never ends" for stack in stacks.values() for region in stack]


_OPENED_BY = {
    "MpiIsendComplete": "MpiIsend",
    "MpiIrecv": "MpiIrecvRequest",
    "NonBlockingCollectiveComplete": "NonBlockingCollectiveRequest",
    "MpiCollectiveEnd": "MpiCollectiveBegin",
    "RmaCollectiveEnd": "RmaCollectiveBegin",
    "IoOperationComplete": "IoOperationBegin",
    "RmaOpCompleteBlocking": "Rma",
    "RmaOpCompleteNonBlocking": "Rma",
}


def _link_requests(archive: Archive) -> None:
    """Gives each closing record the time of its opening one."""
    opened: dict[tuple, Record] = {}
    for record in archive.records():
        key = (record.rank, record.id) if "id" in record.fields else (record.location,)
        if record.kind in _OPENED_BY:
            first = opened.pop(key, None)
            if first and first.kind.startswith(_OPENED_BY[record.kind]):
                record.begin, record.region = first.time, record.region or first.region
            else:
                archive.faults.append(f"{record} ends what never began")
        elif record.kind == "MpiRequestCancelled" and key in opened:
            opened.pop(key).fields["cancelled"] = True
        elif record.kind in (*_OPENED_BY.values(), "RmaPut", "RmaGet", "RmaAtomic"):
            opened[key] = record
    archive.faults += [f"{record} never ends" for record in opened.values() if "id" not in record.fields]


def _pair_messages(archive: Archive) -> None:
    """Pairs in the order of posting, as MPI does. Where threads share a channel that order is not known, and the
    archive is valid if some order fits."""
    channels: dict[tuple, tuple[list, list]] = defaultdict(lambda: ([], []))
    for record in archive.records():
        if record.kind in ("MpiSend", "MpiIsend") and "cancelled" not in record.fields:
            channels[record.comm, record.rank, record.receiver, record.tag][0].append(record)
        elif record.kind in ("MpiRecv", "MpiIrecv"):
            channels[record.comm, record.sender, record.rank, record.tag][1].append(record)

    for (comm, sender, receiver, tag), (sends, receives) in channels.items():
        if len({record.location for record in sends + receives}) > len({sender, receiver}):
            sends.sort(key=lambda record: record.bytes)
            receives.sort(key=lambda record: record.bytes)
        else:
            receives.sort(key=lambda r: (r.begin, r.fields.get("id", float("inf"))))
        for send, receive in zip(sends, receives):
            archive.messages.append(Message(sender, receiver, tag, send.bytes, comm, send, receive))
            if receive.time < send.time:
                archive.faults.append(f"{receive} comes before {send}")
            if receive.bytes != send.bytes:
                archive.faults.append(f"{receive} differs in size from {send}")
        archive.unpaired += sends[len(receives) :] + receives[len(sends) :]
    archive.messages.sort(key=lambda message: message.send.time)


def _join_collectives(archive: Archive) -> None:
    turns: dict[tuple, dict[int, list[Record]]] = defaultdict(lambda: defaultdict(list))
    for record in archive.records("*Collective[EC]*"):
        turns[record.comm, record.fields.get("win")][record.rank].append(record)

    for (comm, _), by_rank in turns.items():
        ranks = sorted(rank for rank in comm.ranks if rank in archive.ranks)
        if len(set(ranks)) < len(ranks):  # one process drives several GPUs: its streams' records fall in by sequence
            order = sorted((r for records in by_rank.values() for r in records), key=_sequence)
            rows = [order[start : start + len(ranks)] for start in range(0, len(order), len(ranks))]
        else:
            columns = [sorted(records, key=lambda r: (_sequence(r), r.begin)) for records in by_rank.values()]
            rows = [[c[turn] for c in columns if turn < len(c)] for turn in range(max(map(len, columns)))]
        for members in rows:
            members.sort(key=lambda member: member.rank)
            roots = {member.root for member in members} - {None}
            if [member.rank for member in members] != ranks or len({m.op for m in members}) > 1 or len(roots) > 1:
                archive.unpaired += members
            else:
                archive.collectives.append(Collective(members[0].op, comm, min(roots, default=None), members))
    archive.collectives.sort(key=lambda collective: min(member.begin for member in collective.members))


def _sequence(record: Record) -> int:
    return record.attributes.get("sequence", 0)


def _link_gpu_work(archive: Archive) -> None:
    calls = {(call.rank, call["call"]): call for call in archive.calls() if "call" in call.attributes}
    for work in archive.gpu():
        work.launch = calls.get((work.rank, work.attributes.get("call")))
        if work.launch:
            work.launch.gpu.append(work)
        elif "call" in work.attributes and not archive.problems:
            archive.faults.append(f"{work} names a call that is not there")
        if work.begin < max(work.attributes.get("launched_at", 0), work.launch.begin if work.launch else 0):
            archive.faults.append(f"{work} comes before its launch")


def load(source: Any, *, paired: bool = True) -> Archive:
    """Reads the archive of a Trace, an output folder or a traces.otf2, and fails the test unless it is valid.

    `paired=False` is for a faulty program that ran to its end: its lone sends and collectives are left in `unpaired`.
    """
    path = Path(getattr(source, "archive", source))
    path = path / "traces.otf2" if path.is_dir() else path
    assert path.exists(), f"there is no {path}\n{getattr(source, 'stderr', '')}"
    printed = run(["otf2-print", "--silent", "-Werror", path])
    assert not printed.stderr, printed.stderr

    archive = Archive(path)
    for step in (_link_requests, _pair_messages, _join_collectives, _link_gpu_work):
        step(archive)
    faults = archive.faults + [f"{record} has no partner" for record in archive.unpaired if paired]
    assert not faults, f"{path} has {len(faults)} faults:\n" + "\n".join(faults[:10])
    return archive
