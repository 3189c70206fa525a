"""Each kind of slowness, in made-up jobs of 60 steps whose usual work is 10 ms."""

import random
import re

import pytest

from tests.otf2.journals import REQUEST, SUM, WORLD, args
from tests.report.jobs import MS, SECOND, US, Job, report
from tests.steps.loops import Loop, simple
from tests.support import commtrace


def gist(finding):
    return tuple(finding[key] for key in ("kind", "ranks", "first_step", "last_step"))


ALL = [0, 1, 2, 3]


@pytest.mark.parametrize(
    ("extra", "expected", "gain"),
    [
        (lambda rank, step: 20 * (rank == 1), ("straggler", [1], 0, 59), 1.2),
        (lambda rank, step: 2 * (rank == 1), ("straggler", [1], 0, 59), 0.12),
        (lambda rank, step: 20 * (rank >= 2), ("straggler", [2, 3], 0, 59), 1.2),
        (lambda rank, step: 20 * (rank == 3 and step >= 20), ("straggler", [3], 20, 59), 0.8),
        (lambda rank, step: 60 * (rank == 2 and 24 <= step < 30), ("straggler", [2], 24, 29), 0.36),
        (lambda rank, step: 300 * (rank == 2 and step >= 57), ("straggler", [2], 57, 59), 0.9),
        (lambda rank, step: 40 * (rank == 0 and step % 2), ("straggler", [0], 0, 59), 1.2),
        (lambda rank, step: 30 * (rank < 3 and step >= 20), ("straggler", [0, 1, 2], 20, 59), 1.2),
        (lambda rank, step: 30 * (step >= 20), ("slowdown", ALL, 20, 59), 1.2),
        (lambda rank, step: 60 * (20 <= step < 35), ("slowdown", ALL, 20, 34), 0.9),
        (lambda rank, step: 400 * (rank == 0 and step == 30), ("stall", [0], 30, 30), 0.4),
        (lambda rank, step: 200 * (rank == 1 and step % 15 == 14), ("stall", [1], 14, 59), 0.8),
        (lambda rank, step: 40 * (rank == step % 4), ("imbalance", ALL, 0, 59), 1.8),
        (lambda rank, step: 10 * rank, ("imbalance", [2, 3], 0, 59), 0.9),
    ],
)
def test_a_fault_is_one_finding_with_its_ranks_steps_and_gain(extra, expected, gain):
    chance = random.Random(1)
    (finding,) = simple(lambda rank, step: chance.gauss(10, 0.1) + extra(rank, step)).report()["findings"]
    assert gist(finding) == expected
    assert finding["gain_seconds"] == pytest.approx(gain, rel=0.07)
    # Without samples, nothing tells computing from sleeping.
    assert (finding["cause"], finding["side"]) == ("unknown", "host")


def test_stragglers_hide_no_imbalance_among_all_ranks():
    chance = random.Random(1)
    works = [[chance.uniform(20, 100) + 60 * (rank >= 8) for rank in range(16)] for _ in range(60)]
    findings = simple(lambda rank, step: works[step][rank], size=16).report()["findings"]
    stragglers, imbalance = sorted(findings, key=lambda finding: finding["kind"], reverse=True)
    assert (gist(stragglers), gist(imbalance)) == (
        ("straggler", list(range(8, 16)), 0, 59),
        ("imbalance", list(range(16)), 0, 59),
    )
    assert "not always the same" in imbalance["message"]
    # The slowest of eight takes 151 ms, their mean 120, and the slowest of the other eight 91.
    gains = (stragglers["gain_seconds"], imbalance["gain_seconds"])
    assert gains == pytest.approx((60 * 0.060, 60 * 0.031), rel=0.1)


@pytest.mark.parametrize(("follows", "ranks"), [(True, [0]), (False, [0, 3])])
def test_a_rank_that_waits_for_a_straggler_outside_traced_calls_is_not_blamed(follows, ranks):
    chance, loop = random.Random(1), Loop(6)
    for _ in range(40):
        start, late = loop.now, int(chance.gauss(100, 5) * MS)
        also_late = late - MS if follows else int(chance.gauss(99, 5) * MS)
        loop.now += max(late, also_late) + 10 * US
        for rank in loop.job.ranks:
            first = start + (late if rank.rank == 0 else 10 * MS)
            rank.call(first, first + 10, "MPI_Send", args(WORLD, 1, -2))
            rank.all_reduce(start + also_late if rank.rank == 3 else first + 20, loop.now)
    (finding,) = loop.report()["findings"]
    assert (finding["ranks"], finding["gain_seconds"]) == (ranks, pytest.approx(3.65, rel=0.05))


@pytest.mark.parametrize(("extra", "expected"), [(0, []), (40, [("straggler", [2], 0, 39)])])
def test_a_master_that_leads_by_collectives_is_no_peer_of_its_workers(extra, expected):
    loop = Loop()
    for _ in range(40):
        loop.meet("MPI_Bcast", lambda rank: MS * (rank == 0), count=1)
        loop.meet("MPI_Gather", lambda rank: MS * (30 * (rank > 0) + extra * (rank == 2)), count=1)
    assert [gist(finding) for finding in loop.report()["findings"]] == expected


def test_a_straggler_is_found_behind_a_collective_that_moves_only_in_its_wait():
    loop = Loop()
    for step in range(40):
        start = loop.now
        entries = [start + (50 if rank == 3 and step >= 15 else 20) * MS for rank in range(4)]
        loop.now = max(entries) + 10 * US
        for rank, entry in zip(loop.job.ranks, entries):
            rank.call(start + 10, start + 20, "MPI_Iallreduce", args(WORLD, 1, reduction=SUM, extra=8), (REQUEST, 7))
            rank.wait_all(entry, loop.now, {7: -1})
    (finding,) = loop.report()["findings"]
    assert (gist(finding), finding["gain_seconds"]) == (("straggler", [3], 15, 39), pytest.approx(0.75, rel=0.05))
    assert finding["cause"] != "no_progress"


@pytest.mark.parametrize(("before", "after", "cause"), [(20, 0, "unknown"), (0, 20, "no_progress")])
def test_progress_is_the_cause_only_where_it_would_help(before, after, cause):
    loop = Loop(2)
    receiver, sender = loop.job.ranks
    for _ in range(30):
        start, back = loop.now, loop.now + 60 * MS
        loop.now = back + after * MS + 50 * US
        sender.post(start + 10, "MPI_Isend", 0, 7, count=10_000)
        sender.wait_all(back, back + 10 * US, {7: 0}, count=10_000)
        sender.all_reduce(back + 20 * US, loop.now)
        receiver.receive(start + before * MS + 100, back + 10 * US, 1, count=10_000)
        receiver.all_reduce(loop.now - 10 * US, loop.now)
    finding = loop.report()["findings"][0]
    assert (finding["kind"], finding["ranks"], finding["cause"]) == ("straggler", [1], cause)


def test_a_send_that_waits_for_any_call_of_its_receiver_shortens_with_the_receivers_work():
    loop = Loop(2)
    sender, receiver = loop.job.ranks
    for _ in range(30):
        start, back = loop.now, loop.now + 40 * MS
        loop.now = back + 2 * MS
        sender.call(start + 10 * MS, back + 10 * US, "MPI_Send", args(WORLD, 256, 1))
        receiver.call(back, back + 20 * US, "MPI_Send", args(WORLD, 1, -2))
        receiver.receive(back + 30 * US, back + 40 * US, 0, count=256)
        for rank in loop.job.ranks:
            rank.all_reduce(loop.now - 10 * US, loop.now)
    summary = loop.report()["summary"]
    # With 25 ms of work on each, every step is 15 ms shorter.
    assert summary["seconds"] - summary["balanced_seconds"] == pytest.approx(0.45, rel=0.05)


def test_checkpoints_are_stalls_although_their_rank_is_behind_in_the_next_step_too():
    def work(rank, step):
        # The others have begun the next step's work by the time the checkpoint is over.
        if step % 10 == 9:
            return 520 if rank == 0 else 40
        return 1 if rank > 0 and step % 10 == 0 and step > 0 else 20 + 3 * (rank == 0 and step % 10 == 5)

    assert [gist(finding) for finding in simple(work, steps=45).report()["findings"]] == [("stall", [0], 9, 39)]


def test_workers_that_wait_for_a_slow_master_are_not_out_of_balance():
    job = Job(4, end=1600 * MS)
    master = job.ranks[0]
    for task in range(99):
        worker, now = job.ranks[1 + task % 3], (1 + 15 * task) * MS
        asked = max(now - 20 * MS, 100 * worker.rank)
        worker.send(asked, 0)
        master.receive(now + 100, now + 200, worker.rank)
        master.call(now + 15 * MS - 100, now + 15 * MS - 50, "MPI_Isend", args(WORLD, 1, worker.rank), (REQUEST, 7))
        master.wait_all(now + 15 * MS - 40, now + 15 * MS - 30, {7: worker.rank})
        worker.receive(asked + 20, now + 15 * MS, 0)
    assert [(finding["kind"], finding["ranks"]) for finding in job.report()["findings"]] == [("straggler", [0])]


def test_a_slow_half_of_uneven_ranks_is_measured_against_the_usual_rank_of_the_other_half():
    def work(rank, step):
        return 100 + 50 * (rank >= 16) + random.Random(100 * step + rank).uniform(-20, 20)

    (finding,) = [row for row in simple(work, size=32).report()["findings"] if row["kind"] == "straggler"]
    assert finding["ranks"] == list(range(16, 32))
    assert float(re.search(r"take ([\d.]+) ms a step longer", finding["message"])[1]) == pytest.approx(50, rel=0.05)


def test_a_stall_is_not_put_down_to_the_rank_that_has_a_little_more_of_it():
    loop = Loop()
    for step in range(40):
        extra = MS * (step == 20)
        loop.meet(
            "MPI_Allgather", lambda rank, extra=extra: 10 * MS + extra * (900 if rank else 1100), 1, US + 900 * extra
        )
    assert [gist(finding) for finding in loop.report()["findings"]] == [("stall", ALL, 20, 20)]


@pytest.mark.parametrize(("work", "expected"), [([400, 1000, 400, 400], []), ([900, 2900, 900, 900], [[1]])])
def test_an_uneven_evaluation_is_a_stall_only_if_it_is_longer_than_the_others(work, expected):
    loop = Loop()
    for step in range(65):
        loop.reduce(100 * MS)
        if step % 20 == 19:
            loop.meet("MPI_Allgather", lambda rank, step=step: MS * (work[rank] if step == 19 else 900), count=1)
    assert [finding["ranks"] for finding in loop.report()["findings"]] == expected


def test_lateness_that_grows_tenfold_is_dated_from_its_beginning():
    def work(rank, step):
        return 10 + (rank == 1) * (0 if step < 20 else 100 if step < 22 else 1000)

    assert [gist(finding) for finding in simple(work, steps=40).report()["findings"]] == [("straggler", [1], 20, 39)]


def test_slight_lateness_before_a_stretch_does_not_move_its_onset():
    def work(rank, step):
        return 18 + (rank == 1) * (54 if 16 <= step < 28 else 30 if step == 0 else 4 * (step < 16))

    assert gist(simple(work, size=2).report()["findings"][0]) == ("straggler", [1], 16, 27)


def test_efficiencies_are_printed_as_shares():
    text = commtrace("report", simple(lambda rank, step: 30 if rank else 10).write(), "--table", "summary").stdout
    assert re.search(r"load balance +0\.833\n", text)


def test_a_chain_is_serialisation():
    loop = Loop()
    for _ in range(30):
        loop.chain(8 * MS)
    (finding,) = loop.report()["findings"]
    assert (gist(finding), finding["gain_seconds"]) == (("serialisation", ALL, 0, 29), pytest.approx(0.72, rel=0.07))


def test_the_message_says_since_when_and_what_mending_would_save():
    (finding,) = simple(lambda rank, step: 225 if rank == 3 and step >= 20 else 75, steps=40).report()["findings"]
    assert finding["message"].startswith(
        "Steps take 225 ms since step 20; before, 75.0 ms. Mending this would save 3.00 s (50% of the steps' time). "
        "Rank 3 takes 150 ms a step longer on the host, and the others wait for it in MPI_Allreduce"
    )


def test_two_faults_come_by_their_gain_with_any_number_of_threads():
    folder = simple(lambda rank, step: 10 + 10 * (rank == 1) + 2000 * (rank == 2 and step == 30)).write()
    findings = report(folder, "-j", "1")["findings"]
    assert [gist(finding) for finding in findings] == [("stall", [2], 30, 30), ("straggler", [1], 0, 59)]
    assert report(folder, "-j", "3")["findings"] == findings


@pytest.mark.parametrize("seed", range(6))
def test_steps_that_merely_vary_raise_nothing(seed):
    chance = random.Random(seed)
    scales = [chance.lognormvariate(0, 0.25) for _ in range(60)]
    assert simple(lambda rank, step: 40 * scales[step] * chance.gauss(1, 0.05)).report()["findings"] == []


def test_a_job_without_steps_still_has_its_stragglers():
    loop = Loop()
    loop.reduce(lambda rank: SECOND * (3 if rank >= 2 else 1))
    result = loop.report()
    assert (result["steps"], result["summary"]["median_step_seconds"]) == ([], None)
    (finding,) = result["findings"]
    assert (gist(finding), finding["gain_seconds"]) == (("straggler", [2, 3], None, None), pytest.approx(2, rel=0.01))
