"""Jobs that end badly, and output that cannot be written."""

import os
import random
import re
import signal
import struct
import time
from pathlib import Path

import pytest

from tests.run.jobs import ROUNDS, assert_whole, job, messages, spools_of, wait_until
from tests.support import MPIS, commtrace, mpi_command, mpi_environment, mpirun, preload_path, run, started, trace
from tests.support.archive import load

# bazel test //tests/run:crash_test --test_env=CT_KILLED_RUNS=200 --test_timeout=3600
KILLED_RUNS = int(os.environ.get("CT_KILLED_RUNS", "6"))


@pytest.mark.parametrize("ending", ["kill", "term", "segfault", "abort", "_exit", "mpi_abort", "no_finalize"])
@pytest.mark.parametrize("flavour", MPIS)
def test_a_bad_end_keeps_its_status_and_leaves_an_archive(flavour, ending):
    result = trace([job(flavour), ending], mpi=flavour, check=False)
    if flavour == "openmpi":  # MPICH's status depends on which rank it reaps first
        assert result.returncode == mpirun(flavour, 2, [job(flavour), ending], check=False).returncode
    assert result.returncode != 0
    archive = load(result)
    assert len(archive.messages) == 2 * ROUNDS
    assert archive.counts(rank=1)["MPI_Barrier"] == 1
    assert archive.counts(rank=1)["MPI_Abort"] == (ending == "mpi_abort")
    assert not spools_of(result.folder)


@pytest.mark.parametrize("flavour", MPIS)
def test_an_abort_is_in_the_journal_even_if_nobody_saves_the_spool(flavour):
    settings = {"COMMTRACE_AGENT": "off", "COMMTRACE_CONVERT": "off"}
    folder = trace([job(flavour), "mpi_abort"], settings, mpi=flavour, check=False).folder
    commtrace("hang", folder)  # saves any spool that the launcher has left
    for tail in folder.glob("journal/*/*.tail.ctj"):
        tail.unlink()
    commtrace("convert", folder)
    assert load(folder).counts(rank=1)["MPI_Abort"] == 1


def read_counts(folder):
    """Each rank's process id, and how many of its calls have returned."""
    contents = [path.read_bytes() for path in sorted(folder.glob("count-*"))]
    return [struct.unpack("QQ", content) for content in contents if len(content) == 16]


def counting_job(flavour, folder):
    settings = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": folder / "out", **mpi_environment(flavour)}
    return started(mpi_command(flavour, 2, [job(flavour), "count", folder]), settings)


def all_have_counted(folder, least):
    counts = read_counts(folder)
    return len(counts) == 2 and all(count >= least for _, count in counts)


def has_ended(pid):
    """The last thread to end releases the spool."""
    try:
        status = Path(f"/proc/{pid}/status").read_text()
        return "State:\tZ" in status and "Threads:\t1\n" in status
    except OSError:
        return True


@pytest.mark.parametrize("seed", range(KILLED_RUNS))
def test_a_job_killed_at_any_moment_keeps_every_completed_call(seed, tmp_path):
    chance = random.Random(seed)
    with counting_job(chance.choice(MPIS), tmp_path) as launcher:
        # MPICH's ranks spin, so on a busy machine they get through few calls.
        enough, deadline = int(10 ** chance.uniform(0, 4.3)), time.monotonic() + 2
        wait_until(lambda: all_have_counted(tmp_path, enough if time.monotonic() < deadline else 1))
        pids = [pid for pid, _ in read_counts(tmp_path)]
        for pid in chance.choice([pids[:1], pids[1:], [launcher.pid, *pids]]):
            os.kill(pid, signal.SIGKILL)
        launcher.wait(60)
    wait_until(lambda: all(has_ended(pid) for pid in pids))
    if launcher.returncode == -signal.SIGKILL:
        commtrace("convert", tmp_path / "out")

    archive = load(tmp_path / "out")
    for rank, (_, counted) in enumerate(read_counts(tmp_path)):
        calls = archive.calls("MPI_Sendrecv", rank)
        complete = sum("cut_short" not in call.attributes for call in calls)
        assert counted <= complete <= len(calls) <= counted + 1
    assert not spools_of(tmp_path)


def test_without_its_spool_a_journal_has_all_but_the_last_second(tmp_path):
    with counting_job("openmpi", tmp_path) as launcher:
        wait_until(lambda: all_have_counted(tmp_path, 100))
        (stopped, _), (other, _) = read_counts(tmp_path)
        os.kill(stopped, signal.SIGSTOP)
        # Rank 1 now waits. Two more passes of its drain add a clock sample each.
        (journal,) = tmp_path.glob(f"out/journal/*/{other}-*.ctj")
        for _ in range(4):
            size = journal.stat().st_size
            wait_until(lambda size=size: journal.stat().st_size > size)
        for spool in spools_of(tmp_path):
            spool.unlink()
        launcher.kill()
    wait_until(lambda: has_ended(other))
    commtrace("convert", tmp_path / "out")
    assert len(load(tmp_path / "out").calls("MPI_Sendrecv", 1)) == read_counts(tmp_path)[1][1] + 1


def test_a_later_job_salvages_the_spool_that_nobody_converted():
    crashed = trace([job("mpich"), "kill"], mpi_environment("mpich"), check=False)
    assert not crashed.archive.exists()
    trace([job()], {"COMMTRACE_CONVERT": "off"}, mpi="openmpi")
    assert not spools_of(crashed.folder)
    commtrace("convert", crashed.folder)
    assert load(crashed).counts()["MPI_Sendrecv"] == ROUNDS


@pytest.mark.parametrize("name", ["notes.txt", "traces.otf2", "journal", "traces/0.evt"])
def test_nothing_in_an_existing_folder_is_touched(name, tmp_path):
    (tmp_path / name).parent.mkdir(exist_ok=True)
    (tmp_path / name).write_text("mine")
    trace([job()], mpi="openmpi", folder=tmp_path)
    assert (tmp_path / name).read_text() == "mine"
    assert_whole(tmp_path if name == "notes.txt" else tmp_path / "run-2")


def count_sends(folder):
    """Python's reader would take a minute over an archive of this length."""
    listing = run(["otf2-print", "-Werror", folder / "traces.otf2"]).stdout
    return len(re.findall(r'^ENTER .*"MPI_Send"', listing, re.MULTILINE))


def with_mount(options, folder, argv):
    """A command that sees a file system of its own at a folder."""
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if run([*unshare, "true"], check=False).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    return [*unshare, "sh", "-c", f'mount -t tmpfs -o {options} none {folder} && exec "$@"', "sh", *argv]


@pytest.mark.parametrize(("options", "cause"), [("ro", "Read-only file system"), ("size=256k", "No space left")])
def test_output_that_cannot_be_written_costs_one_message(options, cause, tmp_path):
    argv = with_mount(options, tmp_path, mpi_command("openmpi", 2, [job(), "long"]))
    result = trace(
        argv, {"COMMTRACE_CONVERT": "off", "COMMTRACE_QUIET": "on", **mpi_environment("openmpi")}, folder=tmp_path
    )
    (message,) = messages(result)
    assert result.stdout == "done\n"
    assert cause in message


def test_a_file_in_place_of_the_folder(tmp_path):
    (tmp_path / "file").write_text("mine")
    result = trace([job()], mpi="openmpi", folder=tmp_path / "file")
    (message,) = messages(result)
    assert "Not a directory" in message
    assert (result.stdout, (tmp_path / "file").read_text()) == ("done\n", "mine")


def test_full_shared_memory_weakens_the_promise_and_says_so():
    environment = {**mpi_environment("openmpi"), "OMPI_MCA_btl": "self"}
    result = trace(with_mount("size=64k", "/dev/shm", [job(), "long"]), environment)
    assert count_sends(result.folder) == 200000
    assert "a crash may cost the last second" in commtrace("convert", result.folder).stderr


def test_trouble_of_a_later_rank_alone_is_told_at_the_end():
    # A limit on file sizes that leaves room for the journal, and not for the spool.
    script = '[ "$OMPI_COMM_WORLD_RANK" = 0 ] || ulimit -f 1024; exec "$0"'
    environment = {"OMPI_MCA_btl": "self,tcp", "OMPI_MCA_btl_tcp_if_include": "lo", "PMIX_MCA_gds": "hash"}
    result = trace(["sh", "-c", script, job()], environment, mpi="openmpi")
    assert sum("a crash may cost the last second" in message for message in messages(result)) == 1
    assert "a crash may cost the last second" in assert_whole(result.folder, problems=1).problems[0]


def test_a_bad_folder_is_told_when_the_first_rank_is_left_out(tmp_path):
    (tmp_path / "file").touch()
    (message,) = messages(trace([job()], {"COMMTRACE_RANKS": "1-2"}, mpi="openmpi", ranks=3, folder=tmp_path / "file"))
    assert "Not a directory" in message


@pytest.mark.parametrize("damage", ["cut", "flip"])
def test_a_damaged_journal_converts_and_the_damage_is_reported(damage):
    result = trace([job(), "long"], {"COMMTRACE_CONVERT": "off"}, mpi="openmpi")
    journal = min(result.folder.glob("journal/*/*.ctj"))
    content = bytearray(journal.read_bytes())
    content[len(content) * 3 // 4] ^= 0x10
    journal.write_bytes(content[: len(content) * 3 // 4] if damage == "cut" else content)
    assert "damaged" in commtrace("convert", result.folder).stderr
    assert 340000 < count_sends(result.folder) < 400000
