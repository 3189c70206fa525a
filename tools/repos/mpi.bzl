"""Finds an MPI by asking its compiler wrapper.

The repository's defs.bzl has `MPI`, with the flavour and the paths of the programs ("" for those that are absent).
"""

load(
    ":find.bzl",
    "SEARCH_VARIABLES",
    "flag_values",
    "folder_linkopts",
    "header_folder",
    "header_library",
    "link_headers",
    "output_words",
    "program_path",
    "variable",
    "write_absent",
    "write_found",
)

def _inspect(ctx, command):
    """What a compiler wrapper says of its MPI, or None if there is no such wrapper."""
    mpicc = program_path(ctx, command)
    flags = output_words(ctx, [mpicc, "-show"]) if mpicc else []
    headers = header_folder(ctx, "mpi.h", flag_values(flags, "-I")) if flags else None
    if not headers:
        return None
    flavour = "openmpi" if "OPEN_MPI" in ctx.read(headers + "/mpi.h") else "mpich"
    return struct(mpicc = ctx.path(mpicc), flags = flags, headers = headers, flavour = flavour)

def _find(ctx):
    default = variable(ctx, "MPICC") or "mpicc"
    wanted = ctx.attr.flavour
    named = variable(ctx, wanted.upper() + "_MPICC")
    commands = [named] if named else [default, "mpicc." + wanted] if wanted else [default]
    found = [_inspect(ctx, command) for command in commands]
    return ([mpi for mpi in found if mpi and wanted in ("", mpi.flavour)] + [None])[0]

def _sibling(mpi, program):
    """Another program of the same MPI. Debian tells them apart by a suffix, and lets each plain name point anywhere."""
    paths = [mpi.mpicc.dirname.get_child(name) for name in [program + "." + mpi.flavour, program]] if mpi else []
    return ([str(path) for path in paths if path.exists] + [""])[0]

def _mpi_impl(ctx):
    mpi = _find(ctx)
    programs = {program: _sibling(mpi, program) for program in ["mpicc", "mpicxx", "mpiexec", "mpifort"]}
    ctx.file("defs.bzl", "MPI = %r\n" % struct(flavour = mpi.flavour if mpi else "", **programs))
    if not mpi:
        setting = ctx.attr.flavour.upper() + "_MPICC" if ctx.attr.flavour else "MPICC"
        write_absent(ctx, [ctx.name], "run tools/setup or set %s to its mpicc" % setting)
        return

    link_headers(ctx, mpi.headers, ["mpi"])
    folders = [flag for folder in flag_values(mpi.flags, "-L") for flag in folder_linkopts(ctx, folder)]
    write_found(ctx, [header_library(
        ctx.name,
        defines = ["MPICH_SKIP_MPICXX", "OMPI_SKIP_MPICXX"],
        linkopts = folders + [flag for flag in mpi.flags if flag.startswith(("-l", "-pthread"))],
    )])

mpi_repository = repository_rule(
    implementation = _mpi_impl,
    attrs = {"flavour": attr.string(values = ["", "mpich", "openmpi"], doc = "Empty for whichever is the default.")},
    configure = True,
    environ = SEARCH_VARIABLES + ["MPICC", "MPICH_MPICC", "OPENMPI_MPICC"],
    local = True,
)
