"""Starts MPI jobs on this machine alone, with more ranks than cores if need be."""

from __future__ import annotations

import functools
import os
import shutil
from pathlib import Path
from typing import Any

import pytest

from tests.support.files import built
from tests.support.process import Argv, Env, Result, run

MPIS = ("openmpi", "mpich")

# The MPI that @mpi stands for, and so the one that commtrace-bench is linked with.
DEFAULT_MPI = os.environ.get("CT_DEFAULT_MPI") or "openmpi"

_SETTINGS = {
    "openmpi": {
        "OMPI_ALLOW_RUN_AS_ROOT": "1",
        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
        "OMPI_MCA_btl": "self,vader",
        "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
        "OMPI_MCA_hwloc_base_binding_policy": "none",
        "OMPI_MCA_mpi_yield_when_idle": "1",
        "OMPI_MCA_oob_tcp_if_include": "lo",
        "OMPI_MCA_osc": "^ucx",
        "OMPI_MCA_plm_rsh_agent": "false",
        "OMPI_MCA_pml": "ob1",
        "OMPI_MCA_rmaps_base_oversubscribe": "1",
        "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    },
    "mpich": {
        "HYDRA_IFACE": "lo",
        "HYDRA_LAUNCHER": "fork",
        "UCX_TLS": "self,sysv,posix",
    },
}

# Probing for GPUs and OpenCL devices takes longer than most of the tests.
_COMMON_SETTINGS = {"HWLOC_COMPONENTS": "-cuda,-gl,-nvml,-opencl"}


@functools.cache
def _launcher(flavour: str) -> str | None:
    """Bazel names the launcher. Elsewhere it is looked for on PATH."""
    named = os.environ.get(f"CT_MPIEXEC_{flavour.upper()}")
    if named is not None:
        return named
    found = shutil.which(f"mpiexec.{flavour}") or shutil.which("mpiexec")
    is_mpich = found and "HYDRA" in run([found, "--version"], check=False).stdout
    return found if bool(is_mpich) == (flavour == "mpich") else None


def _require(flavour: str) -> str:
    return _launcher(flavour) or pytest.skip(f"{flavour} is not installed")


def mpi_program(name: str, flavour: str) -> Path:
    """What ct_mpi_program built for one MPI. Skips the test if that MPI is not installed."""
    _require(flavour)
    stem, dot, extension = name.partition(".")
    return built(f"{stem}_{flavour}{dot}{extension}")


def mpi_environment(flavour: str) -> dict[str, str]:
    return {**_COMMON_SETTINGS, **_SETTINGS[flavour]}


def mpi_command(flavour: str, ranks: int, argv: Argv, rank_env: Env | None = None) -> list[Any]:
    """A launcher's command line, to be run with mpi_environment(). Only the ranks see `rank_env`."""
    command = [_require(flavour), "-n", ranks]
    for name, value in (rank_env or {}).items():
        command += ["-x", f"{name}={value}"] if flavour == "openmpi" else ["-genv", name, value]
    return [*command, *argv]


def mpirun(
    flavour: str, ranks: int, argv: Argv, env: Env | None = None, *, rank_env: Env | None = None, **options: Any
) -> Result:
    """Runs an MPI job with the options of run()."""
    return run(mpi_command(flavour, ranks, argv, rank_env), {**mpi_environment(flavour), **(env or {})}, **options)
