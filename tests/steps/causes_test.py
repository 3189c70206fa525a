"""Causes, from the samples of real runs."""

import sys

import pytest

from tests.report.jobs import report
from tests.support import built, trace
from tests.support.files import scratch_folder


@pytest.mark.parametrize(
    ("fault", "cause"), [("lock", "blocked"), ("loader", "data_loading"), ("collect", "garbage_collection")]
)
def test_the_cause_and_its_line_are_named(fault, cause):
    plan = scratch_folder() / "plan"
    plan.write_text("20\n" + "".join(f"1 5000 0 5000 {150_000 * (step >= 10)}\n" for step in range(20)))
    job = [sys.executable, built("bench/slow/job.py"), "reduce", "sleep", fault, plan]
    finding = report(trace(job, mpi="openmpi", ranks=2).folder)["findings"][0]
    assert (finding["kind"], finding["ranks"], finding["cause"]) == ("straggler", [1], cause)
    assert (finding["first_step"], finding["last_step"]) == (10, 19)
    assert "planted" in [frame["function"] for frame in finding["path"]]


def untidy(habit):
    return report(trace([sys.executable, built("tests/steps/untidy.py"), habit], mpi="openmpi", ranks=2).folder)


@pytest.mark.parametrize("habit", ["test", "probe"])
def test_a_rank_that_sleeps_between_polls_is_waiting(habit):
    result = untidy(habit)
    finding = result["findings"][0]
    assert (finding["kind"], finding["ranks"], finding["last_step"]) == ("straggler", [1], 23)
    # Evening the work out takes 115 ms off each of twelve steps, and adds 35 ms to the other twelve.
    assert result["summary"]["seconds"] - result["summary"]["balanced_seconds"] > 0.4


def test_a_checkpoint_after_the_last_call_belongs_to_the_step_that_it_ends():
    result = untidy("checkpoint")
    assert result["steps"][12]["seconds"] > 1.4
    assert (result["findings"][0]["kind"], result["findings"][0]["first_step"]) == ("stall", 12)
