"""What `commtrace hang` must say of each scene of gpu_faults.c, with the real NCCL or the stand-in."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from tests.hang.jobs import Answer, Job, running
from tests.support import DEFAULT_MPI
from tests.support.process import Env


@dataclass(frozen=True)
class Case:
    verdict: str
    words: str
    is_symmetric: bool = False  # two ranks that disagree are both named


CASES = {
    "stall": Case("missing", "entered ncclAllReduce #4 on dp.* in its own code"),
    "skip": Case("missing", "never entered ncclAllReduce #4 on dp.* went on to ncclCommDestroy"),
    "across": Case("deadlock", "ncclAllReduce #4 on dp.* in MPI_Barrier", is_symmetric=True),
    "blocked_stream": Case("missing", "enqueued ncclAllReduce #4 on dp, but the GPU has not started it"),
    "crash": Case("dead", "died first"),
    "count": Case("mismatch", "the count of ncclAllReduce #4 on dp.* 512 x float32", is_symmetric=True),
    "type": Case("mismatch", "the type of ncclAllReduce #4 on dp.* int32", is_symmetric=True),
    "root": Case("mismatch", "the root of ncclBroadcast #4 on dp", is_symmetric=True),
    "operation": Case("mismatch", "the operation of collective #4 on dp.* ncclAllGather", is_symmetric=True),
    "order": Case("mismatch", "disagree on the order of collectives", is_symmetric=True),
    "absent_from_init": Case("missing", "entered ncclCommInitRankConfig for tp"),
}

# The launcher leaves the survivors of a crash alone for this long.
_SETTINGS = {"OMPI_MCA_odls_base_sigkill_timeout": 60}


def check_fault(program: Path, scene: str, ranks: int, env: Env, patience: str | None, case: Case) -> None:
    culprit = ranks // 2
    expected = (case.verdict, [0, 1] if case.is_symmetric and ranks == 2 else [culprit])

    def is_named(answer: Answer) -> bool:
        return (answer["verdict"], answer["culprits"]) == expected and bool(re.search(case.words, answer["message"]))

    with running(DEFAULT_MPI, ranks, [program, scene, culprit], {**_SETTINGS, **env}, patience) as job:
        job.wait_for(is_named, never=() if case.verdict == "deadlock" else ("deadlock",))
        assert is_named(job.kill()), job.text()


def _has_reached(answer: Answer, step: int) -> bool:
    operations = [place["operation"] or {} for rank in answer["ranks"] for place in rank["places"]]
    return any((operation.get("sequence") or 0) >= step for operation in operations) or any(
        (collective["sequence"] or 0) >= step for collective in answer["collectives"]
    )


def _watch(job: Job, step: int) -> Answer:
    """A busy machine may make a rank late, which is no fault."""
    never = ("deadlock", "mismatch", "dead")
    return job.wait_for(lambda answer: answer["verdict"] == "running" and _has_reached(answer, step), never)


def check_no_fault(program: Path, scene: str, ranks: int, env: Env, step: int) -> None:
    with running(DEFAULT_MPI, ranks, [program, scene, 1], env) as job:
        assert _watch(job, step)["culprits"] == []
        killed = job.kill()
        assert not killed["culprits"] or not killed["certain"], job.text()
        assert killed["verdict"] not in ("deadlock", "mismatch"), job.text()
