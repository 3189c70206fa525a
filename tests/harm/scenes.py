"""What the tests of harm to the program share."""

import json
import time
from pathlib import Path

import pytest

from tests.support import built, commtrace, mpi_program, preload_path, run

UNSHARE = ["unshare", "--user", "--map-root-user"]


def script(*words):
    return [mpi_program("tests/harm/script", "openmpi"), *words]


def host(scene):
    return [built("tests/harm/host"), scene]


def troubled(folder, **variables):
    """The settings of a traced run on the file system of file_system.c."""
    return {
        "LD_PRELOAD": f"{preload_path()} {built('tests/harm/libfile_system.so')}",
        "COMMTRACE_DIR": folder / "out",
        "COMMTRACE_CONVERT": "off",
        "COMMTRACE_QUIET": "on",
        **variables,
    }


def needs_user_namespaces():
    if run([*UNSHARE, "true"], check=False).returncode != 0:
        pytest.skip("user namespaces are not allowed here")


def wait_until(condition):
    deadline = time.monotonic() + 90
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def messages(stderr):
    return [line for line in stderr.splitlines() if line.startswith("commtrace:")]


def calls_and_doubts(folder):
    """How often each function was called, and the text of all doubts."""
    report = json.loads(commtrace("report", folder, "--json", "--table", "functions,doubts").stdout)
    return {row["name"]: row["calls"] for row in report["functions"]}, json.dumps(report["doubts"])


def spools_of(folder):
    names = {path.name.split(".")[0] for path in Path(folder).rglob("*.ctj")}
    return [path for name in names for path in Path("/dev/shm").glob(f"commtrace-spool-{name}")]
