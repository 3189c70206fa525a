"""`export --sqlite`: its rows, their agreement with the report, its file, and the page that documents it."""

import json
import os
import re
import resource
import shutil
import signal
import sqlite3
import subprocess

import pytest

from tests.otf2 import journals as j
from tests.support import ROOT, commtrace, commtrace_path, mpi_program, trace

PAGE = (ROOT / "docs/sqlite.md").read_text()
STEP_NS, LATE_NS, STEPS = 50_000, 30_000, 10
HOSTILE = "x'); DROP TABLE calls; -- \"%s ?1 é"


def export(folder, *flags):
    commtrace("export", folder, "--sqlite", folder / "run.sqlite", *flags)
    return sqlite3.connect(folder / "run.sqlite")


def rows(database, query):
    return database.execute(query).fetchall()


def recorded(name, tmp_path):
    return shutil.copytree(ROOT / "tests" / name, tmp_path / "run")


def late_job(range_name="step"):
    """In each step rank 2 comes late to an all-reduce, and then a message goes round the ring."""
    job = j.Job(3)
    for rank in job.ranks:
        left = (rank.rank - 1) % 3
        for time in range(1000, STEPS * STEP_NS, STEP_NS):
            rank.note(time, 1, 0, text=range_name)
            arrival = time + 100 + (LATE_NS if rank.rank == 2 else 0)
            rank.call(arrival, time + 31_000, "MPI_Allreduce", j.args(count=4, reduction=j.SUM, extra=32))
            rank.send(time + 32_000, (rank.rank + 1) % 3, rank.rank + 1, tag=5)
            rank.receive(time + 33_000, time + 33_100, left, left + 1, tag=5)
            rank.note(time + 40_000, 2, 0)
    return job


@pytest.fixture(scope="module")
def late():
    return export(late_job().write(), "--step-at", "step")


def ask(database, words):
    (query,) = re.findall(rf"^### {words}.*\n\n```sql\n([^`]*)```", PAGE, re.MULTILINE)
    return rows(database, query)


def test_every_question_of_the_page_is_asked_below():
    assert PAGE.count("```sql\n") == 5


def test_who_kept_the_others_waiting(late):
    assert sorted(ask(late, "Which rank kept")) == [(step, 2, 2 * LATE_NS / 1e6) for step in range(STEPS)]


def test_who_comes_last(late):
    assert [row[1:] for row in ask(late, "Who comes last")] == [("MPI_Allreduce", 2, STEPS, LATE_NS / 1e6)]


def test_what_the_hosts_send():
    database = export(j.ring(3, hosts=2).write())
    assert ask(database, "How much") == [("host0", "host0", 1, 24), ("host1", "host0", 1, 16), ("host0", "host1", 1, 8)]


def test_which_gpu_is_slower():
    job = j.Job(2)
    for rank in job.ranks:
        rank.use_nccl()
        words = [10, 0, 20, j.pair(0, j.FLOAT64 | j.FLOAT64 << 8), 240, j.STREAM]
        rank.launch(200, "cublasDaxpy", words, 3000, 3500 + 1000 * rank.rank)
    database = export(job.write())
    assert [row[:3] for row in ask(database, "Does one GPU")] == [(1, 3.0, 0.0015), (0, 1.0, 0.0005)]
    joined = "SELECT function, g.flops, g.launched_by FROM calls JOIN gpu_work g USING (rank, call) WHERE rank = 0"
    assert rows(database, joined) == [("cublasDaxpy", 20, "cublasDaxpy")]


def test_which_functions_spend_the_time():
    database = export(trace([mpi_program("tests/sqlite/nested", "mpich")], mpi="mpich", ranks=1).folder)
    assert {function: calls for function, _, calls, _ in ask(database, "Which of my")} == {"main": 6, "solve": 3}


def test_the_page_has_the_schema(late):
    attributes = set(re.findall(r"`(\w+)`", (ROOT / "docs/otf2.md").read_text().partition("## Attributes")[2]))
    documented = {name: re.findall(r"`(\w+)`", text) for name, text in re.findall(r"\| `(\w+)` \|.*\|(.*)\|", PAGE)}
    tables = {name for (name,) in rows(late, "SELECT name FROM sqlite_master") if not name.startswith("report_")}
    assert tables == set(documented)
    for table, expected in documented.items():
        columns = [column[1] for column in rows(late, f"PRAGMA table_info({table})")]
        assert columns[: len(expected)] == expected
        assert set(columns[len(expected) :]) <= attributes


def test_rows_hold_what_happened(late):
    calls = "SELECT function, begin_ns, end_ns, range, bytes, peer, tag FROM calls WHERE rank = 1 AND step = 0"
    start = rows(late, "SELECT begin_ns FROM steps WHERE step = 0")[0][0]
    assert rows(late, calls) == [
        ("MPI_Allreduce", start + 100, start + 31_000, "step", 32, None, None),
        ("MPI_Send", start + 32_000, start + 32_010, "step", 16, 2, 5),
        ("MPI_Recv", start + 33_000, start + 33_100, "step", 8, 0, 5),
    ]
    messages = "SELECT sender, receiver, bytes, receive_end_ns - send_begin_ns, COUNT(*) FROM messages GROUP BY 1, 4"
    assert rows(late, messages) == [(rank, (rank + 1) % 3, 8 * rank + 8, 1100, STEPS) for rank in range(3)]
    assert rows(late, "SELECT DISTINCT name, end_ns - begin_ns, depth FROM ranges") == [("step", 40_000, 0)]


def test_a_missing_rank_leaves_its_side_empty():
    job = j.ring(3)
    del job.ranks[1]
    database = export(job.write())
    messages = "SELECT sender, receiver, send_function, receive_function FROM messages WHERE unpaired ORDER BY 1"
    assert rows(database, messages) == [(0, 1, "MPI_Send", None), (1, 2, None, "MPI_Recv")]
    assert rows(database, "SELECT rank FROM collectives WHERE begin_ns IS NOT NULL ORDER BY 1") == [(0,), (2,)]
    assert rows(database, "SELECT * FROM report_doubts")


@pytest.mark.parametrize(
    "name", ["nccl/recorded/ddp", "nccl/recorded/groups", "cuda/recorded/torch", "formats/v2/killed"]
)
def test_events_add_up_to_the_report(name, tmp_path):
    folder = recorded(name, tmp_path)
    database = export(folder)
    report = json.loads(commtrace("report", folder, "--json").stdout)
    for table, content in report.items():
        if isinstance(content, list):
            assert rows(database, f"SELECT COUNT(*) FROM report_{table}") == [(len(content),)]

    def sums(query):
        return {key: value for key, value in rows(database, query) if value}

    def reported(table, key, measure):
        return pytest.approx({row[key]: row[measure] for row in report[table] if row[measure]}, abs=1e-9)

    assert sums("SELECT function, SUM(calls) FROM calls GROUP BY 1") == reported("functions", "name", "calls")
    assert sums("SELECT name, seconds FROM report_functions") == reported("functions", "name", "seconds")
    assert sums("SELECT rank, SUM(wait_ns) / 1e9 FROM waits GROUP BY 1") == reported("ranks", "rank", "wait_seconds")
    caused = "SELECT caused_by, SUM(wait_ns) / 1e9 FROM waits WHERE caused_by IS NOT NULL GROUP BY 1"
    assert sums(caused) == reported("ranks", "rank", "caused_wait_seconds")
    volume = "SELECT function, SUM(weight * bytes) FROM operations GROUP BY 1"
    assert sums(volume) == reported("functions", "name", "bytes")
    assert rows(database, "SELECT path_id FROM calls WHERE path_id NOT IN (SELECT id FROM paths)") == []


def test_a_choice_of_steps_ranks_and_times():
    folder = late_job().write()
    database = export(folder, "--step-at", "step", "--steps", "3-4", "--ranks", "1")
    assert rows(database, "SELECT rank, step, COUNT(*) FROM calls GROUP BY 1, 2") == [(1, 3, 3), (1, 4, 3)]
    assert rows(database, "SELECT rank, step, caused_by, wait_ns FROM waits") == [
        (1, step, 2, LATE_NS) for step in (3, 4)
    ]
    assert rows(database, "SELECT DISTINCT sender, receiver FROM messages ORDER BY 1") == [(0, 1), (1, 2)]
    assert rows(database, "SELECT step, COUNT(*) FROM collectives GROUP BY 1") == [(3, 3), (4, 3)]
    assert rows(database, "SELECT step FROM report_steps") == [(3,), (4,)]

    database = export(folder, "--from", "82.5us", "--to", "83.5us")
    assert rows(database, "SELECT function, COUNT(*) FROM calls GROUP BY 1") == [("MPI_Send", 3)]
    assert rows(database, "SELECT COUNT(*) FROM ranges") == [(3,)]


def test_names_stay_text(tmp_path):
    folder = late_job(HOSTILE).write(tmp_path / os.fsdecode(b"it's \xff"))
    commtrace("export", folder, "--sqlite", "file:a?mode=memory", cwd=tmp_path)
    database = sqlite3.connect(tmp_path / "file:a?mode=memory")
    assert rows(database, "SELECT range FROM calls UNION SELECT name FROM report_ranges") == [(HOSTILE,)]
    assert rows(database, "SELECT folder FROM report_summary")[0][0].endswith(r"it's \xff")


def test_the_file_is_as_private_as_the_journals():
    folder = j.ring().write()
    (folder / "journal").chmod(0o700)
    (folder / "run.sqlite").touch(0o644)
    export(folder)
    assert (folder / "run.sqlite").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("disposition", "status"), [(signal.SIG_IGN, 1), (signal.SIG_DFL, -signal.SIGXFSZ)])
def test_an_export_that_fails_or_is_ended_leaves_the_earlier_file(disposition, status, tmp_path):
    def limit():
        signal.signal(signal.SIGXFSZ, disposition)
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        resource.setrlimit(resource.RLIMIT_FSIZE, (50_000, 50_000))

    (tmp_path / "out").write_text("earlier")
    command = [commtrace_path(), "export", j.ring().write(), "--sqlite", tmp_path / "out"]
    result = subprocess.run(command, preexec_fn=limit, capture_output=True, text=True, timeout=60, check=False)
    assert result.returncode == status
    assert status < 0 or "File too large" in result.stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"out": "earlier"}


@pytest.mark.parametrize(
    ("flags", "status", "cause"),
    [
        (["--sqlite", "-"], 2, "standard output"),
        (["--sqlite", ""], 2, "name of a file"),
        (["--sqlite", "traces.otf2"], 2, "part of a trace"),
        (["--sqlite", "x", "--steps", "first"], 2, "--steps"),
        (["--sqlite", "x", "--steps", "5"], 1, "no steps"),
        (["--sqlite", "x", "--ranks", "9"], 1, "ranks 0 to 1"),
        (["--sqlite", "no/such/x"], 1, "cannot create"),
        (["--sqlite", "pipe"], 1, "no ordinary file"),
    ],
)
def test_mistakes_are_named(flags, status, cause):
    folder = j.ring().write()
    os.mkfifo(folder / "pipe")
    result = commtrace("export", folder, *flags, check=False, cwd=folder)
    assert result.returncode == status
    assert cause in result.stderr
    assert not list(folder.glob("x*"))
