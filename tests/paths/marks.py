"""The programs of these tests mark lines with "at: NAME". This finds those lines, and reads paths out of a trace."""

from __future__ import annotations

import json
import os
import re
import sys
from pathlib import Path
from typing import Any

from tests.support import commtrace

HERE = Path(__file__).parent

# Further interpreters with mpi4py, separated by colons.
PYTHONS = [sys.executable, *filter(None, os.environ.get("CT_PYTHONS", "").split(":"))]


def at(file: str, mark: str) -> str:
    lines = (HERE / file).read_text().splitlines()
    (number,) = [number for number, line in enumerate(lines, 1) if re.search(rf"at: {mark}\b", line)]
    return f"{file}:{number}"


def lines_in(file: str, path: list[dict[str, Any]]) -> list[str]:
    """The frames of a path that lie in one file, innermost first."""
    return [f"{file}:{frame['line']}" for frame in path if Path(frame["file"]).name == file]


def table(folder: Path, name: str, env: dict[str, str] | None = None) -> list[dict[str, Any]]:
    return json.loads(commtrace("report", folder, "--json", "--table", name, env=env).stdout)[name]


def sites(folder: Path, function: str, env: dict[str, str] | None = None) -> list[dict[str, Any]]:
    return [row for row in table(folder, "sites", env) if row["function"] == function]
