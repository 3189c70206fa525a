"""`job.py SHAPE WORK FAULT PLAN`: job.c in Python, with the faults that only Python has."""

from __future__ import annotations

import gc
import os
import queue
import sys
import tempfile
import threading
import time
from array import array
from pathlib import Path

from mpi4py import MPI

WORLD = MPI.COMM_WORLD
RANK, SIZE = WORLD.rank, WORLD.size
SHAPE, WORK, FAULT, PLAN = sys.argv[1:]
ROW, COLUMN = WORLD.Split(RANK // 2, RANK), WORLD.Split(RANK % 2, RANK)
SENT, RECEIVED = (memoryview(array("d", [0] * 2048)) for _ in range(2))
WORKED: list[float] = []  # the pieces of work of the current step


class DataLoader:
    """A worker thread makes each batch once it is asked for."""

    def __init__(self) -> None:
        self.orders: queue.Queue[float] = queue.Queue()
        self.batches: queue.Queue[None] = queue.Queue()
        threading.Thread(target=self.work, daemon=True).start()

    def work(self) -> None:
        while True:
            self.batches.put(time.sleep(self.orders.get()))

    def next_batch(self, seconds: float) -> None:
        self.orders.put(seconds)
        self.batches.get()


def write_file(end: float) -> None:
    with tempfile.TemporaryFile(dir="/var/tmp") as file:
        while time.monotonic() < end:
            os.pwrite(file.fileno(), SENT, 0)
            os.fsync(file.fileno())


def spend(manner: str, seconds: float) -> None:
    begin, cpu_end = time.monotonic(), time.thread_time() + seconds
    if manner == "compute":
        while time.thread_time() < cpu_end:
            sum(range(500))
    elif manner == "collect":
        while time.thread_time() < cpu_end:
            gc.collect()
    elif manner == "file":
        write_file(begin + seconds)
    elif manner == "lock":
        threading.Event().wait(seconds)
    elif manner == "loader":
        LOADER.next_batch(seconds)
    else:
        time.sleep(seconds)
    WORKED.append(time.monotonic() - begin)


def planted(seconds: float) -> None:
    if seconds > 0:
        spend(FAULT, seconds)


def exchange_halos() -> None:
    right, left = (RANK + 1) % SIZE, (RANK - 1) % SIZE
    for to, source in ((right, left), (left, right)):
        WORLD.Sendrecv(SENT[:128], to, recvbuf=RECEIVED[:128], source=source)


def run_piece(seconds: float) -> None:
    if SHAPE == "chain" and RANK > 0:
        WORLD.recv(source=RANK - 1)
    spend(WORK, seconds)
    if SHAPE == "chain" and RANK + 1 < SIZE:
        WORLD.send({"rank": RANK}, RANK + 1)
    if SHAPE in ("halo", "solver", "stencil", "evaluated"):
        exchange_halos()
    if SHAPE == "solver":
        WORLD.allreduce(1.0)
    if SHAPE == "transpose":
        WORLD.Alltoall(SENT[: 64 * SIZE], RECEIVED[: 64 * SIZE])
    if SHAPE == "mesh":
        ROW.Allreduce(SENT[:1024], RECEIVED[:1024])


def end_step(step: int, seconds: float) -> None:
    if SHAPE == "mesh":
        COLUMN.Allreduce(SENT, RECEIVED)
    if SHAPE != "stencil" or step % 10 == 9:
        WORLD.Allreduce(SENT[:2], RECEIVED[:2], MPI.MAX)
    for _ in range(3 if SHAPE == "evaluated" and step % 20 == 19 else 0):
        spend(WORK, seconds)
        WORLD.allgather(RANK)


def main() -> None:
    plan = [[float(word) for word in line.split()] for line in Path(PLAN).read_text().splitlines()[1:]]
    WORLD.Barrier()
    begin, lines = MPI.Wtime(), []
    for step, (pieces, *times) in enumerate(plan):
        usual, extra = times[2 * RANK] / 1e6, times[2 * RANK + 1] / 1e6
        step_begin = MPI.Wtime()
        WORKED.clear()
        planted(extra)
        for _ in range(int(pieces)):
            run_piece(usual / pieces)
        end_step(step, usual)
        lines.append(f"{MPI.Wtime() - step_begin:.6f} {sum(WORKED):.6f}\n")
    WORLD.Barrier()
    if RANK == 0:
        print(f"{MPI.Wtime() - begin:.6f}")
    Path(f"{PLAN}.{RANK}").write_text("".join(lines))


LOADER = DataLoader() if FAULT == "loader" else None
main()
