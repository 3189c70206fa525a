"""Runs that were recorded in each released journal format keep their meaning.

Never record these again to make a test pass: users hold journals like them. A new format gets a new folder, from
record.sh. Counts and sizes follow from job.c and loops.c. Times are those that the first release read.

v1/gpu is the `groups` scenario of tests/nccl/scenarios.c, with two ranks on one H200.
"""

import functools
import json
import re
import shutil

import pytest

from tests.support import built, commtrace
from tests.support.archive import load
from tests.support.files import scratch_folder

ROUNDS = {"v1/finished": 6, "v1/killed": 6, "v1/kept": 30000, "v2/finished": 6, "v2/killed": 6, "v2/kept": 30000}


def copy(name):
    return shutil.copytree(built(f"tests/formats/{name}"), scratch_folder() / "run")


@functools.cache
def converted(name):
    folder = copy(name)
    commtrace("convert", folder)
    return load(folder)


def answer(command, folder):
    return json.loads(commtrace(command, folder, "--json").stdout)


def totals(report):
    return {row["name"]: (row["calls"], row["bytes"]) for row in report["functions"]}


def matrix(report):
    return {(row["from"], row["to"]): (row["messages"], row["bytes"]) for row in report["matrix"]}


def nanoseconds(*times):
    """A better fit of the clock may move a time a little."""
    return pytest.approx(times, rel=1e-4)


def test_every_format_has_recorded_runs():
    newest = int(re.search(r"journal format (\d+)", commtrace("--version").stdout)[1])
    for version in range(1, newest + 1):
        journals = built(f"tests/formats/v{version}").rglob("*.ctj")
        assert {path.read_bytes()[4:6] for path in journals} == {version.to_bytes(2, "little")}


@pytest.mark.parametrize(("name", "rounds"), ROUNDS.items())
def test_the_report_has_the_jobs_totals(name, rounds):
    report = answer("report", copy(name))
    ending = {"MPI_Barrier": (2, 0), "MPI_Comm_free": (2, 0), "MPI_Finalize": (2, 0)}
    assert totals(report) == {
        "MPI_Init": (2, 0),
        "MPI_Comm_split": (2, 0),
        "MPI_Irecv": (2 * rounds, 32 * rounds),
        "MPI_Send": (2 * rounds, 32 * rounds),
        "MPI_Wait": (2 * rounds, 0),
        "MPI_Allreduce": (2 * rounds, 16 * rounds),
        "MPI_Bcast": (2, 48),
        **({"MPI_Barrier": (1, 0)} if "killed" in name else ending),
    }
    assert matrix(report) == {(0, 1): (rounds, 12 * rounds), (1, 0): (rounds, 20 * rounds)}


@pytest.mark.parametrize(
    ("name", "messages", "broadcast"),
    [
        ("v1/finished", 12, (200223029, 37395)),
        ("v1/killed", 12, (201426423, 32239)),
        ("v1/kept", 10914, (200231393, 41606)),
    ],
)
def test_the_archive_has_the_jobs_messages_and_times(name, messages, broadcast):
    archive = converted(name)
    assert len(archive.messages) == messages
    for sender, size in [(0, 12), (1, 20)]:
        sent = [message for message in archive.messages if message.sender == sender]
        assert {(m.receiver, m.bytes, m.comm.name, *m.comm.ranks) for m in sent} == {
            (1 - sender, size, "reversed", 1, 0)
        }
        assert [message.tag for message in sent] == ([7, 8, 9] * (ROUNDS[name] // 3))[-len(sent) :]
    (collective,) = [each for each in archive.collectives if each.op == "BCAST"]
    assert collective.root == 1
    assert [member.region.duration for member in collective.members] == nanoseconds(*broadcast)
    assert ["COMMTRACE_KEEP" in problem for problem in archive.problems] == ([True] if "kept" in name else [])


@pytest.mark.parametrize(
    ("name", "verdict", "culprits"),
    [
        ("v1/finished", "finished", []),
        ("v1/killed", "dead", [1]),
        ("v1/kept", "finished", []),
        ("v1/gpu", "finished", []),
        ("v2/finished", "finished", []),
        ("v2/killed", "dead", [1]),
        ("v2/kept", "finished", []),
    ],
)
def test_hang_tells_how_the_job_ended(name, verdict, culprits):
    diagnosis = answer("hang", copy(name))
    assert (diagnosis["verdict"], diagnosis["culprits"]) == (verdict, culprits)


def test_the_killed_runs_last_calls_come_from_its_salvaged_tails():
    assert [(call.name, call.rank) for call in converted("v1/killed").cut_short] == [("MPI_Barrier", 0)]
    folder = copy("v1/killed")
    for tail in folder.rglob("*.tail.ctj"):
        tail.unlink()
    assert totals(answer("report", folder)).get("MPI_Bcast") != (2, 48)


def test_mixed_polls_lists_and_callbacks_keep_their_meaning():
    folder = copy("v2/loops")
    assert {name: calls for name, (calls, _) in totals(answer("report", folder)).items()} == {
        "MPI_Init": 1,
        "MPI_Irecv": 100,
        "MPI_Send": 30,
        "MPI_Waitany": 30,
        "MPI_Comm_dup": 1,
        "MPI_Comm_free": 1,
        "MPI_Barrier": 1,
        "MPI_Testany": 2000,
        "MPI_Iprobe": 1000,
    }
    archive = converted("v2/loops")
    assert [message.tag for message in archive.messages] == list(range(30))
    assert [call.name for call in archive.calls()][-5:-2] == ["MPI_Comm_free", "MPI_Barrier", "MPI_Comm_free"]
    assert (
        "polling in MPI_Testany for MPI_Irecv from rank 0 with tag 30 and 70 more" in commtrace("hang", folder).stdout
    )


def test_the_gpu_run_has_its_operations_and_kernels():
    report = answer("report", copy("v1/gpu"))
    assert totals(report)["ncclAllReduce"] == (8, 2 * 4 * (300 + 301 + 0 + 304))
    assert totals(report)["ncclBroadcast"] == (2, 2 * 303)
    assert matrix(report) == {(0, 1): (1, 4 * 302), (1, 0): (1, 4 * 302)}
    archive = converted("v1/gpu")
    kernels = archive.gpu("ncclDevKernel_AllReduce_Sum_f32_RING_LL")
    assert sorted(kernel.duration for kernel in kernels) == nanoseconds(7215215, 10040647, 62523764, 65317684)
    assert [collective.root for collective in archive.collectives if collective.op == "BCAST"] == [1]
    assert not archive.problems
