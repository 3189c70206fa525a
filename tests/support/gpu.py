"""Tells whether this machine has a GPU."""

import shutil

import pytest

from tests.support.process import run


def has_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) and "GPU " in run(["nvidia-smi", "-L"], check=False).stdout


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")
