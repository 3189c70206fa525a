"""Unpacks the tarball, and traces a job with an installed tree."""

import functools
import json

from tests.support import built, mpi_program, mpirun, run
from tests.support.archive import load
from tests.support.files import scratch_folder

TARBALL = built("tools/package/commtrace.tar.gz")


def unpack():
    folder = scratch_folder()
    run(["tar", "-xzf", TARBALL, "-C", folder])
    (tree,) = folder.iterdir()
    return tree


shared_tree = functools.cache(unpack)


def contents(tree):
    files = [path for path in tree.rglob("*") if path.is_file()]
    return {str(path.relative_to(tree)): (bool(path.stat().st_mode & 0o100), path.read_bytes()) for path in files}


def assert_traces(tree, env=None):
    """With nothing of the tree on PATH, so the library has to find its own converter."""
    folder = scratch_folder()
    env = env or {"LD_PRELOAD": tree / "lib/libcommtrace.so"}
    result = mpirun("openmpi", 2, [mpi_program("tests/run/job", "openmpi")], env, cwd=folder)
    (archive,) = folder.glob("commtrace-*/traces.otf2")
    assert result.stdout == "done\n"
    assert len(load(archive.parent).messages) == 20
    report = json.loads(run([tree / "bin/commtrace", "report", archive, "--json"]).stdout)
    assert sorted((row["from"], row["to"], row["bytes"]) for row in report["matrix"]) == [(0, 1, 40), (1, 0, 40)]
