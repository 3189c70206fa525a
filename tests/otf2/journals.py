"""Makes up the journals of a job, with chosen times. The numbers are those of lib/format, which never change."""

from tests.support import built, commtrace, run
from tests.support.files import scratch_folder

MPI, NCCL, CUBLAS, NVSHMEM = range(4)
WORLD, NCCL_WORLD, TEAM_WORLD = 1, 2, 3
COMMUNICATOR, WINDOW, FILE = range(3)
IS_WORLD, IS_INTER, IS_SECOND_GROUP = 1, 4, 8
NONBLOCKING, ON_STREAM, COLLECTIVE = 1 << 16, 1 << 18, 1 << 19
FLOAT64, SUM = 14, 2
REQUEST, STATUS, COMPLETE, POLLS, CREATED = 2, 4, 5, 7, 8
LAUNCH, KERNEL, COPY, NCCL_TICKET, NCCL_LAUNCH, NCCL_TASK = 64, 72, 73, 80, 81, 82
STREAM = 0x500

# name: library, operation, flags
_FUNCTIONS = {
    "MPI_Comm_split": (MPI, 8, COLLECTIVE),
    "MPI_Win_create": (MPI, 8, COLLECTIVE),
    "MPI_Comm_free": (MPI, 9, COLLECTIVE),
    "MPI_Win_free": (MPI, 9, COLLECTIVE),
    "MPI_Send": (MPI, 16, 0),
    "MPI_Isend": (MPI, 16, NONBLOCKING),
    "MPI_Recv": (MPI, 17, 0),
    "MPI_Irecv": (MPI, 17, NONBLOCKING),
    "MPI_Wait": (MPI, 24, 0),
    "MPI_Test": (MPI, 25, 0),
    "MPI_Barrier": (MPI, 32, 0),
    "MPI_Bcast": (MPI, 33, 0),
    "MPI_Allreduce": (MPI, 39, 0),
    "MPI_Iallreduce": (MPI, 39, NONBLOCKING),
    "MPI_Put": (MPI, 48, NONBLOCKING),
    "MPI_Win_flush": (MPI, 60, 0),
    "MPI_Win_fence": (MPI, 57, COLLECTIVE),
    "MPI_File_open": (MPI, 72, COLLECTIVE),
    "MPI_File_close": (MPI, 73, COLLECTIVE),
    "MPI_File_write": (MPI, 75, 0),
    "ncclGroupStart": (NCCL, 4, 0),
    "ncclGroupEnd": (NCCL, 5, 0),
    "ncclSend": (NCCL, 16, ON_STREAM),
    "ncclRecv": (NCCL, 17, ON_STREAM),
    "ncclAllReduce": (NCCL, 39, ON_STREAM),
    "cublasDaxpy": (CUBLAS, 80, ON_STREAM),
    "nvshmem_double_put": (NVSHMEM, 48, 0),
    "nvshmem_barrier_all": (NVSHMEM, 32, 0),
}
_KEYS = {name: 128 + position for position, name in enumerate(_FUNCTIONS)}


def pair(low, high):
    return low % 2**32 | high % 2**32 << 32


def args(comm=WORLD, count=0, peer=-1, tag=0, reduction=0, extra=0, stream=0):
    """The words of an operation on `count` doubles."""
    return [comm, count, pair(peer, tag), pair(8, FLOAT64 | reduction << 8) if count else 0, extra, stream]


class Rank:
    def __init__(self, rank, size, host):
        self.rank, self.size, self.exits, self.lines = rank, size, True, []
        self._launches = 0
        self.say("o", rank, size, text=host)
        for name, key in _KEYS.items():
            self.define(3, key, *_FUNCTIONS[name], text=name)
        self.define(5, MPI, rank, size)
        self.comm(WORLD, range(size), "MPI_COMM_WORLD", flags=IS_WORLD)

    def say(self, verb, *numbers, text=""):
        self.lines.append(" ".join([verb, *map(str, numbers)]) + f"\t{text}\n")

    def define(self, kind, *words, text="", time=0):
        self.say("d", time, kind, *words, text=text)

    def note(self, time, kind, *words, text=""):
        self.say("n", time, kind, *words, text=text)

    def comm(self, handle, ranks, name, library=MPI, kind=COMMUNICATOR, parent=0, flags=0, remote=(), time=0):
        position = list(ranks).index(self.rank)
        words = library, kind, handle, handle, len(ranks), position, parent, flags, len(remote)
        self.define(6, *words, text=name, time=time)
        second = bool(flags & IS_SECOND_GROUP)
        for side, members in ((second, ranks), (not second, remote)):
            if members and library != NCCL:
                self.define(7, handle, int(side), 0, *(word for rank in members for word in (rank, 1, 1)), time=time)

    def enter(self, time, name, words=()):
        self.say("e", time, _KEYS[name], *words)

    def call(self, begin, end, name, words=(), *details):
        self.enter(begin, name, words)
        for detail in details:
            self.say("a", *detail)
        self.say("l", end)

    def send(self, time, peer, count=1, tag=0, comm=WORLD):
        self.call(time, time + 10, "MPI_Send", args(comm, count, peer, tag))

    def receive(self, begin, end, peer, count=1, tag=0, comm=WORLD):
        self.call(begin, end, "MPI_Recv", args(comm, count, peer, tag), (STATUS, 8 * count, pair(peer, tag)))

    def use_nccl(self, timed=True):
        self.comm(NCCL_WORLD, range(self.size), "nccl", library=NCCL)
        if timed:
            self.define(66, 1)
            self.define(64, 0, self.rank, 1, 7)
            self.define(65, 0, text="_Z6kernelv")

    def launch(self, time, name, words, begin, end):
        """A call whose kernel runs from `begin` to `end`."""
        self._launches += 1
        self.enter(time, name, words)
        self.note(time + 2, LAUNCH, self._launches, 0, STREAM)
        self.say("l", time + 10)
        self.note(time + 11, KERNEL, begin, end - begin + 1, self._launches, 0, 0, 0, 1, 1)


class Job:
    """`job.ranks` are filled in by the test. One that is removed leaves no journal."""

    END = 1_000_000

    def __init__(self, size, hosts=1):
        self.ranks = [Rank(rank, size, f"host{rank % hosts}") for rank in range(size)]

    def write(self, folder=None):
        folder = folder or scratch_folder() / "trace"
        script = scratch_folder() / "script"
        script.write_text("".join("".join(r.lines) + f"c {self.END} {int(r.exits)}\t\n" for r in self.ranks))
        with script.open() as lines:
            run([built("tests/otf2/scribe"), folder], stdin=lines)
        return folder

    def convert(self, *flags):
        folder = self.write()
        commtrace("convert", folder, *flags)
        return folder


def ring(size=2, hosts=1):
    """Each rank sends rank + 1 doubles to the next, inside a range of its own name, and then all reduce."""
    job = Job(size, hosts)
    for rank in job.ranks:
        left = (rank.rank - 1) % size
        rank.note(50, 1, 0, text=f"halo {rank.rank}")
        rank.send(100, (rank.rank + 1) % size, rank.rank + 1, tag=5)
        rank.receive(200, 300, left, left + 1, tag=5)
        rank.note(350, 2, 0)
        rank.call(400, 500, "MPI_Allreduce", args(count=4, reduction=SUM, extra=32))
    return job


def gpu_job(size=2):
    """An all-reduce, a daxpy, and a group that passes a message round the ring."""
    job = Job(size)
    for rank in job.ranks:
        rank.use_nccl()
        rank.launch(100, "ncclAllReduce", args(NCCL_WORLD, 4, reduction=SUM, extra=32, stream=STREAM), 1000, 2000)
        rank.launch(200, "cublasDaxpy", [10, 0, 20, pair(0, FLOAT64 | FLOAT64 << 8), 240, STREAM], 3000, 3500)
        rank.call(300, 310, "ncclGroupStart")
        rank.call(320, 330, "ncclSend", args(NCCL_WORLD, 2, (rank.rank + 1) % size, stream=STREAM))
        rank.call(340, 350, "ncclRecv", args(NCCL_WORLD, 2, (rank.rank - 1) % size, stream=STREAM))
        rank.launch(400, "ncclGroupEnd", [], 4000, 5000)
    return job
