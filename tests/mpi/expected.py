"""What the programs that exchange the known messages must leave in their archive."""

from __future__ import annotations

from collections import Counter

from tests.support.archive import Archive

WORLD = "MPI_COMM_WORLD"

Message = tuple[str, int, int, int, int]  # communicator, sender, receiver, tag, bytes

KNOWN_MESSAGES = [
    (WORLD, 0, 1, 1, 16),
    (WORLD, 0, 1, 2, 8),
    (WORLD, 1, 0, 2, 12),
    (WORLD, 0, 1, 3, 20),
    (WORLD, 1, 0, 3, 20),
    ("reversed", 0, 1, 4, 24),
    ("reversed", 1, 0, 5, 48),
    (WORLD, 0, 1, 6, 28),
    (WORLD, 0, 1, 6, 28),
]

_PER_RANK = {"Irecv": 2, "Start": 2, "Wait": 3} | dict.fromkeys(
    "Init Isend Waitall Sendrecv Comm_split Comm_free Request_free Cancel Allreduce Bcast Barrier Finalize".split(),  # noqa: SIM905
    1,
)
_BY_RANK = [{"Send": 2, "Ssend": 1, "Recv": 2, "Send_init": 1}, {"Send": 2, "Recv": 3, "Recv_init": 1}]


def messages(archive: Archive) -> list[Message]:
    return sorted((m.comm.name, m.sender, m.receiver, m.tag, m.bytes) for m in archive.messages)


def check_known(archive: Archive) -> None:
    assert messages(archive) == sorted(KNOWN_MESSAGES)
    for rank, own in enumerate(_BY_RANK):
        # Some bindings call the large-count forms, or MPI_Init_thread, for the plain ones.
        calls = Counter(
            c.name.removeprefix("MPI_").removesuffix("_c").removesuffix("_thread") for c in archive.calls(rank=rank)
        )
        assert calls == _PER_RANK | own
    operations = [(c.op, c.root) for c in archive.collectives if "HANDLE" not in c.op]
    assert operations == [("ALLREDUCE", None), ("BCAST", 1), ("BARRIER", None)]
    assert not archive.problems
