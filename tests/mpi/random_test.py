"""Random legal programs, run by script.c, leave exactly the messages that they sent. CT_SEEDS=N tries more of them."""

import os
import random
from collections import defaultdict

import pytest

from tests.mpi.expected import messages
from tests.support import MPIS, mpi_program, trace
from tests.support.archive import load

ENDINGS = [verb + form for verb in ("wait", "test") for form in ("", "all", "any", "some")]


class Thread:
    """Writes the steps of one thread in every rank, and remembers what they send."""

    def __init__(self, number, ranks, rng):
        self.number, self.rng = number, rng
        self.steps = [[] for _ in range(ranks)]
        self.slots = {0: {f"{number}.0.0": list(range(ranks))}}  # the communicators in each slot, by name
        self.made = 0
        self.sent = []

    def step(self, rank, word, *numbers):
        self.steps[rank].append(" ".join(map(str, [word, *numbers, *[0] * (5 - len(numbers))])))

    def replace_communicator(self, may_idup):
        slot = self.rng.randint(1, 3)
        if self.slots.pop(slot, None):
            for rank in range(len(self.steps)):
                self.step(rank, "free", slot)
        parent = self.rng.choice(list(self.slots))
        word = self.rng.choice(["split", "split", "dup", "idup" if may_idup else "dup"])
        self.made += 1
        self.slots[slot] = {}
        for index, members in enumerate(self.slots[parent].values()):
            colours = {rank: 2 * index + (word == "split" and self.rng.random() < 0.3) for rank in members}
            order = self.rng.sample(members, len(members)) if word == "split" else members
            for key, rank in enumerate(order):
                self.step(rank, word, slot, parent, colours[rank], key, self.made)
                self.slots[slot].setdefault(f"{self.number}.{self.made}.{colours[rank]}", []).append(rank)

    def exchange(self, count, receives, endings):
        """Nothing blocks until a rank has posted all that does not, and no message blocks at both ends, so no round
        can deadlock. A rank's receives on a communicator share their wildcards, so none takes another's message."""
        rng = self.rng
        styles = defaultdict(lambda: (rng.choice(receives), rng.random() < 0.5, rng.random() < 0.5))
        posts, blocking = [], []
        for _ in range(count):
            slot = rng.choice(list(self.slots))
            name, members = rng.choice(list(self.slots[slot].items()))
            source, target = rng.randrange(len(members)), rng.randrange(len(members))
            tag, size = rng.randrange(3), rng.choice([rng.randrange(100), rng.randrange(20000)])
            receive, any_source, any_tag = styles[name, target]
            blocks = receive in ("recv", "mprobe")
            send = rng.choice(["isend", "issend", "send_init"] + ([] if blocks else ["send"]))
            (blocking if send == "send" else posts).append((members[source], send, slot, target, tag, size))
            envelope = (-1 if any_source else source, -1 if any_tag else tag)
            (blocking if blocks else posts).append((members[target], receive, slot, *envelope))
            self.sent.append((name, members[source], members[target], tag, size))
        posts.append((rng.randrange(len(self.steps)), "null", 0))
        for step in rng.sample(posts, len(posts)) + blocking:
            self.step(*step)
        for rank in range(len(self.steps)):
            self.step(rank, rng.choice(endings), 0, rng.randrange(2))


def check(mpi, threads, folder):
    for thread in threads:
        for rank, steps in enumerate(thread.steps):
            (folder / f"{rank}.{thread.number}").write_text("\n".join(steps))
    program = [mpi_program("tests/mpi/script", mpi), len(threads)]
    archive = load(trace(program, mpi=mpi, ranks=len(threads[0].steps), cwd=folder, timeout=240))
    assert messages(archive) == sorted(message for thread in threads for message in thread.sent)
    assert not archive.problems


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize("seed", range(int(os.environ.get("CT_SEEDS", "3"))))
def test_random_program(mpi, seed, tmp_path):
    rng = random.Random(f"{mpi} {seed}")
    ranks = rng.randint(2, 3)
    threads = [Thread(number, ranks, rng) for number in range(1 + seed % 3)]
    # MPICH 4.0 can retry for ever, and fill the memory, if MPI_Comm_idup meets another thread's MPI_Comm_dup. It does
    # so without commtrace too.
    may_idup = mpi != "mpich" or len(threads) == 1
    for thread in threads:
        for _ in range(8):
            thread.replace_communicator(may_idup)
            thread.exchange(rng.randint(1, 40), ["irecv", "irecv", "recv_init", "recv", "mprobe"], ENDINGS)
    check(mpi, threads, tmp_path)


@pytest.mark.parametrize("mpi", MPIS)
def test_64_threads_reuse_request_handles(mpi, tmp_path):
    threads = [Thread(number, 2, random.Random(number)) for number in range(64)]
    for thread in threads:
        for _ in range(3):
            thread.exchange(8, ["irecv"], ["testsome"])
    check(mpi, threads, tmp_path)
