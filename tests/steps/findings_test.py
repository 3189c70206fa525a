"""Each kind of slowness, in made-up jobs of 60 steps whose usual work is 10 ms."""

import random

import pytest

from tests.report.jobs import MS, SECOND, report
from tests.steps.loops import Loop, simple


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
