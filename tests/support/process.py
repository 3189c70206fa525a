"""Runs programs so that none outlives its test."""

from __future__ import annotations

import contextlib
import os
import shlex
import signal
import subprocess
import tempfile
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any

Argv = Sequence[Any]
Env = Mapping[str, Any]
Result = subprocess.CompletedProcess

# Launchers put ranks in sessions of their own, and orphans lose their parent, but all inherit this variable.
_FAMILY_VARIABLE = "CT_PROCESS_FAMILY"


def environment(changes: Env | None = None) -> dict[str, str]:
    """This process's environment without the user's own commtrace settings. A change to None removes a variable."""
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("COMMTRACE_")}
    return {name: str(value) for name, value in {**inherited, **(changes or {})}.items() if value is not None}


def _kill_family(process: subprocess.Popen, family: str) -> None:
    if process.poll() is None:
        os.killpg(process.pid, signal.SIGKILL)
    for path in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if f"{_FAMILY_VARIABLE}={family}".encode() in (path / "environ").read_bytes():
                os.kill(int(path.name), signal.SIGKILL)


@contextlib.contextmanager
def started(argv: Argv, env: Env | None = None, **options: Any) -> Iterator[subprocess.Popen]:
    """Starts a program with Popen's options. The end of the block kills it and everything that it started."""
    family = uuid.uuid4().hex
    with subprocess.Popen(
        [str(word) for word in argv],
        env=environment({**(env or {}), _FAMILY_VARIABLE: family}),
        start_new_session=True,
        **{"stdin": subprocess.DEVNULL, **options},
    ) as process:
        try:
            yield process
        finally:
            _kill_family(process, family)


def _text(file: IO[bytes]) -> str:
    file.seek(0)
    return file.read().decode(errors="surrogateescape")


def run(argv: Argv, env: Env | None = None, *, check: bool = True, timeout: float = 120, **options: Any) -> Result:
    """Runs a program and returns its output as text. Running out of time fails the test, as does, with `check`, a
    status other than 0."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        status = None
        with started(argv, env, stdout=stdout, stderr=stderr, **options) as process:  # noqa: SIM117
            with contextlib.suppress(subprocess.TimeoutExpired):
                status = process.wait(timeout)
        result = Result(process.args, status, _text(stdout), _text(stderr))
    if status is None or (check and status != 0):
        outcome = f"did not end within {timeout} s" if status is None else f"ended with status {status}"
        raise AssertionError(f"{shlex.join(result.args)} {outcome}\nstdout:\n{result.stdout}\nstderr:\n{result.stderr}")
    return result
