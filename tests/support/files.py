"""Finds built files and makes scratch folders.

Bazel's runfiles and an unpacked bundle have the same shape: every file, built or not, sits at its path in the project.
"""

import atexit
import functools
import os
import re
import shutil
import tempfile
from pathlib import Path

# Not resolved: in Bazel's runfiles this file is a link back into the sources, where nothing built can be found.
ROOT = Path(__file__).absolute().parents[2]


def built(name: str) -> Path:
    """The file with a path ("tests/mpi/ring") or label ("//tests/mpi:ring") in the project."""
    path = ROOT / name.removeprefix("//").replace(":", "/")
    if not path.exists():
        raise FileNotFoundError(f"{path} does not exist: add {name} to the test's data")
    return path


@functools.cache
def _scratch_root() -> str:
    if kept := os.environ.get("CT_KEEP_SCRATCH_IN"):
        return tempfile.mkdtemp(prefix="ct-", dir=kept)
    root = tempfile.mkdtemp(prefix="ct-", dir=os.environ.get("TEST_TMPDIR"))
    atexit.register(shutil.rmtree, root, ignore_errors=True)
    return root


def scratch_folder() -> Path:
    """A new, empty folder that lasts until the tests end, or for good under $CT_KEEP_SCRATCH_IN."""
    test = re.sub(r"\W+", "_", os.environ.get("PYTEST_CURRENT_TEST", "").rpartition("::")[2].partition(" ")[0])
    prefix = f"{test[:80]}-" if "CT_KEEP_SCRATCH_IN" in os.environ else None
    return Path(tempfile.mkdtemp(prefix=prefix, dir=_scratch_root()))
