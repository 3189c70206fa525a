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


@pytest.mark.parametrize(
    ("name", "verdict", "culprits", "stages"),
    [
        ("stall_2", "missing", [1], {"absent": [1], "launched": [0]}),
        ("blocked_stream_4", "missing", [2], {"queued": [2], "launched": [0, 1, 3]}),
        ("across_4", "deadlock", [2], {"absent": [2], "launched": [0, 1, 3]}),
        ("order_2", "mismatch", [0, 1], {"queued": [1], "launched": [0]}),
        ("crash_4", "dead", [2], {"absent": [2]}),
        ("count_4", "mismatch", [2], {}),
    ],
)
def test_journals_from_a_real_gpu(name, verdict, culprits, stages, tmp_path):
    """Scenes of gpu_faults.c on an H200 with NCCL 2.28, killed with SIGKILL."""
    folder = shutil.copytree(Path(__file__).with_name("data") / name, tmp_path / name)
    answer = ask(folder)
    assert (answer["verdict"], answer["culprits"], answer["live"]) == (verdict, culprits, False)
    assert {stage: answer["findings"][0]["collective"][stage] for stage in stages} == stages
    assert commtrace("hang", folder).stdout.startswith(f"{verdict}: {answer['message']}.\n")
