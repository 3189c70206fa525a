"""Runs commtrace as a user does, from a prefix laid out like an installed one."""

from __future__ import annotations

import functools
import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.support.files import ROOT, built, scratch_folder
from tests.support.mpi import mpirun
from tests.support.process import Argv, Env, Result, run

_LIBRARY = "interpose/libcommtrace.so"
_PROGRAM = "tools/commtrace/commtrace"
_INSTALLED_AS = {_LIBRARY: "lib/libcommtrace.so", _PROGRAM: "bin/commtrace"}


@functools.cache
def _prefix() -> Path:
    """The library and the program find each other from their real paths, so these are copies and not links."""
    prefix = scratch_folder()
    for name, place in _INSTALLED_AS.items():
        if (ROOT / name).exists():
            (prefix / place).parent.mkdir()
            shutil.copy(ROOT / name, prefix / place)
    return prefix


def _installed(name: str) -> Path:
    built(name)
    return _prefix() / _INSTALLED_AS[name]


def preload_path() -> Path:
    return _installed(_LIBRARY)


def commtrace_path() -> Path:
    return _installed(_PROGRAM)


def bench_path() -> Path:
    return built("bench/commtrace-bench")


def commtrace(*arguments: Any, env: Env | None = None, **options: Any) -> Result:
    """Runs the commtrace program with the options of run()."""
    return run([commtrace_path(), *arguments], env, **options)


@dataclass(frozen=True)
class Trace:
    """What a traced command printed, and the folder that it was told to write to."""

    folder: Path
    returncode: int
    stdout: str
    stderr: str

    @property
    def archive(self) -> Path:
        return self.folder / "traces.otf2"


def trace(
    argv: Argv,
    env: Env | None = None,
    *,
    mpi: str | None = None,
    ranks: int = 2,
    folder: Path | None = None,
    **options: Any,
) -> Trace:
    """Runs `LD_PRELOAD=libcommtrace.so [mpiexec -n RANKS] ARGV` with the options of run(), in a scratch folder."""
    scratch = scratch_folder()
    folder = folder or scratch / "trace"
    env = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": folder, **(env or {})}
    options = {"cwd": scratch, **options}
    result = mpirun(mpi, ranks, argv, env, **options) if mpi else run(argv, env, **options)
    return Trace(folder, result.returncode, result.stdout, result.stderr)
