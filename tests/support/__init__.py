"""What the end-to-end tests share. It needs only the standard library and pytest, so it also works on a GPU node."""

from tests.support.files import ROOT, built
from tests.support.gpu import has_gpu, needs_gpu
from tests.support.mpi import DEFAULT_MPI, MPIS, mpi_command, mpi_environment, mpi_program, mpirun
from tests.support.process import environment, run, started
from tests.support.product import Trace, bench_path, commtrace, commtrace_path, preload_path, trace

__all__ = [
    "DEFAULT_MPI",
    "MPIS",
    "ROOT",
    "Trace",
    "bench_path",
    "built",
    "commtrace",
    "commtrace_path",
    "environment",
    "has_gpu",
    "mpi_command",
    "mpi_environment",
    "mpi_program",
    "mpirun",
    "needs_gpu",
    "preload_path",
    "run",
    "started",
    "trace",
]
