"""As calls.c, from Python: calls.py send|sampling STEPS THREADS DEPTH. Sampling runs for STEPS milliseconds."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from mpi4py import MPI


def send(steps: int) -> dict[str, float]:
    send_on, message = MPI.COMM_WORLD.Send, [bytearray(8), MPI.BYTE]
    begin = time.process_time_ns()
    for _ in range(steps):
        send_on(message, MPI.PROC_NULL)
    return {"ns": (time.process_time_ns() - begin) / steps, "tail_ns": 0, "calls": steps}


def sampler_ns() -> int:
    tasks = [task for task in Path("/proc/self/task").iterdir() if (task / "comm").read_text() == "commtrace-stack\n"]
    return sum(int((task / "schedstat").read_text().split()[0]) for task in tasks)


def work(milliseconds: int) -> None:
    end = time.monotonic() + milliseconds / 1000
    while time.monotonic() < end:
        sum(number * number for number in range(20_000))
        time.sleep(0.02)
        MPI.COMM_WORLD.Barrier()


def sampling(milliseconds: int) -> dict[str, float]:
    """The sampler's CPU time as a share of the wall time, once it has found its pace."""
    work(milliseconds // 2)
    before = sampler_ns()
    work(milliseconds)
    return {"share": (sampler_ns() - before) / milliseconds / 1e6, "calls": 1}


def descend(depth: int, pattern: Callable[[int], dict[str, float]], steps: int) -> dict[str, float]:
    return descend(depth - 1, pattern, steps) if depth > 0 else pattern(steps)


print(json.dumps(descend(int(sys.argv[4]), {"send": send, "sampling": sampling}[sys.argv[1]], int(sys.argv[2]))))
