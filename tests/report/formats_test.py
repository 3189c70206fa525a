"""The screen, the tables as text and CSV, and the command line."""

import csv
import io
import re

import pytest

from tests.report.jobs import HOSTILE, MS, Job, by, hostile_job, late_job, report
from tests.support import commtrace


@pytest.fixture(scope="module")
def hostile():
    return hostile_job().write()


def read_csv(*arguments):
    return list(csv.DictReader(io.StringIO(commtrace("report", "--csv", *arguments).stdout)))


def test_the_screen_is_one_screen_with_findings_first():
    lines = commtrace("report", late_job(size=64).write()).stdout.splitlines()
    assert len(lines) <= 30
    assert max(map(len, lines)) <= 100
    assert lines[2].startswith("Findings")
    # Of the ten delays, the replay takes the one before the very first call for start-up.
    assert lines[3].split()[:2] == ["450", "ms"]
    assert "Rank 2 " in " ".join(" ".join(lines[3:6]).split())


def test_set_up_is_summed_up_and_leaves_the_screens_table_to_communication():
    job = Job(1)
    job.ranks[0].call(MS, 501 * MS, "MPI_Init")
    job.ranks[0].all_reduce(600 * MS, 601 * MS)
    times, _, functions = commtrace("report", job.write()).stdout.partition("Functions")
    assert re.search(r"start-up +501 ms +50% +500 ms in MPI_Init", times)
    assert re.findall(r"MPI_\w+", functions) == ["MPI_Allreduce"]


def test_the_page_is_as_private_as_the_journals(hostile, tmp_path):
    (hostile / "journal").chmod(0o700)
    commtrace("report", hostile, "--html", tmp_path / "page.html")
    assert (tmp_path / "page.html").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("flags", [[], ["--table", "all"], ["--csv", "--table", "all"], ["--json"]])
def test_no_control_character_reaches_the_terminal(hostile, flags):
    text = commtrace("report", hostile, *flags).stdout
    assert HOSTILE[0] in " ".join(text.split())
    assert not re.search(r"[\x00-\x09\x0b-\x1f\x7f]", text)


def test_names_stay_text_in_json_and_csv(hostile):
    assert HOSTILE[1] in by(report(hostile)["communicators"])
    assert "\\x1b[2J\\x07 -+@ é€" in by(report(hostile)["ranges"])
    (row,) = read_csv(hostile, "--table", "communicators")
    assert row["name"] == "'" + HOSTILE[1]


def test_csv_holds_the_figures_of_json(hostile):
    tables = report(hostile)
    rows = read_csv(hostile, "--table", "all")
    for name in ("functions", "sizes", "bandwidth", "ranks", "waits", "matrix", "collective_matrix"):
        theirs = [row for row in rows if row["table"] == name]
        assert len(theirs) == len(tables[name]) > 0
        for row, expected in zip(theirs, tables[name]):
            for key, value in expected.items():
                assert (float(row[key]) if isinstance(value, (int, float)) else row[key] or None) == (
                    None if value == [] else value  # these journals have no paths
                )
    assert list(read_csv(hostile)[0])[:4] == ["name", "library", "calls", "seconds"]


def test_table_names_may_be_typed_loosely(hostile):
    assert list(report(hostile, "--table", "Waits, collective-matrix")) == ["version", "waits", "collective_matrix"]


@pytest.mark.parametrize("flags", [[], ["--table", "all"], ["--csv"], ["--json"], ["--html", "-"]])
def test_a_trace_without_calls_has_a_report(flags):
    assert commtrace("report", Job(1).write(), *flags).stdout


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--json", "--csv"], 2, "choose one"),
        (["--table", "function"], 2, "choose from summary"),
        (["--from", "soon"], 2, "--from takes a time"),
        (["--from", "2", "--to", "1"], 2, "later than --from"),
        (["--ranks", "a-b"], 2, "such as 0,4-7"),
        (["--html"], 2, "needs a value"),
        (["--html", "traces.otf2"], 2, "part of a trace"),
        (["--html", "."], 2, "name of a file"),
        (["--html", "--ranks=0"], 2, "name of a file"),
        (["--from", "1h"], 1, "only 0.601 s long"),
        (["--ranks", "9"], 1, "ranks 0 to 3"),
        (["--range", "stp"], 1, "no NVTX range matches 'stp'"),
        (["--html", "/nonexistent/page.html"], 1, "cannot create /nonexistent/page.html"),
    ],
)
def test_a_bad_request_names_its_cause(hostile, flags, status, words):
    result = commtrace("report", hostile, *flags, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr
