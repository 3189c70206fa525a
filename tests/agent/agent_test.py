"""The agent keeps out of the job's way, sees its deaths, and is never needed."""

import contextlib
import os
import signal
import subprocess
import time
from pathlib import Path

import pytest

from tests.agent.agents import agents_of, death_in, journal_of
from tests.harm.scenes import UNSHARE, calls_and_doubts, needs_user_namespaces, script, spools_of, wait_until
from tests.support import built, commtrace, mpi_command, mpi_environment, preload_path, started

PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}


def settings(folder, **more):
    quiet = {"COMMTRACE_CONVERT": "off", "COMMTRACE_QUIET": "on"}
    return {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": folder, **quiet, **more}


@contextlib.contextmanager
def parent(folder, manner="threads", *, before=(), rank=0, size=1, **options):
    """Processes with the same folder and size are ranks of one job."""
    place = {"RANK": rank, "WORLD_SIZE": size, "TORCHELASTIC_RUN_ID": "test"} if size > 1 else {}
    variables = [f"{name}={value}" for name, value in settings(folder, **place).items()]
    with started([*before, "env", *variables, built("tests/agent/parent"), manner], **PIPES, **options) as process:
        assert process.stdout.readline() == "begun\n"
        yield process


def ask(process, line):
    print(line, file=process.stdin, flush=True)
    return process.stdout.readline().strip()


def agent_of(folder, wards=1):
    """Waits until the run's one agent watches that many processes."""

    def watched():
        with contextlib.suppress(OSError):
            links = [os.readlink(path) for pid in agents_of(folder) for path in Path(f"/proc/{pid}/fd").iterdir()]
            return sum("pidfd" in link for link in links)

    wait_until(lambda: watched() == wards)
    (agent,) = agents_of(folder)
    return agent


def awaited_death(folder, pid):
    wait_until(lambda: death_in(journal_of(folder, pid)))
    return death_in(journal_of(folder, pid))


@pytest.mark.parametrize("manner", ["", "threads", "subreaper", "first"])
def test_the_program_has_no_child_even_when_the_agent_ends(manner, tmp_path):
    if manner == "first":
        needs_user_namespaces()
    before = [*UNSHARE, "--pid", "--fork", "--mount-proc"] if manner == "first" else []
    expected = f"signals=0 children=0 subreaper={int(manner == 'subreaper')}"
    with parent(tmp_path, manner, before=before) as process:
        agent = agent_of(tmp_path)
        assert ask(process, "children") == expected
        os.kill(agent, signal.SIGKILL)
        wait_until(lambda: not agents_of(tmp_path))
        assert ask(process, "children") == expected


def test_a_new_namespace_for_children_is_left_to_the_program(tmp_path):
    needs_user_namespaces()
    with parent(tmp_path, "unshare") as process:
        assert ask(process, "fork") == "works"


@pytest.mark.parametrize("manner", ["", "threads"])
def test_it_holds_nothing_of_the_job_and_ends_with_it(manner, tmp_path):
    with (tmp_path / "launcher's").open("w") as file, parent(tmp_path, manner, pass_fds=[file.fileno()]) as process:
        agent = agent_of(tmp_path)
        held = sorted(os.readlink(path) for path in Path(f"/proc/{agent}/fd").iterdir())
        assert not [link for link in held if link.startswith(("pipe:", "socket:")) or "launcher's" in link]
        assert os.readlink(f"/proc/{agent}/cwd") == "/"
        assert "libcommtrace" not in Path(f"/proc/{agent}/maps").read_text()
        assert os.getsid(agent) == agent
        process.stdin.close()
        assert process.wait(60) == 0
        wait_until(lambda: not agents_of(tmp_path))
    assert not [link for link in held if "commtrace-" in link and Path(link).exists()]
    assert death_in(journal_of(tmp_path, process.pid)) is None
    assert len(list(tmp_path.glob("journal/*/*.ctj"))) == 1


def test_it_keeps_off_the_cores_of_the_ranks(tmp_path):
    cores = os.sched_getaffinity(0)
    if len(cores) < 2:
        pytest.skip("there is only one core")
    with parent(tmp_path, before=["taskset", "--cpu-list", min(cores)]):
        agent = agent_of(tmp_path)
        wait_until(lambda: min(cores) not in os.sched_getaffinity(agent))


def test_one_agent_notes_the_order_and_the_signals_of_deaths(tmp_path):
    killers = {2: signal.SIGSEGV, 0: signal.SIGTERM, 1: signal.SIGKILL}
    with contextlib.ExitStack() as stack:
        ranks = [stack.enter_context(parent(tmp_path, rank=rank, size=3, cwd=tmp_path)) for rank in range(3)]
        agent = agent_of(tmp_path, wards=3)
        for launchers_signal in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            os.kill(agent, launchers_signal)
        deaths = []
        for rank, killer in killers.items():
            os.killpg(ranks[rank].pid, killer)
            deaths.append(awaited_death(tmp_path, ranks[rank].pid))
            assert journal_of(tmp_path, ranks[rank].pid).with_suffix(".tail.ctj").exists()
        wait_until(lambda: not agents_of(tmp_path))
    assert [death.signal for death in deaths] == list(killers.values())
    assert deaths[0].ticks < deaths[1].ticks < deaths[2].ticks
    assert not spools_of(tmp_path)
    assert "missing" not in calls_and_doubts(tmp_path)[1]


@pytest.mark.parametrize("how", ["exit", "_exit"])
def test_an_exit_status_is_noted(how, tmp_path):
    with parent(tmp_path) as process:
        agent_of(tmp_path)
        ask(process, f"{how} 3")
        death = awaited_death(tmp_path, process.pid)
    assert (death.signal, death.exit_status) == (0, 3)


def test_running_another_program_ends_the_journal_and_is_no_death(tmp_path):
    with parent(tmp_path) as process:
        agent_of(tmp_path)
        print("exec", file=process.stdin, flush=True)
        wait_until(lambda: not agents_of(tmp_path))
        assert process.poll() is None
    assert death_in(journal_of(tmp_path, process.pid)) is None
    assert not spools_of(tmp_path)


def test_a_death_that_a_stopped_agent_sees_late_is_not_called_exact(tmp_path):
    with parent(tmp_path) as process:
        agent = agent_of(tmp_path)
        os.kill(agent, signal.SIGSTOP)
        process.kill()
        time.sleep(0.3)
        os.kill(agent, signal.SIGCONT)
        assert not awaited_death(tmp_path, process.pid).is_exact


@pytest.mark.parametrize("fate", [signal.SIGKILL, signal.SIGSTOP, None], ids=["killed", "stopped", "forbidden"])
def test_a_healthy_job_does_not_miss_it(fate, tmp_path):
    folder = tmp_path / "out"
    variables = {**settings(folder, COMMTRACE_AGENT="on" if fate else "off"), **mpi_environment("openmpi")}
    command = mpi_command("openmpi", 2, script("barrier", 1, "make", "begun", "await", "go", "barrier", 99))
    with started(command, variables, cwd=tmp_path, stderr=subprocess.PIPE, **PIPES) as job:
        wait_until((tmp_path / "begun").exists)
        if fate:
            os.kill(agent_of(folder, wards=2), fate)
        else:
            assert not agents_of(folder)
        (tmp_path / "go").touch()
        assert job.communicate(timeout=60) == ("done\ndone\n", "")
        assert job.returncode == 0
    calls, doubts = calls_and_doubts(folder)
    assert (calls["MPI_Barrier"], doubts) == (200, "[]")


def test_the_command_is_not_for_users():
    assert "agent" not in commtrace("--help").stdout
    assert "starts its agent itself" in commtrace("agent", check=False).stderr
