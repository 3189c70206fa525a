"""The checks on made-up journals, where the times and the pairing of wildcards can be chosen."""

import pytest

from tests.otf2.journals import NCCL_WORLD, NVSHMEM, STATUS, STREAM, TEAM_WORLD, WORLD, args, pair
from tests.report.jobs import MS, SECOND, Job, report

ANY_SOURCE = -2


def kinds(result):
    return [finding["kind"] for finding in result["findings"] if finding["severity"] != "slow"]


def test_an_uneven_all_to_all_is_one_operation_with_its_bytes_counted_once():
    blocks = [[1, 2, 30, 0], [4, 5, 60, 0], [7, 8, 90, 1], [0, 0, 20, 3]]
    job = Job(4)
    for rank in job.ranks:
        rank.use_nccl()
        rank.push(50, "dispatch")
        rank.call(100, 110, "ncclGroupStart")
        for peer in range(4):
            for time, name, count in (
                (200, "ncclSend", blocks[rank.rank][peer]),
                (210, "ncclRecv", blocks[peer][rank.rank]),
            ):
                if count:
                    rank.call(
                        time + 20 * peer, time + 20 * peer + 5, name, args(NCCL_WORLD, count, peer, stream=STREAM)
                    )
        rank.launch(400, "ncclGroupEnd", [], 4000, 5000)
        rank.pop(500)
    result = job.report()
    total = 8 * sum(map(sum, blocks))
    for (row,) in (result["communicators"], result["ranges"]):
        assert (row["operations"], row["gpu_runs"], row["bytes"]) == (4, 4, total)
        assert row["gpu_seconds"] == pytest.approx(4e-6)
    assert {row["pattern"] for row in result["bandwidth"]} == {"all-to-all"}
    assert {row["name"]: row["bytes"] for row in result["functions"] if row["bytes"]} == {
        "ncclSend": total,
        "ncclRecv": total,
    }


@pytest.mark.parametrize(("count", "found"), [(1, ["tiny_messages"]), (64, [])])
def test_a_flood_of_tiny_puts(count, found):
    job = Job(2)
    for rank in job.ranks:
        rank.comm(TEAM_WORLD, range(2), "team", library=NVSHMEM)
    for number in range(1, 10_001):
        job.ranks[0].call(number * 100, number * 100 + 10, "nvshmem_double_put", args(TEAM_WORLD, count, 1))
    assert [finding["kind"] for finding in job.report()["findings"]] == found


def test_a_long_ring_of_sends_is_found_alike_by_any_number_of_threads():
    job = Job(70)
    for rank in job.ranks:
        for step in range(1, 40):
            rank.send(step * 1000 + rank.rank, (rank.rank + 1) % 70)
            rank.receive(step * 1000 + 500, step * 1000 + 600, (rank.rank - 1) % 70)
    folder = job.write()
    alone, shared = (report(folder, "--jobs", jobs)["suspicious"] for jobs in (1, 5))
    assert alone == shared
    assert [(row["kind"], row["rank"], row["count"]) for row in alone] == [("potential_deadlock", 0, 4)]
    assert "70 ranks wait for each other" in alone[0]["detail"]


@pytest.mark.parametrize(("is_wildcard", "found"), [(True, []), (False, ["potential_deadlock"])])
def test_a_wildcard_that_took_the_later_message_could_have_taken_the_earlier(is_wildcard, found):
    job = Job(3)
    job.ranks[2].send(100, 0)
    job.ranks[2].send(200, 1)
    job.ranks[1].receive(300, 310, 2)
    job.ranks[1].send(400, 0)
    for time, source in ((500, 1), (600, 2)):
        words = args(WORLD, 1, ANY_SOURCE if is_wildcard else source)
        job.ranks[0].call(time, time + 10, "MPI_Recv", words, (STATUS, 8, pair(source, 0)))
    assert kinds(job.report()) == found


def test_collectives_in_different_orders_are_a_mismatch():
    job = Job(2, end=60 * SECOND)
    for rank in job.ranks:
        rank.comm(7, range(2), "rows", parent=WORLD)
        rank.enter(MS, "MPI_Barrier", args(7 if rank.rank else WORLD))
        rank.exits = False
    finding = job.report()["findings"][0]
    assert finding["kind"] == "argument_mismatch"
    assert "rows" in finding["message"]
    assert "MPI_COMM_WORLD" in finding["message"]
