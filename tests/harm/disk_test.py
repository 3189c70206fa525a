"""A file system that is blocked, slow, remote or nearly full. A blocked one stays so until the test has seen the
program go on, so no test measures a time."""

import json
import re
import subprocess

import pytest

from tests.harm.scenes import (
    UNSHARE,
    calls_and_doubts,
    host,
    messages,
    needs_user_namespaces,
    script,
    spools_of,
    troubled,
    wait_until,
)
from tests.support import commtrace, mpi_command, mpi_environment, mpirun, run, started
from tests.support.archive import load

# A send takes over 12 bytes of journal.
PAST_THE_SPOOL = 400_000
PAST_THE_RESERVE = 6_500_000


def gated(folder, call="pwritev", **variables):
    return troubled(folder, CT_GATE=folder / "gate", CT_GATE_CALL=call, **variables)


def test_a_disk_that_blocks_for_a_while_costs_one_message_and_no_record(tmp_path):
    words = ["make", "gate", "barrier", 1, "send", PAST_THE_SPOOL, "barrier", 1, "remove", "gate"]
    result = mpirun("openmpi", 2, script(*words), gated(tmp_path), cwd=tmp_path)
    (message,) = messages(result.stderr)
    assert "is blocked; the program goes on" in message
    calls, doubts = calls_and_doubts(tmp_path / "out")
    assert calls["MPI_Send"] == 2 * PAST_THE_SPOOL
    assert "was blocked" in doubts
    assert "dropped" not in doubts


def test_past_the_reserve_records_are_dropped_and_counted(tmp_path):
    words = ["make", "gate", "send", PAST_THE_RESERVE, "remove", "gate", "barrier", 1]
    mpirun("openmpi", 1, script(*words), gated(tmp_path), cwd=tmp_path)
    calls, doubts = calls_and_doubts(tmp_path / "out")
    dropped = int(re.search(r"(\d+) records were dropped", doubts)[1])
    assert calls["MPI_Send"] + dropped == PAST_THE_RESERVE
    assert calls["MPI_Finalize"] == 1
    assert 64 << 20 < sum(path.stat().st_size for path in tmp_path.rglob("*.ctj")) < 70 << 20


def test_a_slow_disk_loses_nothing_and_its_stalls_are_in_the_trace(tmp_path):
    settings = troubled(tmp_path, CT_DELAY_MS=100)
    run(host("plain"), {**settings, "COMMTRACE_CONVERT": "on"})
    archive = load(tmp_path / "out")
    assert sum(region.library == "NVTX" for region in archive.regions) == 2000
    assert sum(region.duration for region in archive.regions if region.kind == "tracer") >= 100e6


@pytest.mark.parametrize("call", ["mkdir", "pwritev"])
def test_a_disk_that_is_blocked_at_the_first_call(call, tmp_path):
    (tmp_path / "gate").touch()
    settings = {**gated(tmp_path, call), "COMMTRACE_CONVERT": "on"}
    result = mpirun("openmpi", 1, script("send", 10, "remove", "gate"), settings, cwd=tmp_path)
    assert "is blocked; the program goes on" in messages(result.stderr)[0]
    archive = load(tmp_path / "out")
    assert archive.counts()["MPI_Send"] == 10
    (stall,) = [region for region in archive.regions if region.kind == "tracer"]
    assert stall.duration >= 0.9e9
    assert stall.end <= archive.calls("MPI_Init")[0].begin


@pytest.mark.parametrize("from_the_start", [False, True])
def test_a_disk_that_is_blocked_at_exit_leaves_the_rest_in_the_spool(from_the_start, tmp_path):
    if from_the_start:
        (tmp_path / "gate").touch()
    result = mpirun("openmpi", 1, script("make", "gate", "send", 10), gated(tmp_path), cwd=tmp_path)
    assert result.stdout == "done\n"
    assert "still blocked at exit" in result.stderr
    calls, doubts = calls_and_doubts(tmp_path / "out")
    assert (calls["MPI_Send"], calls["MPI_Finalize"]) == (10, 1)
    assert "was blocked" in doubts
    assert not spools_of(tmp_path)


def test_a_disk_that_never_answers_is_said_to_have_cost_the_trace(tmp_path):
    (tmp_path / "gate").touch()
    assert "the trace is lost" in run(host("plain"), gated(tmp_path, "mkdir")).stderr


def test_a_rank_behind_a_blocked_disk_is_neither_late_nor_dead(tmp_path):
    words = ["make", "gate", "send", PAST_THE_SPOOL, "barrier", 1, "make", "through", "await", "end"]
    settings = {**gated(tmp_path, CT_GATE_RANK=1), **mpi_environment("openmpi")}
    with started(mpi_command("openmpi", 2, script(*words)), settings, cwd=tmp_path, stdout=subprocess.DEVNULL) as job:
        wait_until((tmp_path / "through").exists)
        # Without a sign of life, a rank is called frozen after three seconds. The other rank adds two a second.
        size = lambda: max(path.stat().st_size for path in tmp_path.rglob("*.ctj"))  # noqa: E731
        for _ in range(8):
            wait_until(lambda before=size(): size() > before)  # noqa: B008
        answer = json.loads(commtrace("hang", tmp_path / "out", "--json", check=False).stdout)
        (tmp_path / "gate").unlink()
        (tmp_path / "end").touch()
        assert job.wait(60) == 0
    assert (answer["verdict"], answer["culprits"]) == ("running", [])
    assert [rank["state"] for rank in answer["ranks"]] == ["alive", "alive"]


def test_on_nfs_data_is_sent_to_the_server_while_the_program_runs(tmp_path):
    pushes = tmp_path / "pushes"
    settings = {**troubled(tmp_path, CT_NFS=pushes), **mpi_environment("openmpi")}
    with started(mpi_command("openmpi", 1, script("await", "end")), settings, cwd=tmp_path):
        wait_until(lambda: pushes.exists() and pushes.stat().st_size >= 3)


@pytest.mark.parametrize(("before", "after"), [(0, 10), (16, 3)])
def test_the_ranks_together_leave_room_for_the_programs_results(before, after, tmp_path):
    """Each of two ranks writes `before` MiB, then more records than the disk holds, and then `after` MiB."""
    needs_user_namespaces()
    job = mpi_command(
        "openmpi", 2, script("write", before, "barrier", 1, "send", 3_000_000, "barrier", 1, "write", after)
    )
    mounted = f'mount -t tmpfs -o size=64M none {tmp_path} && cd {tmp_path} && "$@" && cp -r out {tmp_path}.out'
    settings = {**troubled(tmp_path), **mpi_environment("openmpi")}
    result = run([*UNSHARE, "--mount", "sh", "-c", mounted, "sh", *job], settings)
    (message,) = messages(result.stderr)
    assert "left to the program" in message
    assert "what the program may need" in calls_and_doubts(f"{tmp_path}.out")[1]
