"""Every way to start a job leaves one archive per job."""

import shlex
import shutil
import stat
import sys

import pytest

from tests.run.jobs import ROUNDS, assert_whole, job, messages, spools_of
from tests.support import (
    MPIS,
    commtrace,
    commtrace_path,
    mpi_command,
    mpi_environment,
    mpirun,
    preload_path,
    run,
    trace,
)
from tests.support.archive import load


def words(argv):
    return shlex.join(str(word) for word in argv)


@pytest.mark.parametrize("flavour", MPIS)
def test_the_preload_before_the_launcher_makes_a_folder_and_says_where(flavour, tmp_path):
    result = mpirun(flavour, 2, [job(flavour)], {"LD_PRELOAD": preload_path()}, cwd=tmp_path)
    (folder,) = tmp_path.iterdir()
    assert folder.name.startswith(f"commtrace-job_{flavour}-")
    assert result.stdout == "done\n"
    assert result.stderr.count("traces.otf2") >= 1
    assert folder.name in result.stderr
    assert_whole(folder)
    assert not spools_of(folder)


@pytest.mark.parametrize("flavour", MPIS)
def test_the_last_rank_converts_when_only_the_ranks_are_preloaded(flavour, tmp_path):
    for _ in range(2):
        mpirun(flavour, 3, [job(flavour)], rank_env={"LD_PRELOAD": preload_path()}, cwd=tmp_path)
    folders = list(tmp_path.iterdir())
    assert len(folders) == 2
    for folder in folders:
        assert_whole(folder, ranks=3)


@pytest.mark.parametrize("flavour", MPIS)
def test_commtrace_run(flavour, tmp_path):
    command = mpi_command(flavour, 2, [job(flavour)])
    result = commtrace("run", "-o", "a b/it's", "--", *command, env=mpi_environment(flavour), cwd=tmp_path)
    assert result.stdout == "done\n"
    assert_whole(tmp_path / "a b/it's")


def test_commtrace_run_inside_each_rank(tmp_path):
    mpirun("openmpi", 2, [commtrace_path(), "run", "-o", tmp_path / "out", job()])
    assert_whole(tmp_path / "out")


@pytest.mark.parametrize("flavour", MPIS)
def test_a_bare_program(flavour):
    assert_whole(trace([job(flavour)], mpi_environment(flavour)).folder, ranks=1)


@pytest.mark.parametrize("driver", ["sh", "bash", "python", "run"])
def test_the_jobs_of_one_script_never_mix(driver, tmp_path):
    script = f"{words(mpi_command('openmpi', 2, [job()]))}; {words(mpi_command('mpich', 3, [job('mpich')]))}; {job()}"
    argv = {
        "python": [sys.executable, "-c", "import os, sys; os.system(sys.argv[1])", script],
        "run": [commtrace_path(), "run", "sh", "-c", script],
    }.get(driver, [driver, "-c", script])
    folder = trace(argv, {**mpi_environment("openmpi"), **mpi_environment("mpich")}).folder
    assert_whole(folder, ranks=2)
    assert_whole(folder / "run-2", ranks=3)
    assert_whole(folder / "run-3", ranks=1)


def test_jobs_that_run_at_once_never_mix():
    script = " & ".join(words(mpi_command("openmpi", 2, [job()])) for _ in range(3)) + "; wait"
    folder = trace(["sh", "-c", script], mpi_environment("openmpi")).folder
    for name in (".", "run-2", "run-3"):
        assert_whole(folder / name)


@pytest.mark.parametrize("flavour", MPIS)
def test_different_programs_in_one_job_share_a_folder(flavour, tmp_path):
    other = shutil.copy(job(flavour), tmp_path / "other")
    mpirun(flavour, 1, [job(flavour), ":", "-n", 2, other], {"LD_PRELOAD": preload_path()}, cwd=tmp_path)
    (folder,) = tmp_path.glob("commtrace-*")
    assert_whole(folder, ranks=3)


def test_ranks_without_the_preload_are_named_as_absent(tmp_path):
    argv = ["env", f"LD_PRELOAD={preload_path()}", job(), ":", "-n", 1, job()]
    assert mpirun("openmpi", 2, argv, {"COMMTRACE_DIR": tmp_path / "out"}).stdout == "done\n"
    assert list(load(tmp_path / "out").absent_ranks) == [2]


# Each launcher's variables, set by hand around MPICH's. The ranks then have nothing else in common.
LAUNCHERS = {
    "srun": "SLURM_JOB_ID=7 SLURM_STEP_ID={run} SLURM_PROCID=$PMI_RANK SLURM_STEP_NUM_TASKS=2",
    "torchrun": "TORCHELASTIC_RUN_ID=none MASTER_ADDR=localhost MASTER_PORT=29500 RANK=$PMI_RANK WORLD_SIZE=2",
}


@pytest.mark.parametrize("launcher", LAUNCHERS)
def test_other_launchers_tell_their_jobs_apart(launcher, tmp_path):
    for number in range(2):
        variables = LAUNCHERS[launcher].format(run=number)
        script = f"unset MPI_LOCALRANKID; {variables} LD_PRELOAD={preload_path()} exec {job('mpich')}"
        mpirun("mpich", 2, ["sh", "-c", script], {"COMMTRACE_DIR": tmp_path})
    assert_whole(tmp_path)
    assert_whole(tmp_path / "run-2")


@pytest.mark.parametrize(
    "argv",
    [
        ["bash", "-c", "echo $((6 * 7)) | cat"],
        ["sh", "-c", "env -i echo 42"],
        ["make", "-s", "--eval", "all: ; @echo 42"],
        [sys.executable, "-c", "import os; os.fork() and print(42)"],
    ],
    ids=lambda argv: argv[0].rpartition("/")[2],
)
def test_a_process_without_wrapped_calls_shows_no_sign_of_us(argv, tmp_path):
    if not shutil.which(argv[0]):
        pytest.skip(f"{argv[0]} is not installed")
    result = run(argv, {"LD_PRELOAD": preload_path()}, cwd=tmp_path)
    assert (result.stdout, result.stderr, list(tmp_path.iterdir())) == ("42\n", "", [])


def test_no_thread_is_started_before_a_wrapped_call():
    assert run(["ls", "/proc/self/task"], {"LD_PRELOAD": preload_path()}).stdout.count("\n") == 1


@pytest.mark.parametrize("flavour", MPIS)
def test_children_leave_the_parents_trace_whole(flavour):
    result = trace([job(flavour), "fork"], mpi=flavour)
    archive = load(result)
    assert len(list(result.folder.glob("journal/*/*.ctj"))) == 2
    assert archive.counts()["MPI_Send"] == 2 * 20000
    assert len(archive.messages) == 2 * (ROUNDS + 1)


@pytest.mark.parametrize("ending", ["destructor", "pthread_exit"])
def test_unusual_orderly_ends(ending):
    assert_whole(trace([job("mpich"), ending], mpi="mpich").folder)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({"COMMTRACE_INCLUDE": "mpi_barrier, MPI_Fin*"}, {"MPI_Barrier", "MPI_Finalize"}),
        ({"COMMTRACE_EXCLUDE": "MPI_Send*,MPI_Init*"}, {"MPI_Barrier", "MPI_Finalize"}),
        ({"COMMTRACE_LIBRARIES": "NCCL"}, set()),
    ],
)
def test_filters_by_name_and_library(settings, names):
    archive = load(trace([job()], settings, mpi="openmpi"))
    assert set(archive.counts()) == names
    assert archive.problems


def test_filter_by_rank():
    archive = load(trace([job()], {"COMMTRACE_RANKS": "0,2-3"}, mpi="openmpi", ranks=4))
    assert list(archive.absent_ranks) == [1]
    assert archive.counts()["MPI_Sendrecv"] == 3 * ROUNDS


def test_each_bad_setting_gets_one_message_and_the_job_is_traced():
    result = trace([job()], {"COMMTRACE_KEEP": "lots", "COMMTRACE_QUITE": "1"}, mpi="openmpi", ranks=3)
    assert sum('COMMTRACE_KEEP is "lots"' in line for line in messages(result)) == 1
    assert sum("COMMTRACE_QUITE is no setting; did you mean COMMTRACE_QUIET?" in line for line in messages(result)) == 1
    assert_whole(result.folder, ranks=3)


def test_without_conversion_the_printed_command_converts():
    result = trace([job()], {"COMMTRACE_CONVERT": "no"}, mpi="openmpi")
    assert not result.archive.exists()
    (message,) = messages(result)
    run(["sh", "-c", message.partition("run: ")[2]])
    assert_whole(result.folder)


@pytest.mark.parametrize("shared", [False, True])
def test_output_is_private_unless_shared(shared):
    folder = trace([job(), "kill"], {"COMMTRACE_SHARED": shared}, mpi="openmpi", check=False, umask=0o022).folder
    modes = {stat.S_IMODE(path.stat().st_mode) & 0o077 for path in [folder, *folder.rglob("*")]}
    assert modes == ({0o044, 0o055} if shared else {0})
