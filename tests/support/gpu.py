"""Tells whether this machine has a GPU, and starts PyTorch jobs."""

import shutil
import socket
import sys
from typing import Any

import pytest

from tests.support.process import run


def has_gpu() -> bool:
    return bool(shutil.which("nvidia-smi")) and "GPU " in run(["nvidia-smi", "-L"], check=False).stdout


needs_gpu = pytest.mark.skipif(not has_gpu(), reason="there is no GPU")


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def torchrun(ranks: int, *argv: Any) -> list[Any]:
    """The command for a job on this host. Without PyTorch it skips the test."""
    pytest.importorskip("torch")
    flags = [f"--nproc-per-node={ranks}", "--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    return [sys.executable, "-m", "torch.distributed.run", *flags, *argv]
