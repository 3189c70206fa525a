"""The agent's checkpoints in running jobs: readers skip to them, and the disk is bounded with or without it."""

import contextlib
import json
import os
import shutil
import signal
import time

import pytest

from tests.agent.agents import agents_of
from tests.harm.scenes import UNSHARE, calls_and_doubts, needs_user_namespaces, script, wait_until
from tests.support import commtrace, mpi_command, mpi_environment, mpi_program, preload_path, run, started

SENDS = 300_000  # about 4 MB


def settings(folder, **more):
    quiet = {"COMMTRACE_CONVERT": "off", "COMMTRACE_QUIET": "on", "OMPI_MCA_ess_singleton_isolated": "1"}
    return {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": folder, **quiet, **mpi_environment("openmpi"), **more}


def ask(*words):
    return json.loads(commtrace(*words, "--json", check=False).stdout or "{}") | {"folder": None}


def size_of(folder):
    return sum(path.stat().st_size for path in folder.glob("journal/*/*.ctj"))


def checkpoints_of(folder):
    return [path.read_bytes().count(b"\xc7CTJ\x02\x00\x0a\x00") for path in folder.glob("journal/*/*.summary.ctj")]


def hung_and_killed(folder, manner):
    """Returns the folder of the job, and a copy without its summaries. The limit only makes checkpoints frequent."""
    argv = mpi_command("openmpi", 2, [mpi_program("tests/keep/job", "openmpi"), 12000, manner])
    with started(argv, settings(folder / "summed", COMMTRACE_KEEP="16M")) as job:
        wait_until(lambda: ask("hang", folder / "summed").get("verdict") not in (None, "running", "unknown"))
        wait_until(lambda: [count >= 2 for count in checkpoints_of(folder / "summed")] == [True, True])
        job.terminate()
        job.wait(60)
    wait_until(lambda: not agents_of(folder / "summed"))
    shutil.copytree(folder / "summed", folder / "whole", ignore=shutil.ignore_patterns("*.summary.ctj"))
    return folder / "summed", folder / "whole"


def spoil_the_first_events(paths):
    """Only a reader that goes through them can notice."""
    for path in paths:
        data = bytearray(path.read_bytes())
        data[data.index(b"\xc7CTJ\x02\x00\x01\x00\x01\x00\x00\x00") + 1000] ^= 1
        path.write_bytes(data)


def test_hang_reads_only_the_end_and_says_the_same(tmp_path):
    summed, whole = hung_and_killed(tmp_path, "hang")
    spoil_the_first_events(summed.glob("journal/*/*.1.ctj"))
    assert ask("hang", summed) == ask("hang", whole)
    assert "damaged" in calls_and_doubts(summed)[1]


def test_a_late_window_reads_only_the_end_of_all_but_the_ranks_that_count_the_steps(tmp_path):
    summed, whole = tmp_path / "summed", tmp_path / "whole"
    words = ["send", SENDS // 2, "barrier", 3, "make", "sent", "await", "go", "barrier", 9]
    argv = mpi_command("openmpi", 3, script(*words))
    with started(argv, settings(summed, COMMTRACE_KEEP="16M"), cwd=tmp_path) as job:
        wait_until((tmp_path / "sent").exists)
        wait_until(lambda: [count >= 3 for count in checkpoints_of(summed)] == [True] * 3)
        time.sleep(0.5)
        late = ["--from", ask("report", summed)["summary"]["seconds"]]
        time.sleep(0.2)
        (tmp_path / "go").touch()
        assert job.wait(60) == 0
    wait_until(lambda: not agents_of(summed))
    shutil.copytree(summed, whole, ignore=shutil.ignore_patterns("*.summary.ctj"))
    spoil_the_first_events(summed.glob(f"journal/*/{ask('hang', whole)['ranks'][1]['pid']}-*.1.ctj"))
    windows = [ask("report", folder, *late) for folder in (summed, whole)]
    assert {row["name"]: row["calls"] for row in windows[0]["functions"]}["MPI_Barrier"] == 27
    for table in ("functions", "ranks", "waits", "steps", "findings", "doubts"):
        assert windows[0][table] == windows[1][table]
    assert "damaged" in calls_and_doubts(summed)[1]


def test_hang_reads_on_back_to_a_dispute_before_the_checkpoints(tmp_path):
    summed, whole = hung_and_killed(tmp_path, "dispute")
    assert "MPI_Bcast" in json.dumps(ask("hang", whole)["findings"])
    assert ask("hang", summed) == ask("hang", whole)


def test_by_default_a_job_takes_a_quarter_of_the_disk_and_keeps_exact_totals(tmp_path):
    needs_user_namespaces()
    disk = tmp_path / "disk"
    disk.mkdir()
    mounted = f'mount -t tmpfs -o size=100M none {disk} && "$@" && cp -r {disk}/out {tmp_path}/out'
    variables = [f"{name}={value}" for name, value in settings(disk / "out").items()]
    run(
        [
            *UNSHARE,
            "--mount",
            "sh",
            "-c",
            mounted,
            "sh",
            *mpi_command("openmpi", 1, ["env", *variables, *script("send", 15 * SENDS)]),
        ],
        mpi_environment("openmpi"),
    )
    calls, doubts = calls_and_doubts(tmp_path / "out")
    assert calls["MPI_Send"] == 15 * SENDS
    assert "outgrew its share of the disk" in doubts
    assert 15 << 20 < size_of(tmp_path / "out") < 28 << 20


@pytest.mark.parametrize("fate", ["forbidden", "killed", "stopped"])
def test_without_an_agent_the_process_bounds_its_journal_and_the_report_says_what_that_cost(fate, tmp_path):
    folder = tmp_path / "out"
    limit = {
        "COMMTRACE_KEEP": "1M",
        "COMMTRACE_SPOOL": "512K",
        "COMMTRACE_AGENT": "off" if fate == "forbidden" else "on",
    }
    argv = script("make", "begun", "await", "go", "send", 2 * SENDS)
    with started(argv, settings(folder, **limit), cwd=tmp_path) as job, contextlib.ExitStack() as cleanup:
        wait_until(lambda: (tmp_path / "begun").exists() and (fate == "forbidden" or agents_of(folder)))
        for agent in agents_of(folder):
            os.kill(agent, signal.SIGKILL if fate == "killed" else signal.SIGSTOP)
            if fate == "stopped":
                cleanup.callback(os.kill, agent, signal.SIGKILL)
        (tmp_path / "go").touch()
        assert job.wait(60) == 0
    calls, doubts = calls_and_doubts(folder)
    assert size_of(folder) < 2 << 20
    assert 0 < calls["MPI_Send"] < SENDS
    assert calls["MPI_Finalize"] == 1
    assert "no agent had summed them up" in doubts


def test_a_spared_stretch_outlasts_the_dropping_of_its_events(tmp_path):
    folder = tmp_path / "out"
    words = ["send", SENDS, "make", "1", "await", "a", "barrier", 7, "make", "2", "await", "b", "send", 2 * SENDS]
    with started(script(*words), settings(folder, COMMTRACE_KEEP="1M"), cwd=tmp_path) as job:
        wait_until((tmp_path / "1").exists)
        begin = int(time.time())
        (tmp_path / "a").touch()
        wait_until((tmp_path / "2").exists)
        spared = folder / "spared" / f"{begin}-{int(time.time()) + 1}"
        spared.mkdir(parents=True)
        wait_until(
            lambda: [path for path in spared.glob("journal/*/*.ctj") if len(path.suffixes) == 1 and path.stat().st_size]
        )
        (tmp_path / "b").touch()
        assert job.wait(60) == 0

    def timed_barriers(trace):
        rows = ask("report", trace, "--from", "1us")["functions"]
        return sum(row["calls"] for row in rows if row["name"] == "MPI_Barrier")

    assert (timed_barriers(folder), timed_barriers(spared)) == (0, 7)
    assert calls_and_doubts(spared)[0]["MPI_Send"] == SENDS
    assert "damaged" not in calls_and_doubts(spared)[1]
