"""Finds a run's agents, and what they have written."""

import contextlib
import os
import struct
from pathlib import Path
from typing import NamedTuple

_HEADER = struct.Struct("<IHHIIIIII")
_DEATH_BLOCK = 9


class Death(NamedTuple):
    ticks: int
    signal: int
    exit_status: int
    is_exact: bool


def agents_of(folder):
    """The ids of those that are alive, and were started with COMMTRACE_DIR=folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            is_agent = (process / "cmdline").read_bytes().endswith(b"/commtrace\0agent\0")
            if is_agent and f"COMMTRACE_DIR={folder}\0".encode() in (process / "environ").read_bytes():
                found.append(int(process.name))
    return found


def journal_of(folder, pid):
    (path,) = [path for path in Path(folder).glob(f"journal/*/{pid}-*.ctj") if len(path.suffixes) == 1]
    return path


def death_in(journal):
    """Reads the third block of a journal. None unless it has been filled in."""
    with journal.open("rb") as file:
        for _ in range(3):
            _, _, kind, _, _, _, length, _, _ = _HEADER.unpack(file.read(_HEADER.size))
            payload = file.read(length)
    assert kind == _DEATH_BLOCK
    ticks, status, is_exact, _ = struct.unpack("<QIHH", payload)
    exit_status = os.WEXITSTATUS(status) if os.WIFEXITED(status) else 0
    return Death(ticks, os.WTERMSIG(status), exit_status, bool(is_exact)) if ticks else None
