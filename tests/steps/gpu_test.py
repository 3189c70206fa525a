"""Steps and findings in made-up training jobs, whose hosts queue a step and then wait for the GPU."""

import random

import pytest

from tests.otf2.journals import COPY, LAUNCH, NCCL, NCCL_WORLD, STREAM, SUM, WORLD, args
from tests.report.jobs import MS, US, Job, column

CUDA = 4
SYNCHRONIZE, ABORT = 400, 401
LAUNCH_OF_COPY, TO_HOST = 2, 2
KERNEL_NAME = 65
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


def test_a_checkpoint_belongs_to_the_step_whose_weights_it_fetches():
    training = Training(2)
    saver = training.job.ranks[0]
    for step in range(20):
        if step == 11:
            saver.note(training.now + 10 * US, LAUNCH, 9999, LAUNCH_OF_COPY, STREAM)
            saver.note(training.now + 15 * US, COPY, training.now + MS, 50 * MS, 9999, 0, 0, 10**8, TO_HOST)
        training.step(host=lambda rank, step=step: 2 + 500 * (rank == 0 and step == 11))
    assert [row["step"] for row in training.report()["steps"] if row["seconds"] > 0.4] == [10]


def test_the_gain_of_a_slow_gpu_includes_the_steps_between_samples():
    training = Training()
    for step in range(20):
        for rank in training.job.ranks if step == 8 else ():
            rank.define(GPU_TIMING, 0, SAMPLE_IS_OVER, time=training.now + 2 * US)
        training.step(gpu=lambda rank: 140 if rank == 1 else 40, timed=step < 8)
    (finding,) = training.report()["findings"]
    assert (finding["ranks"], finding["cause"]) == ([1], "gpu_compute")
    assert finding["gain_seconds"] == pytest.approx(2, rel=0.06)


@pytest.mark.parametrize(("manner", "expected"), [("idle", []), ("gpu", [("imbalance", [0, 1, 2, 3], "gpu_compute")])])
def test_turns_on_a_shared_gpu_are_no_imbalance(manner, expected):
    training = Training()
    for step in range(60):
        times = {"gpu": lambda rank: 10, manner: lambda rank, step=step: 1 + 8 * (rank == step % 4)}
        training.step(**times)
    assert slow(training.report()) == expected


@pytest.mark.parametrize(("milliseconds", "ranks"), [(1800, []), (5000, [[0]])])
def test_a_rank_may_take_a_while_to_load_its_kernels(milliseconds, ranks):
    training = Training()
    for rank in training.job.ranks:
        begin = MS + milliseconds * MS * (rank.rank == 0)
        rank.call(US, 2 * US, "MPI_Barrier", args(WORLD))
        rank.call(begin, (milliseconds + 2) * MS, "MPI_Bcast", args(WORLD, 1, 0, extra=8))
    training.now = (milliseconds + 3) * MS
    for _ in range(20):
        training.step()
    assert [row["ranks"] for row in training.report()["findings"]] == ranks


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


def kernels_alone(runs):
    """The report on a program that makes no calls. Each run is a kernel's number, from 2 to 6, and its nanoseconds."""
    job, now = Job(1), MS
    (rank,) = job.ranks
    rank.use_nccl()
    rank.compute(now, now + US, now + 2 * US)
    for kernel in range(2, 7):
        rank.define(KERNEL_NAME, kernel, text=f"kernel_{kernel}")
    for kernel, ns in runs:
        rank.compute(now + 10 * US, now + 20 * US, now + ns, kernel)
        now += ns
    job.END = now + MS
    return job.report()


@pytest.mark.parametrize("steps", [12, 900])
def test_the_tuning_of_a_kernel_makes_no_steps(steps):
    body = [(kernel, 3 * MS) for kernel in (3, 4, 5, 6)]
    report = kernels_alone([(3, 100 * US), (2, 100 * US)] * 200 + body * steps)
    assert (report["summary"]["steps"], report["findings"]) == (steps, [])
    assert report["summary"]["median_step_seconds"] == pytest.approx(0.012, rel=0.01)


@pytest.mark.parametrize(
    "sizes", [[2] * 300 + [5] * 4, random.Random(1).choices([2, 3, 3, 4], k=300) + [4] * 4], ids=["late", "mixed"]
)
def test_steps_of_few_kernels_are_no_tuning(sizes):
    report = kernels_alone([(kernel, MS) for size in sizes for kernel in range(2, 2 + size)])
    assert report["summary"]["steps"] == len(sizes)


@pytest.mark.parametrize("steps", [30, 300])
def test_a_kernel_may_be_tuned_again_in_the_middle_of_a_run(steps):
    half = [(kernel, 3 * MS) for kernel in (3, 4, 5, 6)] * steps
    assert kernels_alone(half + [(3, 50 * US), (2, 50 * US)] * 150 + half)["summary"]["steps"] == 2 * steps


def test_quick_steps_with_long_checkpoints_are_no_tuning():
    quick, checkpoint = [(2, MS), (3, MS)], [(4, 200 * MS), (5, 200 * MS)]
    assert kernels_alone((quick * 100 + checkpoint) * 4 + quick * 100)["summary"]["steps"] == 500
