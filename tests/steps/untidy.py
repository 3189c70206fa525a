"""`untidy.py HABIT`: 24 steps of two ranks that wait or checkpoint in a way that their calls do not show."""

import sys
import time

from mpi4py import MPI

WORLD, HABIT = MPI.COMM_WORLD, sys.argv[1]
OTHER = 1 - WORLD.rank

for step in range(24):
    time.sleep(0.15 if HABIT != "checkpoint" and WORLD.rank == 1 and step >= 12 else 0.01)
    if HABIT == "test":
        request = WORLD.Ibarrier()
        while not request.Test():
            time.sleep(0.002)
    elif HABIT == "probe":
        WORLD.Send(b"x", OTHER)
        while not WORLD.Iprobe(OTHER):
            time.sleep(0.002)
        WORLD.Recv(bytearray(1), OTHER)
    else:
        WORLD.Barrier()
    if HABIT == "checkpoint" and WORLD.rank == 0 and step == 12:
        time.sleep(1.5)
