"""Sleeps, collects garbage, and computes on a core that it shares with another process."""

import gc
import os
import time

from mpi4py import MPI

SECONDS = 1.2


class Garbage:
    def __del__(self):
        time.sleep(SECONDS)  # at: collect


def compute():
    end = time.monotonic() + SECONDS
    all(time.monotonic() < end for _ in iter(int, 1))  # at: compute


MPI.COMM_WORLD.Barrier()
time.sleep(SECONDS)  # at: sleep

cycle = [Garbage()]
cycle.append(cycle)
del cycle
MPI.COMM_WORLD.Barrier()
gc.collect()

os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
MPI.COMM_WORLD.Barrier()
if os.fork() == 0:
    compute()
    os._exit(0)
compute()
os.wait()
