"""The checks of `report` on real MPI programs, and the same mismatches in `hang`."""

import json
import re

import pytest

from tests.support import DEFAULT_MPI, MPIS, built, commtrace, mpi_program, trace
from tests.support.archive import load


def ask(command, traced, *flags, **options):
    return json.loads(commtrace(command, traced.folder, "--json", *flags, **options).stdout)


def run_faulty(scene, mpi=DEFAULT_MPI, **options):
    return trace([mpi_program("tests/checks/faulty", mpi), scene], mpi=mpi, ranks=3, **options)


def faults(report):
    return {finding["kind"]: finding for finding in report["findings"] if finding["severity"] != "slow"}


def planted():
    """A comment on a line of its own belongs to the next."""
    for number, line in enumerate(built("tests/checks/faulty.c").read_text().splitlines(), 1):
        if found := re.search(r"/\* finds (\w+): (.*) \*/", line):
            yield (found[1], number + line.lstrip().startswith("/*")), found[2]


@pytest.mark.parametrize("mpi", MPIS)
def test_each_quiet_fault_is_found_at_its_line_and_nothing_else(mpi):
    report = ask("report", run_faulty("quiet", mpi))
    found = {(row["kind"], int(row["site"].rsplit(":", 1)[1])): row["detail"] for row in report["suspicious"]}
    expected = dict(planted())
    assert sorted(found) == sorted(expected)
    for place, words in expected.items():
        assert words in found[place]
    advice = {finding["kind"] for finding in report["findings"] if finding["severity"] == "advice"}
    assert advice == {"potential_deadlock", "shared_buffer", "leaked_communicators", "leaked_requests"}
    assert report["findings"][-1]["severity"] == "advice"


@pytest.mark.parametrize("mpi", MPIS)
def test_what_is_legal_is_left_alone(mpi):
    traced = trace([mpi_program("tests/checks/legal", mpi)], mpi=mpi, ranks=3)
    report = ask("report", traced)
    assert report["suspicious"] == []
    assert (report["summary"]["unpaired_sends"], report["summary"]["unpaired_receives"]) == (0, 0)
    assert ask("hang", traced)["verdict"] == "finished"
    # The third message went to a receive that was freed, so the archive has neither of its ends.
    assert [message.bytes for message in load(traced).messages if message.tag == 3] == [4, 8, 16]


def test_a_correct_job_that_is_killed_has_no_faults():
    traced = trace([mpi_program("tests/checks/legal", DEFAULT_MPI), "forever"], mpi=DEFAULT_MPI, ranks=3, check=False)
    report = ask("report", traced)
    assert report["summary"]["unpaired_receives"] == 3
    assert faults(report) == {}


@pytest.mark.parametrize(
    ("scene", "argument", "culprits", "words"),
    [("message", "type", [0, 1], "float32"), ("sizes", "counts", [0, 2], "72 bytes in all and expect 76")],
)
def test_hang_knows_the_same_mismatches(scene, argument, culprits, words):
    hang = ask("hang", run_faulty(scene))
    assert (hang["verdict"], hang["culprits"], hang["findings"][0]["argument"]) == ("mismatch", culprits, argument)
    assert words in hang["findings"][0]["message"]


@pytest.mark.parametrize(
    ("scene", "kind", "words"),
    [
        ("rank", "invalid_argument", "rank 1 names rank 3, but the ranks there are 0 to 2"),
        ("count", "invalid_argument", "rank 1 passes a negative count"),
        ("early", "invalid_argument", "calls it before MPI_Init"),
        ("null", "invalid_argument", "passes NULL for a buffer"),
        ("unfenced", "window_epoch", "completes it before MPI_Win_free"),
        ("unfinalized", "never_finalized", "rank 1 started MPI and never ended it"),
    ],
)
def test_faults_that_may_end_the_job(scene, kind, words):
    assert words in faults(ask("report", run_faulty(scene, check=False)))[kind]["message"]


@pytest.mark.parametrize(("scene", "function"), [("operator", "MPI_Allreduce"), ("datatype", "MPI_Type_contiguous")])
def test_the_call_that_open_mpi_refuses_is_named_however_the_ranks_die(scene, function):
    traced = run_faulty(scene, "openmpi", env={"OMPI_MCA_odls_base_sigkill_timeout": "0"}, check=False)
    finding = ask("report", traced)["findings"][0]
    assert (finding["kind"], finding["rank"], finding["function"]) == ("invalid_argument", 1, function)
    assert "faulty.c:" in finding["site"]
    assert ask("hang", traced)["culprits"] == [1]


def test_the_code_of_an_abort_is_no_error_class():
    assert "invalid_argument" not in faults(ask("report", run_faulty("abort", "openmpi", check=False)))


def test_a_filter_makes_no_faults():
    hidden = {"COMMTRACE_EXCLUDE": "MPI_Finalize,MPI_Win_fence,MPI_Request_free"}
    traced = trace([mpi_program("tests/checks/legal", DEFAULT_MPI)], hidden, mpi=DEFAULT_MPI, ranks=3)
    assert faults(ask("report", traced)) == {}


def test_the_launcher_of_another_mpi():
    mpi_program("tests/checks/faulty", "openmpi")
    traced = trace([mpi_program("tests/checks/faulty", "mpich"), "none"], mpi="openmpi", ranks=2, check=False)
    (finding,) = faults(ask("report", traced)).values()
    assert finding["kind"] == "wrong_launcher"
    assert "the launcher started 2 processes" in finding["message"]
