"""Made-up jobs for the report's tests, and the reading of its JSON."""

import json

from tests.otf2 import journals
from tests.otf2.journals import COMPLETE, NCCL_WORLD, REQUEST, STREAM, SUM, WORLD, args, pair
from tests.support import commtrace

US, MS, SECOND = 10**3, 10**6, 10**9
HOSTILE = ["</script><img src=x onerror=alert(1)><!--", '=cmd|"/c calc"!A1, "x"', "\x1b[2J\x07 -+@ é€"]

_MORE_FUNCTIONS = {
    "MPI_Init": 1,
    "MPI_Finalize": 2,
    "MPI_Alloc_mem": 89,
    "MPI_Probe": 18,
    "MPI_Waitall": 24,
    "MPI_Gather": 34,
    "MPI_Allgather": 36,
    "MPI_Reduce": 38,
}


class Rank(journals.Rank):
    def __init__(self, rank, size, host):
        super().__init__(rank, size, host)
        for name, op in _MORE_FUNCTIONS.items():
            self.define(3, 300 + op, journals.MPI, op, 0, text=name)
        self._streams = 1

    def enter(self, time, name, words=()):
        if name in _MORE_FUNCTIONS:
            self.say("e", time, 300 + _MORE_FUNCTIONS[name], *words)
        else:
            super().enter(time, name, words)

    def push(self, time, name):
        self.note(time, 1, 0, text=name)

    def pop(self, time):
        self.note(time, 2, 0)

    def all_reduce(self, begin, end, count=1, comm=WORLD):
        self.call(begin, end, "MPI_Allreduce", args(comm, count, reduction=SUM, extra=8 * count))

    def post(self, time, name, peer, request, count=1, tag=0):
        self.call(time, time + 10, name, args(WORLD, count, peer, tag), (REQUEST, request))

    def wait_all(self, begin, end, requests, count=1):
        """`requests` maps each request to its peer."""
        ends = [(COMPLETE, 8 * count, pair(peer, 0), position) for position, peer in enumerate(requests.values())]
        self.call(begin, end, "MPI_Waitall", list(requests), *ends)

    def nccl_all_reduce(self, time, begin, end, count=1024):
        words = args(NCCL_WORLD, count, reduction=SUM, extra=8 * count, stream=STREAM)
        self.launch(time, "ncclAllReduce", words, begin, end)

    def compute(self, time, begin, end, kernel=1):
        """A kernel of the program's own, on a second stream. The caller defines all kernels but the first."""
        if self._streams == 1:
            self._streams = 2
            self.define(64, 1, self.rank, 1, 8)
            self.define(65, 1, text="_Z7stencilv")
        self._launches += 1
        self.note(time, journals.LAUNCH, self._launches, 0, STREAM + 1)
        self.note(time + 1, journals.KERNEL, begin, end - begin + 1, self._launches, 0, 1, kernel, 1, 1)


class Job(journals.Job):
    def __init__(self, size, end=SECOND, hosts=1):
        self.ranks = [Rank(rank, size, f"host{rank % hosts}") for rank in range(size)]
        self.END = end

    def report(self, *flags):
        return report(self.write(), *flags)


def report(folder, *flags):
    return json.loads(commtrace("report", folder, "--json", *flags).stdout)


def by(rows, key="name"):
    return {row[key]: row for row in rows}


def column(rows, key):
    """Seconds come back as whole nanoseconds, so that they compare exactly."""
    return [round(row[key] * 1e9) if key.endswith("seconds") else row[key] for row in rows]


def late_job(size=4, late=2, steps=10, delay=50 * MS, name="load"):
    """In each step of 60 ms, one rank spends `delay` longer in a range, and then all reduce."""
    job = Job(size, end=steps * 60 * MS + MS)
    for rank in job.ranks:
        for step in range(steps):
            start = step * 60 * MS
            arrival = start + MS + (delay if rank.rank == late else 0)
            rank.push(start + 10, "step")
            rank.push(start + 20, name)
            rank.pop(arrival - 10)
            rank.all_reduce(arrival, start + 2 * MS + delay, count=128)
            rank.pop(start + 59 * MS)
    return job


def hostile_job():
    job = late_job(name=HOSTILE[0])
    for rank in job.ranks:
        rank.define(8, WORLD, text=HOSTILE[1])
        rank.push(600 * MS, HOSTILE[2])
        rank.send(600 * MS + 10, (rank.rank + 1) % 4)
        rank.receive(600 * MS + 30, 600 * MS + 50, (rank.rank - 1) % 4)
        rank.pop(600 * MS + 60)
    return job
