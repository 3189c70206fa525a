"""A real Slurm with two nodes, for tests. It needs root, and leaves nothing behind.

    from tests.slurm.cluster import slurm  # noqa: F401

    def test_each_node_has_its_name(slurm):
        assert sorted(slurm.run(["srun", "-N2", "hostname"]).stdout.split()) == ["n1", "n2"]

The target needs //tests/slurm:cluster in its data, and the tag no-sandbox.
"""

from __future__ import annotations

import contextlib
import os
import shutil
import subprocess
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import pytest

from tests.support import built, mpi_environment, run, started
from tests.support.process import Argv, Env, Result

_UNSHARE = ["unshare", "--net", "--uts", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc"]
_PROGRAMS = ("slurmctld", "slurmd", "srun", "munged", "ip", "nsenter", "pgrep")
_PATIENCE = 120

# Open MPI's ranks find each other through PMIx, and share no memory across nodes.
_SETTINGS = {
    **mpi_environment("openmpi"),
    "OMPI_MCA_btl": "self,tcp",
    "OMPI_MCA_btl_tcp_if_include": "lo",
    "SLURM_CONF": "/run/cluster/slurm.conf",
    "SLURM_MPI_TYPE": "pmix",
}


def wait_until(condition: Callable[[], Any]) -> None:
    deadline = time.monotonic() + _PATIENCE
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.1)


class Cluster:
    """Runs commands on the login host. The nodes see the same files as the test, apart from /run and /dev/shm."""

    def __init__(self, first_process: int):
        self._first_process = first_process

    def _inside(self, argv: Argv, env: Env | None, cwd: Path | None) -> tuple[Argv, Env]:
        """The variables are set behind nsenter, so that it is not preloaded itself."""
        enter = ["nsenter", f"--target={self._first_process}", "--net", "--uts", "--mount", "--pid"]
        variables = [f"{name}={value}" for name, value in (env or {}).items()]
        outer = {name: None for name in os.environ if name.startswith(("SLURM_", "SBATCH_", "SRUN_"))}
        return [*enter, "env", f"--chdir={cwd or Path.cwd()}", *variables, *argv], {**outer, **_SETTINGS}

    def run(self, argv: Argv, env: Env | None = None, *, cwd: Path | None = None, **options: Any) -> Result:
        return run(*self._inside(argv, env, cwd), **options)

    def started(self, argv: Argv, env: Env | None = None, *, cwd: Path | None = None, **options: Any) -> Any:
        return started(*self._inside(argv, env, cwd), **options)

    def submit(self, script: str, *flags: str, cwd: Path) -> str:
        """Submits a batch script for both nodes, and returns the job's id. Its output goes to slurm-ID.out."""
        (cwd / "job.sh").write_text(f"#!/bin/sh\n{script}\n")
        return self.run(["sbatch", "--parsable", "--nodes=2", *flags, "job.sh"], cwd=cwd).stdout.strip()

    def states(self, job: str | None = None) -> list[str]:
        """Of the jobs that have not ended."""
        return self.run(["squeue", "--noheader", "--format=%T", *([f"--jobs={job}"] if job else [])]).stdout.split()

    def wait_for_end(self, job: str | None = None) -> None:
        try:
            wait_until(lambda: not self.states(job))
        except AssertionError as error:
            scene = "squeue --format='%i %T %r %M'; squeue --steps; sinfo -R; ps -eo pid,ppid,stat,etimes,wchan:20,args"
            raise AssertionError(self.run(["sh", "-c", scene], check=False).stdout) from error


def _require_rights() -> None:
    search = os.pathsep.join([os.environ["PATH"], "/usr/sbin", "/sbin"])
    if missing := [name for name in _PROGRAMS if not shutil.which(name, path=search)]:
        pytest.skip(f"{missing[0]} is not installed")
    # Slurm sets the groups of every task, which the root of a user namespace may not do.
    probe = [*_UNSHARE, "setpriv", "--clear-groups", "true"]
    if os.geteuid() != 0 or run(probe, check=False).returncode != 0:
        pytest.skip("Slurm needs root, with the right to make namespaces")


@contextlib.contextmanager
def _cluster(logs: Path) -> Iterator[Cluster]:
    _require_rights()
    argv = [*_UNSHARE, built("tests/slurm/cluster.sh"), logs]
    with started(argv, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        assert process.stdout.readline() == "started\n", f"Slurm did not start; its logs are in {logs}"
        cluster = Cluster(int(run(["pgrep", "--parent", process.pid]).stdout))
        idle = ["sinfo", "--noheader", "--states=idle", "--responding", "--format=%D"]
        wait_until(lambda: cluster.run(idle, check=False).stdout.strip() == "2")
        yield cluster


@pytest.fixture(scope="session")
def slurm(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Cluster]:
    with _cluster(tmp_path_factory.mktemp("slurm")) as cluster:
        yield cluster
