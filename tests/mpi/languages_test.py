"""One preload gives the same nine messages and the same calls from every language, under each MPI."""

import sys

import pytest

from tests.mpi.expected import check_known
from tests.support import MPIS, built, mpi_program, run, trace
from tests.support.archive import load


@pytest.mark.parametrize("mpi", MPIS)
@pytest.mark.parametrize("language", ["c", "cxx", "mpif", "mpi", "mpi_f08"])
def test_compiled_languages(mpi, language):
    check_known(load(trace([mpi_program(f"tests/mpi/known_{language}", mpi)], mpi=mpi)))


def test_mpi4py():
    ask = "import mpi4py; mpi4py.rc.initialize = False; from mpi4py import MPI; print(MPI.get_vendor())"
    mpi = "openmpi" if "Open MPI" in run([sys.executable, "-c", ask]).stdout else "mpich"
    check_known(load(trace([sys.executable, built("tests/mpi/known.py")], mpi=mpi)))
