"""Lays the stand-in libraries out like a CUDA toolkit, and traces programs on it."""

import functools
import shutil

from tests.support import built, trace
from tests.support.files import scratch_folder


@functools.cache
def toolkit():
    """CUPTI is where only a search beside cuBLAS finds it."""
    root = scratch_folder()
    for folder, names in [("lib64", ["libcuda.so.1", "libcublas.so.13"]), ("extras/CUPTI/lib64", ["libcupti.so.13"])]:
        (root / folder).mkdir(parents=True)
        for name in names:
            shutil.copy(built(f"tests/cuda/{name}"), root / folder)
    return root


def settings(**changes):
    return {"LD_LIBRARY_PATH": toolkit() / "lib64", "VIRTUAL_ENV": None, "CONDA_PREFIX": None, **changes}


def command(steps):
    return [built("tests/cuda/program"), *steps.split()]


def traced(steps, **changes):
    return trace(command(steps), settings(**changes))
