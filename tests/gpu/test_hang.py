"""`commtrace hang` on real NCCL jobs with planted faults, whose ranks share one GPU."""

import pytest

from tests.hang.nccl_cases import CASES, check_fault, check_no_fault
from tests.support import built, needs_gpu

pytestmark = [needs_gpu, pytest.mark.parametrize("ranks", [2, 4, 8])]
PROGRAM = "tests/hang/gpu_faults_real"


@pytest.mark.parametrize("scene", CASES)
def test_a_fault_is_named_while_it_lasts_and_after_a_kill(scene, ranks):
    check_fault(built(PROGRAM), scene, ranks, {}, None, CASES[scene])


@pytest.mark.parametrize(("scene", "step"), [("healthy", 12), ("slow", 6)])
def test_a_job_that_moves_is_never_called_deadlocked(scene, step, ranks):
    check_no_fault(built(PROGRAM), scene, ranks, {}, step)
