"""Steps and findings in made-up training jobs, whose hosts queue a step and then wait for the GPU."""

import pytest

from tests.otf2.journals import NCCL, NCCL_WORLD, STREAM, SUM, args
from tests.report.jobs import MS, US, Job, column

CUDA = 4
SYNCHRONIZE, ABORT = 400, 401
GPU_TIMING, SAMPLE_IS_OVER = 66, 1


class Training:
    def __init__(self, size=4):
        self.job, self.now = Job(size), MS
        for rank in self.job.ranks:
            rank.use_nccl()
            rank.define(3, SYNCHRONIZE, CUDA, 88, 0, text="cudaDeviceSynchronize")
            rank.define(3, ABORT, NCCL, 9, 0, text="ncclCommAbort")

    def step(self, host=lambda rank: 0, idle=lambda rank: 0, gpu=lambda rank: 40, timed=True, untimed=(), ends=True):
        """A rank works on the host, its GPU stands idle and then computes, and all reduce. Times are milliseconds."""
        queued = [self.now + 20 * US + host(rank.rank) * MS for rank in self.job.ranks]
        begins = [time + 100 * US + idle(rank) * MS for rank, time in enumerate(queued)]
        arrivals = [time + gpu(rank) * MS for rank, time in enumerate(begins)]
        self.now = max(arrivals) + MS
        for rank, time, begin, arrival in zip(self.job.ranks, queued, begins, arrivals):
            if rank.rank in untimed:
                words = args(NCCL_WORLD, 1024, reduction=SUM, extra=8192, stream=STREAM)
                rank.call(time + 100, time + 110, "ncclAllReduce", words)
                continue
            if timed:
                rank.compute(time, begin, arrival)
            rank.nccl_all_reduce(time + 100, arrival, self.now)
            rank.say("e", time + 200, SYNCHRONIZE)
            if ends:
                rank.say("l", self.now + US)

    def report(self):
        self.job.END = self.now + MS
        return self.job.report()


def slow(report):
    return [(row["kind"], row["ranks"], row["cause"]) for row in report["findings"] if row["first_step"] is not None]


def test_a_gpu_that_stands_idle_with_work_in_its_queue_is_no_straggler():
    training = Training(6)
    for _ in range(20):
        training.step(gpu=lambda rank: 100 if rank == 0 else 40, idle=lambda rank: 55 * (rank == 3))
    assert slow(training.report()) == [("straggler", [0], "gpu_compute")]


def test_a_rank_whose_kernels_are_no_longer_timed_is_neither_blamed_nor_hides_a_straggler():
    training = Training()
    for step in range(30):
        training.step(host=lambda rank, step=step: 100 * (rank == 3 and step >= 15), untimed=[1] * (step >= 5))
    assert slow(training.report()) == [("straggler", [3], "unknown")]


def test_between_samples_work_is_not_divided_between_host_and_gpu():
    training = Training(2)
    for step in range(12):
        for rank in training.job.ranks if step == 6 else ():
            rank.define(GPU_TIMING, 0, SAMPLE_IS_OVER, time=training.now + 2 * US)
        training.step(timed=step < 6)
    steps = training.report()["steps"][1:]
    assert [row["gpu_work_seconds"] for row in steps] == [pytest.approx(0.04, rel=0.01)] * 5 + [None] * 6
    assert [row["work_seconds"] for row in steps] == pytest.approx([0.04] * 11, rel=0.01)


@pytest.mark.parametrize("is_aborted", [False, True])
def test_the_step_in_which_a_job_hangs_does_not_count(is_aborted):
    training = Training(2)
    for step in range(6):
        training.step(gpu=lambda rank, step=step: 9000 if step == 5 else 40, ends=step < 5 or is_aborted)
    for rank in training.job.ranks:
        rank.exits = False
        if is_aborted:
            rank.say("t", 1)
            rank.say("e", training.now - MS, ABORT, NCCL_WORLD)
            rank.say("l", training.now + 2 * US)
    assert training.report()["summary"]["steps"] == 5


def test_a_pipeline_is_one_although_its_hosts_queue_whole_steps():
    job = Job(2)
    for now in range(MS, 600 * MS, 50 * MS):
        for rank, calls in zip(job.ranks, ("SSRR", "RRSS")):
            if now == MS:
                rank.use_nccl()
            for i, call in enumerate(calls):
                words = args(NCCL_WORLD, 4096, 1 - rank.rank, stream=STREAM)
                begin = now + (i + 1) * 10 * MS
                rank.launch(now + 100 * i, "ncclSend" if call == "S" else "ncclRecv", words, begin, begin + MS)
    assert column(job.report()["communicators"], "role").count("pipeline_parallel") == 1
