"""Calls MPI from many kinds of Python frames, and prints what Python itself says the stack of each call is.

lines.py [SECONDS]    goes on for so long, with several threads and with forks, and leaves threads running at its exit
"""

import asyncio
import collections
import ctypes
import gc
import json
import os
import sys
import threading
import time

from mpi4py import MPI

seen = collections.Counter()
lock = threading.Lock()


def noted():
    """The caller's stack, which is that of the call on the same line."""
    frame, stack = sys._getframe(1), []
    while frame:
        stack.append((frame.f_code.co_name, frame.f_code.co_filename, frame.f_lineno))
        frame = frame.f_back
    with lock:
        seen[tuple(stack)] += 1
    return MPI.COMM_SELF


def call():
    noted().Barrier()  # at: call


def numbers():
    for number in range(2):
        yield call() or number


def delegate():
    yield from numbers()


async def task():
    await asyncio.sleep(0)
    call()


async def tasks():
    await asyncio.gather(task(), task())


class Größe:
    def __enter__(self):
        call()

    def __exit__(self, *exception):
        call()

    def __del__(self):
        call()

    @property
    def größe(self):
        return call()


def recurse(depth):
    return recurse(depth - 1) if depth else call()


def through_c():
    """The C library's qsort lies between two Python frames."""
    compare = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(lambda a, b: call() or 0)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), ctypes.c_size_t(2), ctypes.c_size_t(4), compare)


def generated():
    """Each code object is freed before the next is made, which then gets its address."""
    for number in range(20):
        source = "\n" * (number % 5 * 100) + "call()"
        exec(compile(source, f"made{number // 5}.py", "exec"), {"call": call})


def everything():
    call()
    call()
    list(delegate())
    sorted([1, 2], key=lambda number: call() or number)
    [call() for _ in range(100)]
    asyncio.run(tasks())
    with Größe():
        _ = Größe().größe
    try:
        raise KeyError
    except KeyError:
        call()
    recurse(50)
    through_c()
    generated()


def in_threads(count):
    threads = [threading.Thread(target=everything) for _ in range(count)]
    for thread in threads:
        thread.start()
    return threads


def probe_for_ever():
    while True:
        MPI.Request.Testall([])


def stress(seconds):
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        threads = in_threads(3)
        if (child := os.fork()) == 0:
            os._exit(0)
        assert os.waitpid(child, 0)[1] == 0
        gc.collect()
        for thread in threads:
            thread.join()
        time.sleep(float(os.environ.get("PAUSE", "0")))


everything()
in_threads(1)[0].join()
if len(sys.argv) > 1:
    stress(float(sys.argv[1]))
    for _ in range(2):
        threading.Thread(target=probe_for_ever, daemon=True).start()
print(json.dumps(list(seen.items())))
