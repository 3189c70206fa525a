"""Runs a traced MPI job in the background, and asks `commtrace hang` about it."""

from __future__ import annotations

import contextlib
import json
import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support import commtrace, mpi_command, mpi_environment, preload_path, started
from tests.support.files import scratch_folder
from tests.support.process import Argv, Env

Answer = dict[str, Any]
TIMEOUT_SECONDS = 120


def ask(folder: Path, *flags: Any) -> Answer:
    return json.loads(commtrace("hang", folder, "--json", *flags).stdout)


@dataclass
class Job:
    folder: Path
    launcher: subprocess.Popen
    flags: tuple[Any, ...]

    def ask(self) -> Answer:
        return ask(self.folder, *self.flags)

    def text(self) -> str:
        return commtrace("hang", self.folder, *self.flags).stdout

    def answers(self) -> Iterator[Answer]:
        """One answer after another, from when the first journal is there. Running out of time fails the test."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            result = commtrace("hang", self.folder, "--json", *self.flags, check=False)
            assert result.returncode in (0, 1), result.stderr
            if result.returncode == 0:
                yield json.loads(result.stdout)
            time.sleep(0.05)
        log = self.folder.with_name("log").read_text(errors="replace")
        raise AssertionError(f"the awaited answer never came:\n{self.text()}\nthe job wrote:\n{log}")

    def wait_for(self, condition: Callable[[Answer], bool], never: tuple[str, ...] = ()) -> Answer:
        for answer in self.answers():
            assert answer["verdict"] not in never, answer["message"]
            if condition(answer):
                break
        return answer

    def kill(self) -> Answer:
        """Kills the whole job at once, as a scheduler does."""
        ranks = [rank["pid"] for rank in self.ask()["ranks"] if rank["state"] in ("alive", "frozen")]
        for pid in [self.launcher.pid, *ranks]:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        return self.wait_for(lambda answer: not answer["live"])

    def end(self) -> Answer:
        self.launcher.wait(TIMEOUT_SECONDS)
        return self.wait_for(lambda answer: not answer["live"])


@contextlib.contextmanager
def running(flavour: str, ranks: int, argv: Argv, env: Env | None = None, patience: str | None = None) -> Iterator[Job]:
    scratch = scratch_folder()
    folder = scratch / "trace"
    settings = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": folder, "COMMTRACE_CONVERT": "off"}
    env = {**mpi_environment(flavour), **settings, **(env or {})}
    with (
        (scratch / "log").open("w") as log,
        started(mpi_command(flavour, ranks, argv), env, cwd=scratch, stdout=log, stderr=log) as launcher,
    ):
        yield Job(folder, launcher, ("--patience", patience) if patience else ())
