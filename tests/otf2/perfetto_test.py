"""Reads the export with Perfetto's own schema, from its Python package."""

import os
import shutil
import sys
from collections import defaultdict
from types import SimpleNamespace

import otf2
import pytest

from tests.otf2 import journals as j
from tests.support import ROOT, commtrace

sys.path[:0] = os.environ["CT_PERFETTO_PATH"].split(":")
schema = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2", reason="run tools/setup")
Event = schema.TrackEvent


def read_events(path):
    trace = schema.Trace.FromString(path.read_bytes())
    size = trace.ByteSize()
    trace.DiscardUnknownFields()
    assert trace.ByteSize() == size, "the export has fields that Perfetto does not know"
    assert trace.packet[0].sequence_flags == schema.TracePacket.SEQ_INCREMENTAL_STATE_CLEARED

    tracks, names, argument_names, texts = {}, {}, {}, {}
    for packet in trace.packet:
        names.update({text.iid: text.name for text in packet.interned_data.event_names})
        argument_names.update({text.iid: text.name for text in packet.interned_data.debug_annotation_names})
        texts.update({t.iid: t.str.decode() for t in packet.interned_data.debug_annotation_string_values})
        if packet.HasField("track_descriptor"):
            tracks[packet.track_descriptor.uuid] = packet.track_descriptor
        if packet.HasField("track_event"):
            event, track = packet.track_event, tracks[packet.track_event.track_uuid]
            yield SimpleNamespace(
                raw=event,
                time=packet.timestamp,
                name=names.get(event.name_iid),
                rank=tracks[track.parent_uuid].sibling_order_rank if track.parent_uuid else None,
                arguments={
                    argument_names[a.name_iid]: texts.get(a.string_value_iid) or a.string_value or a.int_value
                    for a in event.debug_annotations
                },
            )


def export(job, *flags):
    """Returns slices and flows, built as Perfetto builds them: from the events in order of time."""
    folder = job.write()
    commtrace("export", folder, "--perfetto", folder / "out.pftrace", *flags)
    slices, flows, stacks, flow_ends = [], [], defaultdict(list), {}
    for event in sorted(read_events(folder / "out.pftrace"), key=lambda event: event.time):
        stack = stacks[event.raw.track_uuid]
        if event.raw.type == Event.TYPE_SLICE_END:
            begun = stack.pop()
            begun.duration = event.time - begun.time
            continue
        event.parent = stack[-1].name if stack else None
        slices.append(event)
        if event.raw.type == Event.TYPE_SLICE_BEGIN:
            stack.append(event)
        flows += [(flow_ends.pop(flow), event) for flow in event.raw.terminating_flow_ids]
        flows += [(flow_ends[flow], event) for flow in event.raw.flow_ids if flow in flow_ends]
        flow_ends.update(dict.fromkeys(event.raw.flow_ids, event))
    assert not any(stacks.values())
    return slices, flows


def test_slices_nest_and_messages_flow():
    slices, flows = export(j.ring(3))
    calls = [(s.name, s.duration, s.parent) for s in slices if s.rank == 1 and s.name.startswith("MPI")]
    assert calls == [("MPI_Send", 10, "halo 1"), ("MPI_Recv", 100, "halo 1"), ("MPI_Allreduce", 100, None)]
    assert {(a.rank, a.parent, b.rank, b.parent, b.arguments["bytes"]) for a, b in flows} == {
        (rank, "MPI_Send", (rank + 1) % 3, "MPI_Recv", 8 * (rank + 1)) for rank in range(3)
    }


def test_calls_flow_to_their_kernels():
    _, flows = export(j.gpu_job())
    launches = [(a.name, b.duration) for a, b in flows if a.rank == b.rank == 0]
    assert launches == [("ncclAllReduce", 1000), ("cublasDaxpy", 500), ("ncclGroupEnd", 1000)]
    assert sorted((a.rank, b.rank) for a, b in flows if a.name == "send") == [(0, 1), (1, 0)]


def test_a_window_and_ranks():
    slices, flows = export(j.ring(3), "--from", "220ns", "--to", "0.26us", "--ranks", "1")
    assert [(s.rank, s.name, s.duration) for s in slices] == [(1, "halo 1", 300), (1, "MPI_Recv", 100)]
    assert flows == []


def test_a_choice_of_steps():
    job = j.Job(1)
    for time in range(1000, 6000, 1000):
        job.ranks[0].note(time, 1, 0, text=f"step at {time}")
        job.ranks[0].call(time + 100, time + 200, "MPI_Barrier", j.args())
        job.ranks[0].note(time + 900, 2, 0)
    slices, _ = export(job, "--step-at", "step*", "--steps", "1-2")
    assert [s.parent for s in slices if s.name == "MPI_Barrier"] == ["step at 2000", "step at 3000"]


@pytest.mark.parametrize(
    "name", ["nccl/recorded/graph", "nccl/recorded/groups", "nccl/recorded/stuck", "cuda/recorded/daxpy"]
)
def test_it_has_every_attribute_that_the_archive_has(name, tmp_path):
    folder = shutil.copytree(ROOT / "tests" / name, tmp_path / "run")
    commtrace("convert", folder, "--details")
    commtrace("export", folder, "--perfetto", folder / "out")
    with otf2.reader.open(str(folder / "traces.otf2")) as archive:
        expected = {attribute.name for _, event in archive.events for attribute in event.attributes or ()}
    expected.discard("path")  # only refers to the archive's definitions; call_path says the same in words
    assert len(expected) > 10
    assert expected - {name for event in read_events(folder / "out") for name in event.arguments} == set()


def test_a_message_without_a_partner_is_marked():
    job = j.ring(2)
    job.ranks[0].send(600, 1, tag=9)
    slices, _ = export(job)
    assert [(s.rank, s.parent, s.arguments["tag"]) for s in slices if "unpaired" in s.arguments] == [(0, "MPI_Send", 9)]


def test_problems_have_a_track():
    job = j.ring(3)
    del job.ranks[1]
    slices, _ = export(job)
    assert [s for s in slices if s.rank is None]


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        ([], 2, "--perfetto"),
        (["--perfetto", "traces.otf2"], 2, "part of a trace"),
        (["--perfetto", "x", "--from", "soon"], 2, "soon"),
        (["--perfetto", "x", "--ranks", "a"], 2, "--ranks"),
        (["--perfetto", "no/such/x"], 1, "cannot create"),
        (["--perfetto", "/dev/full"], 1, "No space"),
    ],
)
def test_mistakes_are_named(flags, status, cause):
    folder = j.ring().write()
    result = commtrace("export", folder, *flags, check=False, cwd=folder)
    assert result.returncode == status
    assert cause in result.stderr
