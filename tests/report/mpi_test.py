"""Reports of real MPI runs, against what the program measured and what an outside reader finds in the archive."""

from collections import Counter

import pytest

from tests.report.jobs import by, column, report
from tests.support import DEFAULT_MPI, MPIS, mpi_program, trace
from tests.support.archive import load


def run_late(pattern, late, ranks, flavour=DEFAULT_MPI):
    return trace([mpi_program("tests/report/late", flavour), pattern, late], mpi=flavour, ranks=ranks)


def measured_wait(traced, late):
    """The others' waiting in those steps in which the late rank really came last."""
    steps = zip(*([float(word) for word in line.split()] for line in traced.stdout.splitlines()))
    return sum(step[late] - time for step in steps if step[late] == max(step) for time in step)


@pytest.mark.parametrize(
    ("flavour", "pattern", "late", "ranks", "kind"),
    [
        *((flavour, "all-reduce", 1, 2, "collective") for flavour in MPIS),
        (DEFAULT_MPI, "all-reduce", 2, 4, "collective"),
        (DEFAULT_MPI, "send", 0, 2, "late sender"),
        (DEFAULT_MPI, "send", 1, 2, "late receiver"),
        (DEFAULT_MPI, "probe", 0, 2, "late sender"),
    ],
)
def test_a_late_rank_is_named_and_charged_within_a_tenth(flavour, pattern, late, ranks, kind):
    traced = run_late(pattern, late, ranks, flavour)
    result = report(traced.folder)
    assert [(finding["kind"], finding["rank"]) for finding in result["findings"]] == [("straggler", late)]
    assert "late.c:" in result["findings"][0]["site"]
    assert result["waits"][0]["kind"] == kind

    # The program does not time the gather with which it ends.
    gather = sum(
        row["seconds"] for row in result["waits"] if (row["function"], row["caused_by"]) == ("MPI_Gather", late)
    )
    assert result["ranks"][late]["caused_wait_seconds"] - gather == pytest.approx(measured_wait(traced, late), rel=0.1)


def test_neighbours_who_pass_a_delay_on_are_not_blamed():
    result = report(run_late("halo", 1, 6).folder)
    assert [finding["rank"] for finding in result["findings"]] == [1]
    assert result["ranks"][1]["caused_wait_seconds"] > 0.7 * result["summary"]["wait_seconds"]


@pytest.mark.parametrize("pattern", ["all-reduce", "halo"])
def test_a_balanced_run_raises_no_finding(pattern):
    assert report(run_late(pattern, -1, 6).folder)["findings"] == []


def test_totals_equal_those_of_the_archive():
    traced = run_late("halo", -1, 3)
    result, archive = report(traced.folder), load(traced)
    functions = by(result["functions"])
    assert {name: row["calls"] for name, row in functions.items()} == archive.counts()
    for name, row in functions.items():
        assert column([row], "seconds") == [sum(call.duration for call in archive.calls(name))]

    messages, sizes = Counter(), Counter()
    for message in archive.messages:
        messages[message.sender, message.receiver] += 1
        sizes[message.sender, message.receiver] += message.bytes
    assert {(row["from"], row["to"]): row["messages"] for row in result["matrix"]} == messages
    assert {(row["from"], row["to"]): row["bytes"] for row in result["matrix"]} == sizes
    assert functions["MPI_Isend"]["bytes"] == functions["MPI_Irecv"]["bytes"] == sum(sizes.values()) == 240
    assert result["summary"]["collectives"] == len(archive.collectives)
    sent = sum(member.sent for collective in archive.collectives for member in collective.members)
    assert sum(column(result["collective_matrix"], "bytes")) == sent
