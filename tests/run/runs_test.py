"""A folder means its newest run, one job has one folder, and two attempts never mix."""

import contextlib
import json
import os
import shutil
import signal
import subprocess
import sys

import pytest

from tests.run.jobs import job, messages, wait_until
from tests.support import built, commtrace, commtrace_path, mpi_environment, preload_path, run, started, trace
from tests.support.archive import load

OWN_HOST = ["unshare", "--user", "--map-root-user", "--uts"]


@pytest.fixture(scope="module")
def three_runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "trace"
    for ranks in (1, 2, 3):
        trace([job()], mpi="openmpi", ranks=ranks, folder=folder)
    return folder


def ranks_in(name):
    return json.loads(commtrace("report", name, "--json").stdout)["summary"]["ranks"]


def test_each_run_has_a_name_and_the_folder_means_the_newest(three_runs):
    names = ["", "/", "/run-1", "/run-1/", "/traces.otf2", "/run-2", "/run-2/traces.otf2", "/run-3"]
    assert [ranks_in(f"{three_runs}{name}") for name in names] == [3, 3, 1, 1, 1, 2, 2, 3]
    assert "run-4" in commtrace("report", three_runs / "run-4", check=False).stderr


@pytest.mark.parametrize("command", ["report", "hang"])
def test_the_first_line_says_which_run_and_how_to_name_the_others(three_runs, command):
    first, rest = commtrace(command, three_runs).stdout.split("\n", 1)
    assert f"newest run, {three_runs}/run-3" in first
    assert f"{three_runs}/run-1 to run-2" in first
    assert rest == commtrace(command, three_runs / "run-3").stdout


def test_other_outputs_keep_their_form_and_say_it_on_standard_error(three_runs, tmp_path):
    table = commtrace("report", three_runs, "--csv")
    assert table.stdout == commtrace("report", three_runs / "run-3", "--csv").stdout
    hang = commtrace("hang", three_runs, "--json")
    assert json.loads(hang.stdout)["verdict"] == "finished"
    converted = commtrace("convert", three_runs)
    assert f"wrote {three_runs}/run-3/traces.otf2" in converted.stderr
    for result in (table, hang, converted, commtrace("export", three_runs, "--perfetto", tmp_path / "x")):
        assert "newest run" in messages(result)[0]
    assert f"commtrace report {three_runs}/run-1\n" in commtrace("convert", three_runs / "run-1").stderr


def test_a_new_run_is_the_newest_although_earlier_ones_were_deleted(three_runs, tmp_path):
    shutil.copytree(three_runs / "run-3", tmp_path / "run-3")
    trace([job()], mpi="openmpi", ranks=1, folder=tmp_path)
    assert (tmp_path / "run-4/traces.otf2").exists()
    assert ranks_in(tmp_path) == 1


def test_two_jobs_are_refused(three_runs, tmp_path):
    for rank in (0, 1):
        trace([job()], {"COMMTRACE_RANKS": rank}, mpi="openmpi", folder=tmp_path / str(rank))
    for folders in ([tmp_path / "0", tmp_path / "1"], [three_runs / "run-1", three_runs / "run-2"]):
        result = commtrace("report", *folders, check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert "two different jobs" in result.stderr
    shutil.copytree(tmp_path / "1/journal", tmp_path / "0/journal", dirs_exist_ok=True)
    assert "the journals of two jobs" in commtrace("hang", tmp_path / "0", check=False).stderr


class Workers:
    """Starts processes one by one, with the variables that a launcher would give them."""

    def __init__(self, folder, stack):
        self.folder, self.stack, self.pids = folder, stack, []

    def start(self, variables, host=None, before=()):
        argv = [*before, "env", f"LD_PRELOAD={preload_path()}", job("mpich"), "linger"]
        if host:
            argv = [*OWN_HOST, "sh", "-c", f'hostname {host} && exec "$@"', "sh", *argv]
            if run([*OWN_HOST, "true"], check=False).returncode != 0:
                pytest.skip("user namespaces are not allowed here")
        env = {**mpi_environment("mpich"), "UCX_TLS": "self", "COMMTRACE_DIR": self.folder, **variables}
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        process = self.stack.enter_context(started(argv, env, text=True, **pipes))
        self.pids.append(int(process.stdout.readline()))
        wait_until(lambda: list(self.folder.rglob(f"{self.pids[-1]}-*.ctj")))
        return process

    def runs(self):
        """The number of each worker's run, in the order in which they were started."""
        folders = [next(self.folder.rglob(f"{pid}-*.ctj")).parents[2] for pid in self.pids]
        return [1 if folder == self.folder else int(folder.name.removeprefix("run-")) for folder in folders]


@pytest.fixture
def workers(tmp_path):
    with contextlib.ExitStack() as stack:
        yield Workers(tmp_path, stack)


def finish(process):
    return process.communicate(timeout=120)[1]


def kill(process):
    process.kill()
    process.wait()


def torchrun(rank, restarts=0, master="node0", per_host=1):
    return {
        "TORCHELASTIC_RUN_ID": "none",
        "TORCHELASTIC_RESTART_COUNT": restarts,
        "MASTER_ADDR": master,
        "MASTER_PORT": 29500,
        "RANK": rank,
        "WORLD_SIZE": 4,
        "LOCAL_RANK": rank % per_host,
        "LOCAL_WORLD_SIZE": per_host,
    }


def srun(rank, restarts=0, size=2):
    variables = {"SLURM_JOB_ID": 7, "SLURM_STEP_ID": 0, "SLURM_PROCID": rank, "SLURM_STEP_NUM_TASKS": size}
    return {**variables, "SLURM_RESTART_COUNT": restarts or None}


def test_hosts_that_count_restarts_differently_share_each_attempt(workers):
    for process in [workers.start(torchrun(0)), workers.start(torchrun(1))]:
        kill(process)
    workers.start(torchrun(0, restarts=0))
    workers.start(torchrun(1, restarts=1))
    assert workers.runs() == [1, 1, 2, 2]


@pytest.mark.parametrize("hosts", [(None, None), ("north", "south")], ids=["one-host", "two-hosts"])
def test_a_rank_that_was_not_in_the_failed_attempt_keeps_out_of_it(workers, hosts):
    kill(workers.start(torchrun(0), hosts[0]))
    workers.start(torchrun(1, restarts=1), hosts[1])
    workers.start(torchrun(0), hosts[0])
    assert workers.runs() == [1, 2, 2]


def test_a_host_that_starts_late_joins_the_living(workers):
    workers.start(torchrun(0), "north")
    workers.start(torchrun(1), "south")
    assert workers.runs() == [1, 1]


def test_the_workers_of_one_agent_know_its_restart(workers):
    finish(workers.start(torchrun(0, per_host=2)))
    workers.start(torchrun(1, restarts=1, per_host=2))
    workers.start(torchrun(0, restarts=1, per_host=2))
    assert workers.runs() == [1, 2, 2]


def test_hosts_may_spell_the_master_differently_but_two_masters_are_two_jobs(workers):
    workers.start(torchrun(0, master="localhost"))
    workers.start(torchrun(1, master="node1.cluster"))
    workers.start(torchrun(3, master="192.0.2.1"))
    workers.start(torchrun(2, master="node12"))
    workers.start(torchrun(2, master="node1-ib"))
    assert workers.runs() == [1, 1, 1, 2, 1]


@pytest.mark.parametrize("size", [2, 2000])
def test_a_requeue_is_a_new_attempt(workers, size):
    kill(workers.start(srun(0, size=size)))
    workers.start(srun(1, restarts=1, size=size))
    workers.start(srun(0, restarts=1, size=size))
    assert workers.runs() == [1, 2, 2]


def test_a_high_rank_of_a_job_of_unknown_size_makes_no_file_but_its_journal(workers):
    finish(workers.start({"PALS_APID": "a", "PALS_RANKID": 5000}))
    before = set(workers.folder.rglob("*"))
    finish(workers.start({"PALS_APID": "a", "PALS_RANKID": 5001}))
    assert [path.suffix for path in set(workers.folder.rglob("*")) - before] == [".ctj"]


def test_only_the_last_host_converts_even_if_a_worker_has_crashed(workers):
    hosts = [workers.start(torchrun(rank), before=[commtrace_path(), "run", "--"]) for rank in range(3)]
    os.kill(workers.pids[1], signal.SIGKILL)
    said = [finish(hosts[index]) for index in (1, 0, 2)]
    assert ["wrote" in text for text in said] == [False, False, True]
    assert "commtrace convert" in said[1]
    assert "(3 ranks" in said[2]


def test_workers_spawned_by_a_task_get_their_own_ranks(tmp_path):
    trace([built("tests/nccl/scenarios"), 4, "graph", 1], srun(1), folder=tmp_path)
    archive = load(tmp_path)
    assert (sorted(archive.ranks), list(archive.absent_ranks)) == ([0, 1, 2, 3], [])


def test_a_rank_begins_a_new_run_only_after_a_program_that_has_communicated(workers):
    prepare = "import ctypes, sys; ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL); ctypes.CDLL(None).ncclGroupStart()"
    trace([sys.executable, "-c", prepare, built("tests/nccl/standin/libnccl.so.2")], srun(0), folder=workers.folder)
    assert len(list(workers.folder.rglob("*.ctj"))) == 1
    for _ in range(2):
        for process in [workers.start(srun(1)), workers.start(srun(0))]:
            finish(process)
    assert workers.runs() == [1, 1, 2, 2]
