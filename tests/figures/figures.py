#!/usr/bin/env python3
"""The figures of every recorded run, as lines of text that a diff can compare.

After a change that is meant to alter them, `bazel run //tests/figures:update` rewrites expected/.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

FOLDERS = ("cuda/recorded", "nccl/recorded", "hang/data", "formats/v1")
# Call sites depend on the libraries that this machine has, and sentences are tested elsewhere.
LEFT_OUT = {"sites", "site", "path", "paths", "stack", "message", "advice", "detail", "command", "folder"}


def recordings(root):
    return sorted(path.parent for folder in FOLDERS for path in root.glob(f"tests/{folder}/*/journal"))


def name_of(recording):
    return f"{recording.parents[1].name}_{recording.name}.txt"


def line(table, row):
    cells = (
        f"{key}={value:.9g}" if isinstance(value, float) else f"{key}={value}"
        for key, value in row.items()
        if key not in LEFT_OUT and value not in (None, 0, [])
    )
    return f"{table}: {' '.join(cells)}"


def figures(program, recording, *options):
    with tempfile.TemporaryDirectory() as scratch:
        copy = shutil.copytree(recording, Path(scratch, "run"))
        report, hang = (
            json.loads(subprocess.check_output([program, command, copy, "--json", *options], timeout=60))
            for command in ("report", "hang")
        )
    lines = [f"hang: {hang['verdict']} {hang['culprits']}", line("summary", report.pop("summary"))]
    for table, rows in report.items():
        if table not in LEFT_OUT and isinstance(rows, list):
            lines += sorted(line(table, row) for row in rows)
    return "".join(f"{text}\n" for text in lines)


def update(program):
    root = Path(os.environ["BUILD_WORKSPACE_DIRECTORY"])
    for recording in recordings(root):
        (root / "tests/figures/expected" / name_of(recording)).write_text(figures(program, recording))


if __name__ == "__main__":
    update(sys.argv[1])
