"""As calls.c, from Python: calls.py send|sampling STEPS THREADS DEPTH PIPES. Sampling takes STEPS milliseconds."""

from __future__ import annotations

import json
import sys
import time
from collections.abc import Callable
from pathlib import Path

from mpi4py import MPI

TURNS = Path(sys.argv[5], "0").open("rb")  # noqa: SIM115


def await_turn() -> bool:
    print("waiting", flush=True)
    return TURNS.read(1) != b""


def send(steps: int) -> dict[str, float]:
    send_on, message = MPI.COMM_WORLD.Send, [bytearray(8), MPI.BYTE]
    await_turn()
    send_on(message, MPI.PROC_NULL)
    has_turn, calls = await_turn(), 0
    beside, own = time.thread_time_ns() - time.process_time_ns(), 0
    while has_turn:
        own -= time.thread_time_ns()
        for _ in range(steps):
            send_on(message, MPI.PROC_NULL)
        own += time.thread_time_ns()
        calls += steps
        has_turn = await_turn()
    beside += time.process_time_ns() - time.thread_time_ns()
    return {"ns": (own + beside) / calls, "beside_ns": beside / calls, "tail_ns": 0, "calls": calls, "counted": 1}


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
    await_turn()
    work(milliseconds // 2)
    await_turn()
    before = sampler_ns()
    work(milliseconds)
    share = (sampler_ns() - before) / milliseconds / 1e6
    await_turn()
    return {"share": share, "calls": 1}


def descend(depth: int, pattern: Callable[[int], dict[str, float]], steps: int) -> dict[str, float]:
    return descend(depth - 1, pattern, steps) if depth > 0 else pattern(steps)


print(json.dumps(descend(int(sys.argv[4]), {"send": send, "sampling": sampling}[sys.argv[1]], int(sys.argv[2]))))
