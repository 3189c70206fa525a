"""Rank R gets stuck in the way that argument R names. The ranks that have none wait in a barrier."""

import multiprocessing
import os
import signal
import sys
import threading
import time

from mpi4py import MPI


def lock():
    taken = threading.Lock()
    taken.acquire()
    taken.acquire()  # at: lock


def read():
    os.read(os.pipe()[0], 1)  # at: read


def sleep():
    time.sleep(1000)  # at: sleep


def decode():
    time.sleep(1000)  # at: decode


def worker():
    process = multiprocessing.get_context("fork").Process(target=decode)
    process.start()
    process.join()  # at: worker


def move():
    time.sleep(3.5)
    time.sleep(1000)  # at: move


def fail():
    raise KeyError("a secret")  # at: fail


def crash():
    os.kill(os.getpid(), signal.SIGKILL)


world = MPI.COMM_WORLD
world.Barrier()
if world.rank + 1 < len(sys.argv):
    globals()[sys.argv[world.rank + 1]]()  # at: dispatch
world.Barrier()  # at: barrier
