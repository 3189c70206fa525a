"""`commtrace hang` on real MPI jobs with planted faults: while they run, and after they were killed."""

import os
import re
import signal
import time
from pathlib import Path

import pytest

from tests.hang.jobs import running
from tests.support import commtrace, mpi_program

SOURCE = Path(__file__).with_name("faults.c").read_text().splitlines()
ALL = "all"


def site(statement):
    (number,) = [number for number, line in enumerate(SOURCE, 1) if statement in line]
    return f"faults.c:{number}"


def play(scene, ranks, culprit, flavour="openmpi", env=None, patience="300ms"):
    return running(flavour, ranks, [mpi_program("tests/hang/faults", flavour), scene, culprit], env, patience)


def has_begun(answer, ranks):
    """Every rank is past the three all-reduces that come before each scene."""

    def is_past(place):
        operation = place["operation"] or {}
        is_prelude = place["function"] == "MPI_Allreduce" and operation["communicator"] == "MPI_COMM_WORLD"
        if is_prelude:
            return operation["sequence"] > 3 or (operation["sequence"] == 3 and place["kind"] == "outside")
        return place["function"] != "MPI_Init_thread"

    traced = [rank for rank in answer["ranks"] if rank["places"]]
    return len(traced) == ranks and all(is_past(rank["places"][0]) for rank in traced)


def has_settled(answer, ranks, kind):
    """Besides the culprits and those that end normally, every rank waits."""
    if not has_begun(answer, ranks) or not answer["findings"] or answer["findings"][0]["kind"] != kind:
        return False
    finding = answer["findings"][0]
    is_settled = all(rank["places"][0]["seconds"] > 0.3 for rank in answer["ranks"])
    return is_settled and (kind == "mismatch" or len({*finding["culprits"], *finding["waiting"]}) == ranks)


HANGS = [
    (
        "stall",
        2,
        0,
        "mpich",
        "missing",
        "late",
        [0],
        r"rank 0 \(host .*\) has not entered MPI_Allreduce #4 on MPI_COMM_W",
    ),
    ("stall", 8, 5, "openmpi", "missing", "late", [5], "the other 7 have waited .* rank 5 has been in its own code"),
    ("chain", 5, 2, "openmpi", "missing", "late", [2], "rank 2 has been in its own code .* stuck or only slow"),
    ("skip", 3, 2, "mpich", "missing", "gone", [2], "never entered MPI_Allreduce #4.* rank 2 went on to MPI_Finalize"),
    ("skip_to_other", 4, 0, "openmpi", "mismatch", "mismatch", [0], r"rank 0 \(host .*\) called MPI_Barrier"),
    ("order", 7, 3, "openmpi", "mismatch", "order", [3], "never entered MPI_Allreduce #1 on dp.* #1 on tp"),
    ("stray_receive", 6, 5, "openmpi", "deadlock", "cycle", [5], "rank 5 is in MPI_Recv from rank 4 with tag 7, at "),
    ("skip_messages", 3, 2, "openmpi", "deadlock", "cycle", [2], "rank 2 is in MPI_Barrier"),
    ("receive_ring", 2, 0, "mpich", "deadlock", "cycle", ALL, "rank 0 is in MPI_Recv from rank 1"),
    ("send_ring", 4, 0, "openmpi", "deadlock", "cycle", ALL, "rank 0 is in MPI_Send to rank 1"),
    ("synchronous_ring", 3, 0, "openmpi", "deadlock", "cycle", ALL, "MPI_Ssend to rank 1"),
    ("wildcards", 3, 0, "openmpi", "deadlock", "cycle", ALL, "MPI_Recv from any rank"),
    ("probe_ring", 2, 0, "openmpi", "deadlock", "cycle", ALL, "MPI_Probe from rank 1"),
    ("wait_any", 4, 0, "openmpi", "deadlock", "cycle", ALL, "MPI_Waitany for MPI_Irecv from rank"),
    ("poll_ring", 2, 0, "openmpi", "deadlock", "cycle", ALL, "polling in MPI_Test for MPI_Irecv"),
    (
        "sparse_exchange",
        3,
        1,
        "mpich",
        "deadlock",
        "cycle",
        [1],
        "rank 1 is polling in MPI_Test for MPI_Issend .* tag 6",
    ),
    ("sync_spin", 3, 1, "openmpi", "missing", "cycle", [1], "rank 1 is polling in MPI_Win_sync"),
    ("fetch_spin", 3, 1, "openmpi", "missing", "cycle", [1], "rank 1 is polling in MPI_Fetch_and_op"),
    ("held_lock", 3, 1, "openmpi", "deadlock", "cycle", [0, 1], "rank 0 still holds the lock from MPI_Win_lock, at "),
    ("callback_ring", 2, 0, "openmpi", "deadlock", "cycle", ALL, "MPI_Waitany for MPI_Irecv from rank"),
    ("wrong_tag", 4, 1, "openmpi", "missing", "gone", [1], "tag 5.* no receive matches rank 1's MPI_Isend .* tag 6"),
]


@pytest.mark.parametrize("case", HANGS, ids=lambda case: f"{case[0]}-{case[1]}")
def test_a_hang_is_named_while_it_lasts_and_after_a_kill(case):
    scene, ranks, culprit, flavour, verdict, kind, culprits, words = case
    culprits = list(range(ranks)) if culprits is ALL else culprits
    with play(scene, ranks, culprit, flavour) as job:
        live = job.wait_for(
            lambda answer: has_settled(answer, ranks, kind), () if verdict == "deadlock" else ["deadlock"]
        )
        assert (live["verdict"], live["culprits"], live["live"]) == (verdict, culprits, True)
        assert re.search(words, live["message"]), live["message"]
        killed = job.kill()
        assert (killed["verdict"], killed["culprits"]) == (verdict, culprits)
        assert job.text().startswith(f"{verdict}: {killed['message']}.\n")


def test_an_earlier_pause_hides_no_hang():
    # For a moment after the patience has passed, the job may still be `running`. The earlier pause took 4 s.
    def is_overdue(answer):
        return any(finding["waited_seconds"] > 3 for finding in answer["findings"]) and steps_of(answer) == 10

    with play("pause_then_stall", 2, 1) as job:
        live = job.wait_for(is_overdue)
        killed = job.kill()
    assert [(answer["verdict"], answer["culprits"]) for answer in (live, killed)] == [("missing", [1])] * 2


def test_a_deadlock_is_certain_only_once_no_other_thread_could_end_it():
    with play("silent_helper", 2, 1) as helped, play("threaded_ring", 2, 1) as alone:
        alone.wait_for(lambda answer: answer["verdict"] == "deadlock" and answer["certain"])
        answer = helped.wait_for(lambda answer: answer["verdict"] == "deadlock" and answer["ranks"][1]["other_stacks"])
    assert not answer["certain"]


@pytest.mark.parametrize("flavour", ["openmpi", "mpich"])
@pytest.mark.parametrize(
    ("scene", "verdict", "words"),
    [
        ("bad_rank", "dead", "died inside MPI_Send, at .*, which names rank 3"),
        ("truncated", "mismatch", "expected 1 x int32 .* sent 8 x int32"),
        ("failed_assertion", "dead", "died first"),
    ],
)
def test_the_rank_that_ends_the_job_is_named_and_not_one_at_work(scene, verdict, words, flavour):
    with play(scene, 3, 2, flavour, patience="20s") as job:
        answer = job.end()
    assert (answer["verdict"], answer["culprits"]) == (verdict, [2])
    assert 1 not in answer["suspects"]
    assert re.search(words, answer["message"]), answer["message"]
    assert (answer["folder"], answer["slurm_job"]) == (str(job.folder), None)


def test_the_details_name_the_places_and_group_the_ranks():
    with play("stray_receive", 4, 2) as job:
        answer = job.wait_for(lambda answer: has_settled(answer, 4, "cycle"))
    (finding,) = answer["findings"]
    assert (finding["waiting"], finding["suspects"], finding["certain"]) == ([0, 1, 3], [1], True)
    assert (finding["collective"]["absent"], finding["collective"]["entered"]) == ([2], [0, 1, 3])
    assert [(step["rank"], step["function"], step["site"]) for step in finding["chain"]] == [
        (1, "MPI_Allreduce", site("8, MPI_INT, MPI_SUM, comm")),
        (2, "MPI_Recv", site("MPI_Recv(")),
    ]
    assert (finding["cause"]["operation"]["peer"], finding["cause"]["operation"]["tag"]) == (1, 7)
    assert [group["ranks"] for group in answer["groups"]] == [[2], [0, 1, 3]]


@pytest.mark.parametrize(
    ("argument", "ranks", "culprits", "values"),
    [
        ("count", 4, [2], ["8 x int32", "4 x int32"]),
        ("type", 8, [2], ["int32", "float32"]),
        ("reduction", 3, [2], ["sum", "max"]),
        ("root", 5, [2], ["rank 0", "rank 1"]),
        ("type", 2, [0, 1], ["int32", "float32"]),
    ],
)
def test_a_mismatch_names_the_argument_however_the_job_goes_on(argument, ranks, culprits, values):
    with play(argument, ranks, culprits[-1]) as job:
        job.wait_for(
            lambda answer: answer["verdict"] == "mismatch" and (not answer["live"] or has_begun(answer, ranks))
        )
        job.wait_for(
            lambda answer: (
                sum(len(value["ranks"]) for value in answer["findings"][0]["values"]) == ranks or not answer["live"]
            )
        )
        answer = job.kill()
    finding = answer["findings"][0]
    assert (answer["verdict"], finding["argument"]) == ("mismatch", argument)
    assert sorted(value["value"] for value in finding["values"]) == sorted(values)
    if sum(len(value["ranks"]) for value in finding["values"]) == ranks:
        assert answer["culprits"] == culprits
    else:
        assert culprits[-1] in answer["culprits"], "the job aborted before every rank had entered"


@pytest.mark.parametrize(
    ("scene", "flavour", "verdict", "words"),
    [
        ("skip_broadcast", "openmpi", "missing", "never entered MPI_Bcast #4"),
        ("quit", "mpich", "missing", "exited without MPI_Finalize"),
        ("give_up", "mpich", "dead", "called MPI_Abort, at " + site("MPI_Abort")),
    ],
)
def test_a_rank_that_leaves_is_named(scene, flavour, verdict, words):
    with play(scene, 3, 1, flavour) as job:
        answer = job.end()
    assert (answer["verdict"], answer["culprits"]) == (verdict, [1])
    assert words in answer["message"]


def test_the_rank_that_crashed_is_told_from_those_that_the_launcher_killed():
    with play("crash", 4, 3, env={"OMPI_MCA_odls_base_sigkill_timeout": 30}) as job:
        live = job.wait_for(lambda answer: answer["verdict"] == "dead" and answer["findings"][0]["kind"] == "death")
        time.sleep(0.5)  # so that each of the others has clearly outlived it, not just one
        killed = job.kill()
    assert live["culprits"] == killed["culprits"] == [3]
    assert killed["verdict"] == "dead"
    assert [rank["state"] for rank in killed["ranks"]] == ["dead"] * 4


def test_a_rank_that_got_sigkill_is_named_though_mpich_kills_the_others_at_once():
    with play("healthy", 3, 0, "mpich") as job:
        os.kill(job.wait_for(lambda answer: has_begun(answer, 3))["ranks"][1]["pid"], signal.SIGKILL)
        job.end()
        answer = job.wait_for(lambda answer: answer["culprits"])
    assert (answer["verdict"], answer["culprits"]) == ("dead", [1])


def test_no_rank_is_named_when_mpich_kills_them_one_by_one_since_mpiexec_has_gone():
    with play("healthy", 3, 0, "mpich", patience="1min") as job:
        job.wait_for(lambda answer: has_begun(answer, 3))
        job.launcher.kill()
        answer = job.end()
    assert (answer["verdict"], answer["culprits"]) == ("dead", [])


def test_ranks_whose_mpi_cannot_start_are_not_blamed_for_their_arguments():
    leave_early = ["sh", "-c", '[ "$OMPI_COMM_WORLD_RANK" = 1 ] && exec sleep 1; exec "$0" "$@"']
    with running("openmpi", 3, [*leave_early, mpi_program("tests/hang/faults", "openmpi"), "finish", 0]) as job:
        job.wait_for(lambda answer: answer["suspects"] == [1])
        job.launcher.terminate()
        answer = job.end()
    assert (answer["culprits"], answer["suspects"]) == ([], [1])


def test_a_stopped_rank_is_named():
    with play("healthy", 3, 0) as job:
        pid = job.wait_for(lambda answer: has_begun(answer, 3))["ranks"][1]["pid"]
        os.kill(pid, signal.SIGSTOP)
        answer = job.wait_for(lambda answer: answer["ranks"][1]["state"] == "frozen", never=["deadlock", "dead"])
    assert (answer["verdict"], answer["culprits"]) == ("missing", [1])
    assert "rank 1 is frozen" in answer["message"]


@pytest.mark.parametrize("flavour", ["openmpi", "mpich"])
def test_arguments_that_differ_as_mpi_allows_are_no_mismatch(flavour):
    with play("finish", 3, 1, flavour) as job:
        answer = job.end()
        assert job.text() == "finished: every traced rank ran to its end.\n"
    assert (answer["verdict"], answer["culprits"], answer["findings"]) == ("finished", [], [])


def steps_of(answer):
    return max((place["operation"] or {}).get("sequence") or 0 for rank in answer["ranks"] for place in rank["places"])


@pytest.mark.parametrize(("scene", "ranks", "steps"), [("healthy", 4, 300), ("slow", 3, 6)])
def test_a_job_that_moves_is_running_and_nobody_is_blamed_for_killing_it(scene, ranks, steps):
    with play(scene, ranks, 1, patience="20s") as job:
        faults = ["deadlock", "missing", "mismatch", "dead", "unknown"]
        answer = job.wait_for(lambda answer: has_begun(answer, ranks) and steps_of(answer) >= steps, never=faults)
        assert (answer["verdict"], answer["culprits"]) == ("running", [])
        killed = job.kill()
    assert (killed["verdict"], killed["culprits"], killed["findings"][0]["kind"]) == ("dead", [], "killed")


@pytest.mark.parametrize("scene", ["overlap", "listeners"])
def test_ranks_that_may_be_working_beside_their_waits_are_not_deadlocked(scene):
    with play(scene, 2, 0) as job:
        answer = job.wait_for(
            lambda answer: answer["suspects"] == [0, 1] and answer["quiet_seconds"] > 0.6, never=["deadlock"]
        )
    assert (answer["verdict"], answer["culprits"], answer["certain"]) == ("unknown", [], False)


@pytest.mark.parametrize(
    "setting", [{"COMMTRACE_RANKS": "0,2"}, {"COMMTRACE_EXCLUDE": "MPI_Recv"}], ids=["ranks", "filter"]
)
def test_no_rank_is_blamed_for_what_was_not_recorded(setting):
    with play("stray_receive", 3, 1, env=setting) as job:
        answer = job.wait_for(
            lambda answer: (
                answer["findings"] and 1 in answer["suspects"] and answer["findings"][0]["waiting"] == [0, 2]
            ),
            never=["deadlock"],
        )
    assert (answer["verdict"], answer["culprits"]) == ("unknown", [])
    assert answer["doubts"]


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        ([], 2, "needs the output folder"),
        (["absent"], 1, "cannot open the trace absent"),
        (["absent", "--patience", "soon"], 2, "--patience takes a time"),
        (["absent", "--patience", "0"], 2, "--patience takes a time above 0"),
    ],
)
def test_misuse_is_explained(flags, status, words):
    result = commtrace("hang", *flags, check=False)
    assert (result.returncode, result.stdout) == (status, "")
    assert words in result.stderr
