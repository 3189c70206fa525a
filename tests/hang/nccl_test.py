"""`commtrace hang` on NCCL jobs: live ones with the stand-in, and journals that a real GPU left."""

import shutil
from pathlib import Path

import pytest

from tests.hang.jobs import ask
from tests.hang.nccl_cases import CASES, Case, check_fault, check_no_fault
from tests.support import built, commtrace

TIMED = {"COMMTRACE_GPU": "comm"}

# Without CUPTI nothing shows that a thread waits for its stream, so this cycle cannot be proved.
UNPROVED = {"across": Case("missing", "ncclAllReduce #4 on dp.* in MPI_Barrier.* may be waiting for each other")}


@pytest.mark.parametrize(
    ("scene", "ranks", "env"),
    [
        ("stall", 3, {"COMMTRACE_GPU": "off"}),
        ("skip", 2, TIMED),
        ("across", 4, TIMED),
        ("count", 3, TIMED),
        ("order", 3, TIMED),
        ("absent_from_init", 3, TIMED),
    ],
)
def test_a_fault_is_named_while_it_lasts_and_after_a_kill(scene, ranks, env):
    check_fault(built("tests/hang/gpu_faults"), scene, ranks, env, "200ms", {**CASES, **UNPROVED}[scene])


def test_a_healthy_job_is_running():
    check_no_fault(built("tests/hang/gpu_faults"), "healthy", 2, TIMED, step=50)
