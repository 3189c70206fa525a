"""Causes on a crowded machine, in made-up jobs whose ranks reduce after each step and are sampled every 40 ms."""

import random
from collections import namedtuple

import pytest

from tests.report.jobs import MS, US
from tests.steps.loops import Loop

RUNNING, FILE_IO, SLEEP = 1, 2, 7
IN_CALL, COLLECTING = 1, 2
MODULES = ["work", "extra", "dataloader"]

# What a rank does: in which module, in which state, and the shares of the time on a core and waiting for one.
Doing = namedtuple("Doing", "module state cpu queued flags", defaults=[0])
SPINNING = Doing(None, RUNNING, 0.3, 0.7, IN_CALL)
ASLEEP = Doing("work", SLEEP, 0, 0)


def sample(rank, timeline, end):
    """`timeline` has a Doing for each millisecond."""
    chance, since = random.Random(rank.rank), 0
    while (time := since + chance.randrange(30, 50)) < end:
        now, past = timeline[time], timeline[since:time]
        path = MODULES.index(now.module) + 1 if now.module else 0
        shares = len(past), sum(each.cpu for each in past), sum(each.queued for each in past)
        words = 1000 + rank.rank, path, now.state, now.flags, *(int(1000 * ms) for ms in shares)
        rank.say("s", time * MS, *words, text=f"{now.module}.py")
        since = time


def findings(work, steps=100, size=4, waiting=SPINNING):
    """`work` gives a list with a Doing for each millisecond of a rank's work in a step."""
    loop, timelines = Loop(size), [[SPINNING] for _ in range(size)]
    loop.now = MS
    for step in range(steps):
        works = [work(rank, step) for rank in range(size)]
        length = max(map(len, works))
        loop.reduce(lambda rank, works=works: len(works[rank]) * MS - 10 * US)
        for timeline, own in zip(timelines, works):
            timeline += own + [waiting] * (length - len(own))
    for rank, timeline in zip(loop.job.ranks, timelines):
        sample(rank, timeline, len(timeline))
    return [(row["kind"], row["ranks"], row["cause"]) for row in loop.report()["findings"]]


@pytest.mark.parametrize(
    ("extra", "cause"),
    [
        (Doing("extra", RUNNING, 0.8, 0.2), "host_compute"),
        (Doing("extra", RUNNING, 0.3, 0.7, COLLECTING), "garbage_collection"),
        (Doing("work", RUNNING, 0.05, 0.95), None),
    ],
)
def test_lateness_that_moves_is_told_from_queueing_for_a_core(extra, cause):
    found = findings(lambda rank, step: [ASLEEP] * 10 + [extra] * 20 * (rank == random.Random(step).randrange(4)))
    assert found == [("imbalance", [0, 1, 2, 3], cause)] * bool(cause)


@pytest.mark.parametrize(("share", "expected"), [(0.1, [("imbalance", [0, 1, 2, 3], "host_compute")]), (0.033, [])])
def test_more_computing_shows_on_a_tenth_of_a_core(share, expected):
    def work(rank, step):
        is_late = rank == random.Random(step).randrange(4)
        return [Doing("work", RUNNING, share, 1 - share)] * 90 if is_late else [Doing("work", RUNNING, 0.1, 0.9)] * 30

    assert findings(work, waiting=Doing(None, RUNNING, 0.002, 0.998, IN_CALL)) == expected


def test_a_lock_that_strikes_by_turns_is_an_imbalance_although_all_ranks_queue_for_longer():
    def work(rank, step):
        is_late = rank == random.Random(step).randrange(4)
        return [Doing("extra", SLEEP, 0, 0)] * 50 * is_late + [Doing("work", RUNNING, 0.2, 0.8)] * 50

    assert findings(work) == [("imbalance", [0, 1, 2, 3], "blocked")]


@pytest.mark.parametrize(
    ("late", "expected"), [(ASLEEP, [("imbalance", [0, 1, 2, 3], "blocked")]), (Doing("work", SLEEP, 0, 0.6), [])]
)
def test_sleepers_that_wake_late_on_a_busy_core_are_not_blocked_for_longer(late, expected):
    def work(rank, step):
        return [ASLEEP] * 6 + [late] * 8 * (rank == random.Random(step).randrange(4))

    assert findings(work, steps=300, waiting=Doing(None, RUNNING, 0.02, 0.98, IN_CALL)) == expected


@pytest.mark.parametrize(("state", "cause"), [(RUNNING, "cpu_contention"), (FILE_IO, "file_io")])
def test_time_off_the_core_is_a_hypervisors_doing_only_if_the_rank_is_never_seen_in_a_file(state, cause):
    absent = [Doing("work", RUNNING, 0.3, 0)] * 950 + [Doing("extra", state, 0.3, 0)] * 50
    found = findings(lambda rank, step: [Doing("work", RUNNING, 1, 0)] * 15 + absent * (rank == 2 and step == 50))
    assert found == [("stall", [2], cause)]


def test_running_at_a_line_that_writes_a_file_is_file_io():
    writing = [Doing("extra", FILE_IO, 0, 0)] * 7 + [Doing("extra", RUNNING, 1, 0)] * 8 + [ASLEEP] * 9
    found = findings(lambda rank, step: [ASLEEP] * 15 + writing * (rank == 2), steps=400)
    assert found == [("straggler", [2], "file_io")]


def test_a_rank_that_queues_after_each_short_sleep_is_blocked():
    napping = ([Doing("work", RUNNING, 0.08, 0.92)] * 2 + [ASLEEP]) * 300
    found = findings(lambda rank, step: [ASLEEP] * 15 + napping * (rank == 2 and step == 50))
    assert found == [("stall", [2], "blocked")]


@pytest.mark.parametrize(("module", "cause"), [("extra", "file_io"), ("work", "cpu_contention")])
def test_a_rank_that_queues_after_each_short_write_is_slowed_by_its_file(module, cause):
    writing = [Doing(module, RUNNING, 0.1, 0.9)] * 18 + [Doing(module, FILE_IO, 0, 0)] * 2
    assert findings(lambda rank, step: [ASLEEP] * 15 + writing * (rank == 2)) == [("straggler", [2], cause)]


@pytest.mark.parametrize(("pause", "is_found"), [(90, False), (900, True)])
def test_loaders_may_take_a_moment_to_start_an_epoch(pause, is_found):
    loading = [Doing("dataloader", SLEEP, 0, 0)] * pause
    found = findings(lambda rank, step: loading * (step in (10, 20)) + [ASLEEP] * 15, steps=30)
    assert found == [("stall", [0, 1, 2, 3], "data_loading")] * is_found


def test_a_straggler_behind_a_slower_one_has_its_own_cause():
    extras = {1: [Doing("dataloader", SLEEP, 0, 0)] * 60, 2: [Doing("extra", RUNNING, 1, 0)] * 30}
    found = findings(lambda rank, step: [ASLEEP] * 20 + extras.get(rank, []), steps=40)
    assert found == [("straggler", [1], "data_loading"), ("straggler", [2], "host_compute")]
