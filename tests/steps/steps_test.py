"""Steps and the roles of communicators, in made-up jobs."""

import random

import pytest

from tests.otf2.journals import REQUEST, WORLD, args
from tests.report.jobs import MS, SECOND, US, Job, by, column, late_job
from tests.steps.loops import Loop, simple
from tests.support import commtrace

STEPS = 60


def plain(loop, step):
    loop.shift(10 * MS)
    loop.reduce()


def micro_batches(loop, step):
    for _ in range(4):
        loop.shift(2500 * US)
    loop.reduce()


def solver(loop, step):
    count = random.Random(step).randrange(3, 12)
    for _ in range(count):
        loop.shift(10 * MS // count)
        loop.reduce()
    loop.meet("MPI_Bcast", count=1)


def checked_now_and_then(loop, step):
    loop.shift(10 * MS)
    if step % 10 == 9:
        loop.reduce()


def evaluated(loop, step):
    loop.reduce(10 * MS, count=4096)
    for _ in range(20 if step % 12 == 11 else 0):
        loop.meet("MPI_Bcast", MS, count=1)


def buckets(loop, step):
    for count in (1024, 4096, 4096, 4096, 2048):
        loop.reduce(2 * MS, count)


def coupled_every_fifth(loop, step):
    loop.shift(10 * MS)
    if step % 5 == 0:
        loop.reduce()


def burst_of_messages(loop, step):
    loop.now += 9 * MS
    for _ in range(100):
        loop.shift()
    loop.reduce()


def flood_of_messages(loop, step):
    loop.now += 4 * MS
    for _ in range(600):
        for rank in loop.job.ranks:
            rank.call(loop.now, loop.now + 9900, "MPI_Send", args(WORLD, 1, -2))
        loop.now += 10 * US
    loop.meet("MPI_Gather", count=1)


def one_call_for_each_neighbour(loop, step):
    for neighbour in range(6):
        loop.shift(10 * MS if neighbour == 0 else 0)


@pytest.mark.parametrize(
    "body",
    [
        plain,
        micro_batches,
        solver,
        checked_now_and_then,
        evaluated,
        buckets,
        coupled_every_fifth,
        burst_of_messages,
        flood_of_messages,
        one_call_for_each_neighbour,
    ],
)
def test_the_main_loop_is_found(body):
    loop = Loop(3)
    for _ in range(20):
        loop.meet("MPI_Allgather", US, count=1)
    for step in range(STEPS):
        body(loop, step)
    report = loop.report()
    assert column(report["steps"], "step") == list(range(STEPS))
    assert report["summary"]["median_step_seconds"] == pytest.approx(0.01, rel=0.03)
    assert [finding["kind"] for finding in report["findings"] if finding["severity"] != "advice"] == []


@pytest.mark.parametrize(("before", "after", "long_step"), [(10, 0, 20), (0, 10, 19)])
def test_an_occasional_call_is_in_the_step_whose_work_comes_before_it(before, after, long_step):
    loop = Loop(2)
    for step in range(30):
        if step == 20:
            loop.meet("MPI_Gather", before * MS, count=1, transfer=500 * MS)
        loop.reduce((after if step == 20 else 10) * MS)
    assert [row["step"] for row in loop.report()["steps"] if row["seconds"] > 0.5] == [long_step]


def test_the_passes_of_a_middle_loop_are_no_steps():
    chance, loop = random.Random(2), Loop(2)
    for step in range(15):
        for _ in range(3 if step % 5 in (0, 3) else 2):
            for _ in range(chance.randint(8, 14)):
                loop.shift(MS)
            loop.reduce()
        loop.meet("MPI_Bcast", count=1)
    assert loop.report()["summary"]["steps"] == 15


def test_a_first_step_counts_although_its_gradients_are_grouped_in_another_way():
    loop = Loop(2)
    for step in range(12):
        loop.shift(10 * MS)
        for count in (1024, 2048, 4096, 8192) if step else (15360,):
            loop.reduce(MS, count)
    assert loop.report()["summary"]["steps"] == 12


def test_a_few_calls_of_the_set_up_are_no_steps():
    loop = Loop(2)
    for others in (0, 2, 0, 0):
        loop.meet("MPI_Bcast", 5 * MS, count=1)
        for _ in range(others):
            loop.shift(MS)
            loop.reduce(MS)
            loop.meet("MPI_Allgather", MS, count=1)
    assert loop.report()["summary"]["steps"] == 0


def test_a_step_is_divided_as_the_mean_rank_spends_it():
    row = simple(lambda rank, step: 30 if rank == 1 else 10).report()["steps"][7]
    parts = [row[f"{key}seconds"] for key in ("", "host_work_", "wait_", "transfer_")]
    assert parts == pytest.approx([0.03001, 0.015, 0.015, 0.00001])


def test_warm_up_is_set_apart_and_is_no_finding():
    report = simple(lambda rank, step: 10 + (900 if step < 2 and rank == 1 else 0)).report()
    assert column(report["steps"][:3], "phase") == ["warm-up", "warm-up", "steady"]
    assert (report["summary"]["warm_up_steps"], report["summary"]["p90_step_seconds"]) == (2, 0.01001)
    assert report["findings"] == []


def test_steps_select_every_table_and_keep_their_numbers():
    report = simple(lambda rank, step: 10 if step < 30 else 40).report("--steps", " 40 - 49")
    assert column(report["steps"], "step") == list(range(40, 50))
    assert by(report["functions"])["MPI_Allreduce"]["calls"] == 40
    assert (report["summary"]["median_step_seconds"], report["findings"]) == (0.04001, [])


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--steps", "9-3"], 2, "such as 20-40"),
        (["--steps", "70-"], 1, "steps 0 to 59"),
        (["--step-at", "nowhere.c:1"], 1, "nowhere.c:1"),
    ],
)
def test_steps_that_do_not_exist_are_refused(flags, status, words):
    result = commtrace("report", simple(lambda rank, step: 1).write(), *flags, check=False)
    assert (result.returncode, words in result.stderr) == (status, True)


def test_a_range_can_be_named_as_the_step():
    steps = late_job().report("--step-at", "st*p")["steps"]
    assert column(steps, "begin_seconds") == [step * 60 * MS + 10 for step in range(10)]


def test_very_many_steps_share_rows():
    report = simple(lambda rank, step: 0.2, steps=20_500, size=1).report("--table", "summary,steps")
    assert (report["summary"]["steps"], set(column(report["steps"], "steps"))) == (20_500, {2})
    assert report["summary"]["median_step_seconds"] == pytest.approx(0.00021, rel=0.02)


def test_a_host_that_runs_ahead_leaves_the_timing_of_steps_to_its_gpu():
    job = Job(2, end=SECOND)
    for rank in job.ranks:
        rank.use_nccl()
        for step in range(20):
            rank.nccl_all_reduce(MS + step * 100 * US, (10 + 30 * step) * MS, (39 + 30 * step) * MS)
    report = job.report()
    assert (report["summary"]["steps"], report["summary"]["median_step_seconds"]) == (20, pytest.approx(0.03))


def roles(report):
    return {tuple(row["members"]): row["role"] for row in report["communicators"]}


def test_tensor_and_data_parallel_groups_are_told_apart():
    loop = Loop()
    for rank in loop.job.ranks:
        rank.comm(10 + rank.rank // 2, [rank.rank & 2, rank.rank | 1], "", parent=WORLD)
        rank.comm(20 + rank.rank % 2, [rank.rank % 2, rank.rank | 2], "", parent=WORLD)
    for _ in range(12):
        for _ in range(10):
            loop.reduce(MS, 2048, lambda rank: 10 + rank // 2)
        for _ in range(2):
            loop.reduce(MS, 4096, lambda rank: 20 + rank % 2)
    report = loop.report()
    tensor, data = "tensor_parallel", "data_parallel"
    assert roles(report) == {(0, 1, 2, 3): None, (0, 1): tensor, (2, 3): tensor, (0, 2): data, (1, 3): data}
    assert report["summary"]["steps"] == 12


def test_one_step_with_many_reductions_makes_no_tensor_parallel_group():
    loop = Loop()
    for step in range(21):
        for _ in range(8 if step == 9 else 0):
            loop.reduce(10 * US, 2048)
        loop.shift(10 * US)
        loop.reduce(10 * MS, 2048)
    report = loop.report()
    assert (report["summary"]["steps"], roles(report)) == (21, {(0, 1, 2, 3): "data_parallel"})


@pytest.mark.parametrize(("small", "role"), [(1, "tensor_parallel"), (6, "data_parallel")])
def test_large_reductions_among_many_small_ones_make_no_tensor_parallel_group(small, role):
    loop = Loop()
    for _ in range(12):
        for _ in range(8):
            loop.reduce(MS, 2048)
            for _ in range(small):
                loop.reduce(10 * US)
        loop.reduce(MS, 4096)
    report = loop.report()
    assert (report["summary"]["steps"], roles(report)) == (12, {(0, 1, 2, 3): role})


@pytest.mark.parametrize(("method", "role"), [("shift", "halo"), ("chain", "pipeline_parallel")])
def test_a_ring_is_a_halo_and_a_chain_is_a_pipeline(method, role):
    loop = Loop()
    for _ in range(12):
        getattr(loop, method)(MS)
    assert roles(loop.report()) == {(0, 1, 2, 3): role}


def test_two_stages_that_send_and_receive_at_once_are_a_pipeline():
    job = Job(2)
    for now in range(MS, 600 * MS, 50 * MS):
        for rank, groups in zip(job.ranks, (["S", "RS", "RS", "R"], ["R", "RS", "RS", "S"])):
            for i, group in enumerate(groups):
                time = now + 10 * MS * i
                for request, call in enumerate(group, 1):
                    rank.post(time + 20 * request, "MPI_Isend" if call == "S" else "MPI_Irecv", 1 - rank.rank, request)
                rank.wait_all(time + 100, time + US, dict.fromkeys(range(1, len(group) + 1), 1 - rank.rank))
            rank.all_reduce(now + 45 * MS, now + 46 * MS)
    assert roles(job.report()) == {(0, 1): "pipeline_parallel"}


def test_a_header_before_its_data_makes_no_pipeline():
    job = Job(2)
    asker, helper = job.ranks
    for now in range(MS, 120 * MS, 10 * MS):
        for rank, other, start in ((asker, helper, now), (helper, asker, now + 5 * MS)):
            rank.send(start, other.rank, count=12)
            other.receive(start - 100, start + US, rank.rank, count=12)
            rank.call(start + MS, start + MS + 10, "MPI_Isend", args(WORLD, 999, other.rank), (REQUEST, 7))
            rank.wait_all(start + MS + 20, start + MS + 30, {7: other.rank}, count=999)
            other.receive(start + 2 * US, start + MS + US, rank.rank, count=999)
    assert roles(job.report()) == {(0, 1): "halo"}
