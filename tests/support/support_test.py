"""The MPI programs that the rules build can be launched, and no process outlives its test."""

import sys
import time
from pathlib import Path

import pytest

from tests.support import MPIS, mpi_program, mpirun, run


@pytest.mark.parametrize("flavour", MPIS)
@pytest.mark.parametrize("program", ["size_c", "size_fortran"])
def test_ranks_form_one_job(flavour, program):
    result = mpirun(flavour, 3, [mpi_program(f"tools/rules/tests/{program}", flavour)])
    assert result.stdout.split() == ["3"] * 3


@pytest.mark.parametrize("flavour", MPIS)
def test_rank_env_reaches_the_ranks(flavour):
    assert mpirun(flavour, 1, ["printenv", "WORD"], rank_env={"WORD": "two words"}).stdout == "two words\n"


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


def test_an_orphan_in_its_own_session_is_killed():
    script = "import subprocess; print(subprocess.Popen(['sleep', '600'], start_new_session=True).pid)"
    pid = int(run([sys.executable, "-c", script]).stdout)
    deadline = time.monotonic() + 30
    while is_alive(pid) and time.monotonic() < deadline:
        time.sleep(0.01)
    assert not is_alive(pid)


def test_running_out_of_time_fails_even_unchecked():
    with pytest.raises(AssertionError, match="did not end"):
        run(["sleep", "600"], timeout=0.1, check=False)
