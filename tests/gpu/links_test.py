"""Slow and stopped links between ranks that share one GPU and pose as hosts, and the readings of that GPU."""

import pytest

from tests.hang.jobs import running
from tests.links.checks import assert_stopped, of_kind, report, the_slow_link
from tests.support import DEFAULT_MPI, bench_path, needs_gpu, trace
from tests.support.archive import load

pytestmark = [needs_gpu, pytest.mark.parametrize("ranks", [3, 4])]
FLAGS = ["--backend", "nccl", "-b", "16M", "-e", "16M", "-w", 2, "-c", 0, "--placement", "out", "--devices", 0]


def all_reduce(ranks, *flags):
    return trace([bench_path(), "allreduce", *FLAGS, *flags], mpi=DEFAULT_MPI, ranks=ranks).folder


def test_a_slow_link_is_named_and_the_gpu_is_read(ranks):
    folder = all_reduce(ranks, "-n", 8, "--slow-link", "1,2", "--slow-rate", "36M")
    (finding,) = of_kind(report(folder), "slow_link")
    the_slow_link({"findings": [finding]})
    assert any(gauge == "temperature" and 0 < values[0] < 110 for (_, gauge), values in load(folder).readings.items())


def test_a_late_rank_is_no_slow_link(ranks):
    assert of_kind(report(all_reduce(ranks, "-n", 10, "--late-rank", 2, "--late-ms", 100)), "slow_link") == []


def test_a_link_that_stops_is_named_while_the_job_hangs(ranks):
    flags = ["--slow-link", "1,2", "--slow-rate", 0, "--fault-at", 4]
    with running(DEFAULT_MPI, ranks, [bench_path(), "allreduce", *FLAGS, *flags]) as job:
        assert_stopped(job.wait_for(lambda answer: answer["verdict"] == "network", never=("deadlock", "mismatch")))
