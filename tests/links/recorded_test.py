"""Journals of `commtrace-bench allreduce -b 16M -e 16M` on an H100 with NCCL 2.28, whose ranks posed as hosts.

The link from rank 1 to rank 2 is planted: `paced` and `stopped` by --slow-link, `rate` by a sleep after each send(),
which holds up that rank's receiving too. In `late`, rank 2 is. The number is that of the ranks.
"""

import json
import os
import shutil
import sys

import pytest

from tests.hang.jobs import ask
from tests.links.checks import assert_stopped, links, of_kind, report, the_slow_link
from tests.support import DEFAULT_MPI, built, commtrace, mpirun
from tests.support.archive import load

MIB = 2**20


@pytest.fixture
def recorded(tmp_path):
    return lambda name: shutil.copytree(built(f"tests/links/recorded/{name}"), tmp_path / name)


@pytest.mark.parametrize(
    ("name", "least", "most"),
    [
        ("half_rate_3", 1.5, 2.5),
        ("half_rate_4", 1.5, 2.5),
        ("tenth_rate_4", 8, 14),
        ("paced_3", 40, 80),
        ("paced_small_3", 100, 400),
    ],
)
def test_a_slow_link_is_named_with_its_direction(recorded, name, least, most):
    result = report(recorded(name))
    assert the_slow_link(result)["function"] == "ncclAllReduce"
    assert (result["links"][0]["from"], result["links"][0]["to"]) == (1, 2)
    assert least < result["links"][0]["slowness"] < most


def test_the_rate_is_the_planted_one_and_the_gain_that_of_a_healthy_run(recorded):
    """Two connections had 36 MiB/s each. Eight all-reduces took 295 ms each, and 25 ms in the healthy run."""
    result = report(recorded("paced_3"))
    assert links(result)[1, 2]["bandwidth"] == pytest.approx(72 * MIB, rel=0.15)
    assert the_slow_link(result)["gain_seconds"] == pytest.approx(8 * (0.295 - 0.025), rel=0.15)


def test_a_link_is_slow_only_from_its_onset(recorded):
    folder = recorded("paced_later_4")
    assert the_slow_link(report(folder))["gain_seconds"] == pytest.approx(12 * (0.150 - 0.040), rel=0.15)
    assert of_kind(report(folder, "--to", "1.9s"), "slow_link") == []


@pytest.mark.parametrize("name", ["healthy_3", "healthy_4"])
def test_a_healthy_run_raises_nothing(recorded, name):
    assert report(recorded(name))["findings"] == []


@pytest.mark.parametrize("name", ["late_3", "late_shift_4"])
def test_a_late_rank_is_no_slow_link(recorded, name):
    result = report(recorded(name))
    assert [(finding["kind"], finding["ranks"]) for finding in result["findings"]] == [("straggler", [2])]


def test_the_traffic_is_that_of_a_ring(recorded):
    result = report(recorded("healthy_4"))
    ring = {(rank, (rank + 1) % 4): 16 * (2 * 3 * 16 * MIB // 4) for rank in range(4)}
    assert {pair: row["bytes"] for pair, row in links(result).items()} == ring
    assert {row["operations"] for row in result["links"]} == {16}
    cells = {(cell["from"], cell["to"]): cell["bytes"] for cell in result["collective_matrix"] if cell["bytes"] > MIB}
    assert cells == pytest.approx(ring, abs=4096)


@pytest.mark.parametrize(("name", "received"), [("stopped_3", 0), ("stopped_4", 21 * MIB)])
def test_a_link_that_stops_is_named(recorded, name, received):
    answer = ask(recorded(name))
    transfer = assert_stopped(answer)
    assert (transfer["function"], transfer["received_bytes"]) == ("ncclAllReduce", received)
    assert transfer["sent_bytes"] > received
    assert transfer["seconds"] == pytest.approx(4.15, abs=0.1)
    assert answer["certain"]
    assert len(answer["findings"][0]["transfers"]) == 1


@pytest.mark.parametrize(("command", "name"), [("report", "tenth_rate_4"), ("hang", "stopped_4")])
def test_any_team_gives_the_same_answer(recorded, command, name):
    words = [recorded(name), "--json"]
    alone = json.loads(commtrace(command, *words, "-j", 1).stdout)
    assert json.loads(commtrace(command, *words, "-j", 3).stdout) == alone
    assert (
        json.loads(mpirun(DEFAULT_MPI, 3, [built(f"tools/commtrace/commtrace-{command}-mpi"), *words]).stdout) == alone
    )


def test_real_readings_become_metrics(recorded):
    folder = recorded("paced_3")
    commtrace("convert", folder)
    readings = load(folder).readings
    assert readings["GPU 0 on vm", "clock"] == [1980]
    assert readings["GPU 0 on vm", "PCIe width"] == [16]
    assert readings["GPU 0 on vm", "other processes"][-1] == 0
    assert all(50 < watts < 700 for watts in readings["GPU 0 on vm", "power"])


def test_real_readings_become_counters(recorded):
    sys.path[:0] = os.environ["CT_PERFETTO_PATH"].split(":")
    schema = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2", reason="run tools/setup")
    folder = recorded("paced_3")
    commtrace("export", folder, "--perfetto", folder / "out", "--ranks", 2, "--from", "2.5s")
    packets = schema.Trace.FromString((folder / "out").read_bytes()).packet
    tracks = {packet.track_descriptor.uuid: packet.track_descriptor for packet in packets}
    (clock,) = [track for track in tracks.values() if track.name == "clock"]
    assert (tracks[clock.parent_uuid].name, clock.counter.unit_name) == ("GPU 0 on vm", "MHz")
    (event,) = [packet.track_event for packet in packets if packet.track_event.track_uuid == clock.uuid]
    assert (event.type, event.counter_value) == (schema.TrackEvent.TYPE_COUNTER, 1980)
