"""Builds a test program once for each MPI."""

load("@mpich//:defs.bzl", _MPICH = "MPI")
load("@openmpi//:defs.bzl", _OPENMPI = "MPI")
load(":cc.bzl", "ct_cc_binary")

MPIS = {"mpich": _MPICH, "openmpi": _OPENMPI}

# MPICH's MPI_STATUSES_IGNORE is the address 1, which GCC takes for an array that is too short.
_COPTS = ["-Wno-unknown-warning-option", "-Wno-stringop-overflow"]

def _fortran_program(name, mpifort, srcs, copts, linkopts = [], **attributes):
    native.genrule(
        name = name + "_build",
        srcs = srcs,
        outs = [name],
        cmd = " ".join([mpifort, "-O1 -g -J $$(mktemp -d)"] + copts + ["$(SRCS) -o $@"] + linkopts),
        executable = True,
        **attributes
    )

def ct_mpi_program(name, srcs, mpis = MPIS.keys(), copts = [], deps = [], **attributes):
    """Builds NAME_openmpi and NAME_mpich from C, C++ or Fortran. NAME stands for those that this machine can build.

    Args:
      name: the program's name. A shared library `libx.so` (`linkshared = True`) gives `libx_mpich.so` and so on.
      srcs: its sources; all Fortran, or none.
      mpis: the MPIs to build it for.
      copts: more compiler flags.
      deps: C libraries; not for Fortran.
      **attributes: passed to each program.
    """
    stem, dot, extension = name.partition(".")
    fortran = srcs[0].lower().endswith((".f", ".f90", ".f08"))
    programs = []
    for flavour in mpis:
        program = stem + "_" + flavour + dot + extension
        mpi = MPIS[flavour]
        if not fortran:
            ct_cc_binary(name = program, srcs = srcs, copts = _COPTS + copts, deps = deps + [Label("@" + flavour)], **attributes)
        elif mpi.mpifort:
            _fortran_program(program, mpi.mpifort, srcs, copts, **attributes)
        if mpi.mpifort if fortran else mpi.flavour:
            programs.append(program)
    native.filegroup(name = name, srcs = programs, **{k: attributes[k] for k in ["testonly", "visibility"] if k in attributes})
