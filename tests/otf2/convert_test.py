"""`commtrace convert` as a command: what it says, what it replaces, and how it fails."""

import contextlib
import re
import resource
import shutil
import time

import pytest

from tests.otf2 import journals as j
from tests.support import DEFAULT_MPI, built, commtrace, commtrace_path, mpirun, run, started
from tests.support.archive import load

FINISHED = ["journal", "traces", "traces.def", "traces.otf2"]


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def generate(folder, ranks, steps):
    """Returns the number of events."""
    return int(run([built("bench/offline/workload"), "journals", folder, ranks, steps]).stdout)


def limit(kind, value):
    return lambda: resource.setrlimit(kind, (value, value))


def test_the_closing_message(tmp_path):
    folder = j.ring().write(tmp_path / "my run")
    result = commtrace("convert", folder)
    assert result.stdout == ""
    assert f"wrote {folder}/traces.otf2 (2 ranks, 24 events)" in result.stderr
    assert f"commtrace report '{folder}'" in result.stderr
    assert commtrace("convert", "--quiet", folder).stderr == ""
    assert commtrace("convert", folder / "traces.otf2", env={"COMMTRACE_QUIET": "yes"}).stderr == ""
    assert names(folder) == FINISHED


def test_quiet_keeps_the_problems():
    job = j.ring(3)
    del job.ranks[1]
    folder = job.write()
    printed = commtrace("convert", "-q", folder).stderr
    assert printed
    assert printed == "".join(f"commtrace: {problem}\n" for problem in load(folder).problems)


def test_after_a_run_its_own_complaints_are_not_repeated():
    job = j.ring()
    job.ranks[1].define(11, 0, text="the sky fell")
    folder = job.write()
    assert "Rank 1: the sky fell" in commtrace("convert", folder).stderr
    closing = commtrace("convert", "--after-run", folder).stderr
    assert "the sky fell" not in closing
    assert "with the problems above" in closing
    assert load(folder).problems == ["Rank 1: the sky fell"]


@pytest.mark.parametrize("flags", [["-j", "0"], ["--jobs", "many"], ["--nccl-as", "x"], ["--output", ""], ["--nope"]])
def test_a_bad_flag_is_named(flags):
    result = commtrace("convert", j.ring().write(), *flags, check=False)
    assert result.returncode == 2
    assert flags[0].replace("-j", "--jobs", flags[0] == "-j") in result.stderr


@pytest.mark.parametrize("name", ["traces.otf2", "traces.def", "traces", "traces/0.evt"])
def test_files_of_the_user_stay(name):
    folder = j.ring().write()
    (folder / name).parent.mkdir(exist_ok=True)
    (folder / name).write_text("mine")
    before = names(folder)
    result = commtrace("convert", folder, check=False)
    assert (result.returncode, (folder / name).read_text(), names(folder)) == (1, "mine", before)
    assert "will not replace" in result.stderr


def test_a_file_of_the_user_inside_our_archive_stays():
    folder = j.ring().convert()
    (folder / "traces/notes.txt").write_text("mine")
    assert "traces/notes.txt" in commtrace("convert", folder, check=False).stderr
    assert len(load(folder).messages) == 2


def test_the_archive_of_another_tool_stays(tmp_path):
    run([built("bench/offline/workload"), "defaults", tmp_path, 1, 1])
    before = (tmp_path / "traces.otf2").read_bytes()
    assert commtrace("convert", j.ring().write(), "-o", tmp_path, check=False).returncode == 1
    assert (tmp_path / "traces.otf2").read_bytes() == before


def test_an_interrupted_conversion_is_mended_by_the_next(tmp_path):
    generate(tmp_path, 2, 100_000)
    with started([commtrace_path(), "convert", tmp_path]) as converter:
        while converter.poll() is None and not list(tmp_path.glob(".commtrace-draft-*/traces")):
            time.sleep(0.001)
    shutil.rmtree(tmp_path / "journal")
    commtrace("convert", j.ring().write(tmp_path))
    (tmp_path / "traces.otf2").unlink()
    commtrace("convert", tmp_path)
    assert names(tmp_path) == FINISHED
    assert len(load(tmp_path).messages) == 2


def test_converters_at_once(tmp_path):
    generate(tmp_path, 4, 50)
    with contextlib.ExitStack() as stack:
        converters = [stack.enter_context(started([commtrace_path(), "convert", "-q", tmp_path])) for _ in range(6)]
        assert [converter.wait(120) for converter in converters] == [0] * 6
    assert names(tmp_path) == FINISHED
    assert len(load(tmp_path).messages) == 400


@pytest.mark.parametrize("room", [100, 1_000_000, 5_000_000])
def test_a_failed_write_keeps_the_old_archive(tmp_path, room):
    commtrace("convert", j.ring().write(tmp_path / "old"))
    generate(tmp_path / "new", 2, 40_000)
    full = limit(resource.RLIMIT_FSIZE, room)
    result = commtrace("convert", "new", "-o", "old", check=False, cwd=tmp_path, preexec_fn=full)
    assert result.returncode == 1
    assert "cannot write the archive" in result.stderr
    assert names(tmp_path / "old") == FINISHED
    assert len(load(tmp_path / "old").messages) == 2


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o644])
def test_the_archive_is_as_private_as_the_journals(mode):
    folder = j.ring().write()
    for path in [folder, *folder.rglob("*")]:
        path.chmod(0o755)
    next(folder.rglob("*.ctj")).chmod(mode)
    commtrace("convert", folder, umask=0o022)
    assert {path.stat().st_mode & 0o777 for path in [*folder.glob("traces.*"), *folder.glob("traces/*")]} == {mode}


def test_several_folders_are_one_job(tmp_path):
    first, second = j.ring(), j.ring()
    del first.ranks[1], second.ranks[0]
    commtrace("convert", first.write(), second.write(), "--output", tmp_path / "both")
    assert len(load(tmp_path / "both").messages) == 2


def test_damage_deep_in_a_journal_leaves_a_valid_archive(tmp_path):
    generate(tmp_path, 2, 2500)
    journal = max(tmp_path.rglob("*.ctj"))
    damaged = bytearray(journal.read_bytes())
    damaged[len(damaged) // 2] ^= 1
    journal.write_bytes(damaged)
    commtrace("convert", tmp_path)
    archive = load(tmp_path)
    assert archive.problems
    assert archive.counts(rank=0)["MPI_Send"] == 2500


def test_more_ranks_than_open_files(tmp_path):
    events = generate(tmp_path, 300, 10)
    result = commtrace("convert", "-j", 4, tmp_path, preexec_fn=limit(resource.RLIMIT_NOFILE, 32))
    assert f"(300 ranks, {events} events)" in result.stderr


def test_more_names_than_a_small_definition_holds():
    job = j.Job(2)
    for step in range(85_000):
        job.ranks[step % 2].note(step, 5, 0, text=f"step {step}")
    folder = job.convert()
    mpirun(DEFAULT_MPI, 2, [built("tools/commtrace/commtrace-convert-mpi"), folder])
    printed = run(["otf2-print", "-Werror", "--time", 84_990, 85_000, folder / "traces.otf2"]).stdout
    assert re.search(r'ENTER +1 +84999 +Region: "step 84999"', printed)


def as_text(archive):
    regions = [(r.location.id, r.begin, r.end, r.name, r.kind, r.attributes) for r in archive.regions]
    records = [(r.location.id, r.time, r.kind, r.fields, r.attributes) for r in archive.records()]
    return sorted(map(repr, [*regions, *records, *archive.locations, *archive.comms, *archive.problems]))


@pytest.mark.parametrize(("job", "tasks"), [(j.ring(5), 3), (j.gpu_job(4), 2), (j.ring(2), 3)])
def test_an_mpi_job_writes_the_same_events(job, tasks):
    if tasks == 3:
        del job.ranks[0]
    serial, parallel = job.convert(), job.write()
    result = mpirun(DEFAULT_MPI, tasks, [built("tools/commtrace/commtrace-convert-mpi"), parallel])
    assert result.stderr.count("traces.otf2") == 1
    assert names(parallel) == FINISHED
    assert as_text(load(parallel)) == as_text(load(serial))
