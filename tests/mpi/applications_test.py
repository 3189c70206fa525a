"""Real applications from Debian give their usual results, and archives in which every message is paired."""

import json
import re
import shutil
from pathlib import Path

import pytest

from tests.support import MPIS, commtrace, mpirun, trace
from tests.support.archive import load


def installed(path):
    return path if path and Path(path).exists() else pytest.skip("the application is not installed")


def complaints(traced):
    findings = json.loads(commtrace("report", traced.folder, "--json").stdout)["findings"]
    return [finding["message"] for finding in findings if finding["severity"] != "slow"]


def test_lammps_melt(tmp_path):
    command = [
        installed(shutil.which("lmp")),
        "-log",
        "none",
        "-in",
        installed("/usr/share/lammps/examples/melt/in.melt"),
    ]
    traced = trace(command, mpi="openmpi")
    plain = mpirun("openmpi", 2, command, cwd=tmp_path)

    def thermodynamics(output):
        return re.search(r"Step(.*)Loop time", output, re.DOTALL)[1]

    assert thermodynamics(traced.stdout) == thermodynamics(plain.stdout)
    assert complaints(traced) == []
    archive = load(traced)
    counts = archive.counts()
    # What Score-P 6.0 counts in the LAMMPS of Debian 12.
    if "29 Sep 2021" in traced.stdout or "23 Jun 2022" in traced.stdout:
        assert len(archive.messages) == 2112
        assert (counts["MPI_Allreduce"], counts["MPI_Bcast"], counts["MPI_Wait"]) == (180, 128, 2034)
    assert len(archive.messages) == counts["MPI_Send"] + counts["MPI_Sendrecv"] > 2000


@pytest.mark.parametrize("mpi", MPIS)
def test_scalapack_lu_in_fortran(mpi, tmp_path):
    program = installed(next(Path("/usr/lib").glob(f"*/scalapack/{mpi}-tests/xdlu"), None))
    problem = ["'LU'", "'MPI'", "'LU.out'", 6, 1, 60, 60, 1, 4, 1, 2, 1, 2, 2, "1 2", "2 1", 3.0, "F"]
    (tmp_path / "LU.dat").write_text("".join(f"{line}\n" for line in problem))
    traced = trace([program], mpi=mpi, cwd=tmp_path)
    assert "2 tests completed and passed" in traced.stdout
    archive = load(traced)
    assert archive.messages
    assert not archive.problems
    assert complaints(traced) == []


def test_hpc_challenge_which_mostly_polls(tmp_path):
    program = installed(shutil.which("hpcc"))
    lines = Path(installed("/usr/share/doc/hpcc/examples/_hpccinf.txt")).read_text().splitlines()
    lines[5], lines[7], lines[10], lines[11] = "100 Ns", "20 NBs", "1 Ps", "2 Qs"
    (tmp_path / "hpccinf.txt").write_text("\n".join(lines) + "\n")
    traced = trace([program], mpi="openmpi", cwd=tmp_path, timeout=240)
    assert complaints(traced) == []
    archive = load(traced)
    assert "Success=1" in (tmp_path / "hpccoutf.txt").read_text()
    assert archive.messages
    assert archive.counts()["MPI_Testany"] > len(archive.calls("MPI_Testany"))
