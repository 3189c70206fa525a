"""Shapes of networks and GPUs that one machine cannot have. Messages take 1 ms on a sound link."""

import json
import random

import pytest

from tests.links.checks import links, of_kind, report, the_slow_link
from tests.otf2 import journals
from tests.otf2.journals import STREAM, args
from tests.report.jobs import MS, US, Job, Rank
from tests.support import commtrace

COUNT = 2**17
STEP = 25 * MS
STEPS = 40


def job_on(hosts, steps=STEPS):
    """`hosts` has a letter for each rank. Small all-reduces tie the clocks together."""
    job = Job(0, end=(steps + 1) * STEP)
    job.ranks = [Rank(rank, len(hosts), host) for rank, host in enumerate(hosts)]
    return job


def exchange(hosts, peers, factor, steps=STEPS, late=None):
    """In each step, a rank sends to `peers(rank)`, and waits for all its messages at once. A send ends 0.2 ms before
    its message arrives. `factor(sender, receiver, step)` is how much longer than usual that takes."""
    job, noise, size = job_on(hosts, steps), random.Random(1), len(hosts)
    pairs = [(a, b % size) for a in range(size) for b in peers(a)]
    for step in range(steps):
        start = step * STEP
        begins = [start + 100 * US + (5 * MS if rank == late else 0) for rank in range(size)]
        ends = {
            (a, b): max(begins[a], begins[b]) + int(MS * factor(a, b, step) * noise.uniform(1, 1.1)) for a, b in pairs
        }
        for rank in job.ranks:
            own, now, requests = rank.rank, begins[rank.rank], {}
            rank.all_reduce(start + 10, start + 5 * US)
            for number, (a, b) in enumerate((pair for pair in pairs if own in pair), 1):
                rank.post(now + 20 * number, "MPI_Isend" if a == own else "MPI_Irecv", a + b - own, number, COUNT)
                requests[number] = a + b - own
            end = max(time - (200 * US if a == own else 0) for (a, b), time in ends.items() if own in (a, b))
            rank.wait_all(now + US, end, requests, COUNT)
    return job


def ring(rank):
    return [rank + 1]


def both_sides(rank):
    return [rank - 1, rank + 1]


def slowed(by, condition):
    return lambda *link: by if condition(*link) else 1


def messages(job):
    return [(finding["ranks"], finding["message"].partition(":")[0]) for finding in of_kind(job.report(), "slow_link")]


def test_one_direction_of_a_halo_exchange_from_its_onset():
    result = exchange("abcdef", both_sides, slowed(10, lambda a, b, step: (a, b) == (4, 3) and step >= 15)).report()
    finding = the_slow_link(result, 4, 3)
    assert (finding["first_step"], finding["last_step"]) in [(15, STEPS - 1), (15, STEPS - 2)]
    assert links(result)[0, 1]["bandwidth"] == pytest.approx(8 * COUNT / 1.07e-3, rel=0.1)


def test_the_gain_is_what_the_waits_would_be_shorter():
    job = job_on("abc")
    for step in range(STEPS):
        start = step * STEP
        ends = [start + 2 * MS, start + 22 * MS, start + 23 * MS]
        for rank in job.ranks:
            rank.all_reduce(start + 10, start + 5 * US)
        for sender, (begin, end) in enumerate(zip([start + MS, *ends], ends)):
            job.ranks[sender].call(begin + 50, end - 100, "MPI_Send", args(count=COUNT, peer=(sender + 1) % 3))
            receiver = job.ranks[(sender + 1) % 3]
            receiver.receive(start + 6 * US if sender < 2 else ends[0], end, sender, COUNT)
            if sender == 2:
                for rank in job.ranks:
                    rank.call(end + 10, end + 5 * US, "MPI_Barrier", args())
    assert the_slow_link(job.report())["gain_seconds"] == pytest.approx(STEPS * 0.019, rel=0.1)


@pytest.mark.parametrize(
    ("hosts", "peers", "condition", "expected"),
    [
        ("abcdefgh", ring, lambda a, b, _: 2 in (a, b), [([2], "Every link from and to rank 2 (on c) is slow")]),
        (
            "aabbccddee",
            lambda rank: [rank + 2],
            lambda a, *_: a in (2, 3),
            [([2, 3, 4, 5], "Every link from host b to host c is slow")],
        ),
        (
            "aabbccddeeff",
            lambda rank: [rank + 2],
            lambda a, b, _: {a, b} & {2, 3},
            [([2, 3], "Every link from and to host b is slow")],
        ),
        ("abcd", ring, lambda _a, _b, step: step >= 20, [([], "The whole network became slow in steps 20 to 3")]),
        ("abcdefghijklmnopqr", ring, lambda a, *_: a % 3 == 0, [([], "6 links with no host in common are slow")]),
    ],
)
def test_what_slow_links_have_in_common_is_named(hosts, peers, condition, expected):
    ((ranks, message),) = messages(exchange(hosts, peers, slowed(10, condition)))
    assert [(ranks, message[: len(expected[0][1])])] == expected


def test_links_between_hosts_are_not_compared_with_those_within():
    assert messages(exchange("aaaabbbb", ring, slowed(10, lambda a, *_: a in (3, 7)))) == []


def test_a_late_rank_is_no_slow_link():
    assert messages(exchange("abcdef", both_sides, slowed(1, lambda *_: False), late=2)) == []


def test_a_few_slow_messages_are_no_slow_link():
    assert messages(exchange("abcd", ring, slowed(20, lambda a, _, step: a == 1 and step % 3 == 0))) == []


def test_a_long_run_is_judged_by_a_sample_that_any_team_draws_alike():
    folder = exchange("abcd", ring, slowed(5, lambda a, _, step: a == 1 and step >= 900), steps=1500).write()
    alone, together = (json.loads(commtrace("report", folder, "--json", "-j", j).stdout) for j in (1, 3))
    assert alone == together
    finding = the_slow_link(alone)
    assert 900 <= finding["first_step"] < 915
    assert finding["seconds"] == pytest.approx(600 * 4.2e-3, rel=0.2)
    assert links(report(folder))[1, 2]["operations"] == 1500


def test_a_communicator_is_compared_with_like_ones():
    job = job_on("abcdefgh")
    for rank in job.ranks:
        first = rank.rank // 2 * 2
        rank.comm(10 + first, [first, first + 1], f"pair {first}")
        for step in range(STEPS):
            rank.all_reduce(step * STEP + 10, step * STEP + 5 * US)
            rank.all_reduce(step * STEP + MS, step * STEP + (12 if first == 4 else 2) * MS, COUNT, comm=10 + first)
    assert messages(job) == [([4, 5], "A link within pair 4 (ranks 4-5, on e, f) is slow")]


def gpu_job(kernel, gpus=(0, 1, 2, 3)):
    """`kernel(rank, kind)` gives the milliseconds and the blocks of each of four kernels."""
    job = job_on("aaaa")
    for rank in job.ranks:
        rank.use_nccl()
        rank.define(70, rank.rank, text=f"0000:1{gpus[rank.rank]}:00.0")
        for kind in range(1, 5):
            rank.define(65, kind, text=f"kernel{kind}")
        for step in range(STEPS):
            rank.all_reduce(step * STEP + 10, step * STEP + 5 * US)
            for kind in range(1, 5):
                ms, blocks = kernel(rank.rank, kind)
                time, number = step * STEP + 10 * US * kind, 4 * step + kind
                rank.note(time, journals.LAUNCH, number, 0, STREAM)
                begin = step * STEP + (5 * kind - 4) * MS
                rank.note(time + 1, journals.KERNEL, begin, int(ms * MS) + 1, number, 0, 0, kind, blocks, 1)
    return of_kind(job.report(), "sick_gpu")


def test_a_gpu_that_runs_the_same_kernels_slower_is_named():
    (finding,) = gpu_job(lambda rank, _: (3 if rank == 2 else 2, 100))
    assert (finding["ranks"], finding["cause"]) == ([2], "gpu_compute")
    assert (
        finding["message"]
        == "A GPU of a (PCI 0000:12:00.0; rank 2) takes 1.50 times as long as its peers for the same kernels."
    )


def test_more_work_or_a_shared_gpu_is_no_sickness():
    assert gpu_job(lambda rank, _: (4, 200) if rank == 2 else (2, 100)) == []
    assert gpu_job(lambda rank, kind: (4 if rank == 2 and kind < 3 else 2, 100)) == []
    assert gpu_job(lambda rank, _: (4 if rank >= 2 else 2, 100), gpus=(0, 1, 2, 2)) == []
