"""Made-up jobs whose ranks work for given times between calls."""

from tests.otf2.journals import WORLD, args
from tests.report.jobs import MS, US, Job

ROOTED = ("MPI_Bcast", "MPI_Gather")


class Loop:
    """Each method is one thing that all ranks do. `work` is one time for all, or a function of the rank."""

    def __init__(self, size=4):
        self.job, self.size, self.now = Job(size), size, MS
        self.meet("MPI_Barrier")

    def arrivals(self, work):
        return [self.now + int(work(rank) if callable(work) else work) for rank in range(self.size)]

    def meet(self, name, work=0, count=0, transfer=10 * US):
        arrivals = self.arrivals(work)
        self.now = max(arrivals) + transfer
        for rank, arrival in zip(self.job.ranks, arrivals):
            rank.call(arrival, self.now, name, args(WORLD, count, 0 if name in ROOTED else -1, extra=8 * count))

    def reduce(self, work=0, count=1, comm=lambda rank: WORLD):
        arrivals = self.arrivals(work)
        self.now = max(arrivals) + 10 * US
        for rank, arrival in zip(self.job.ranks, arrivals):
            rank.all_reduce(arrival, self.now, count, comm(rank.rank))

    def shift(self, work=0):
        arrivals = self.arrivals(work)
        self.now = max(arrivals) + 10 * US
        for rank, arrival in zip(self.job.ranks, arrivals):
            rank.send(arrival, (rank.rank + 1) % self.size)
            rank.receive(arrival + 20, self.now, (rank.rank - 1) % self.size)

    def chain(self, work):
        """Ends with a reduction."""
        start, free = self.now, []
        for rank in self.job.ranks:
            if rank.rank > 0:
                rank.receive(start + 20, self.now + 20, rank.rank - 1, count=64)
            self.now += work
            if rank.rank + 1 < self.size:
                rank.send(self.now, rank.rank + 1, count=64)
            free.append(self.now + 20)
        self.now += 10 * US
        for rank, arrival in zip(self.job.ranks, free):
            rank.all_reduce(arrival, self.now)

    def write(self):
        self.job.END = self.now + MS
        return self.job.write()

    def report(self, *flags):
        self.job.END = self.now + MS
        return self.job.report(*flags)


def simple(work, steps=60, size=4):
    """`work` gives the milliseconds of a rank in a step."""
    loop = Loop(size)
    for step in range(steps):
        loop.reduce(lambda rank, step=step: work(rank, step) * MS)
    return loop
