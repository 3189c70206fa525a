"""Runs pytest files with the system's python3."""

load("@mpi//:defs.bzl", "MPI")
load(":mpi.bzl", "MPIS")

# tests/support/mpi.py starts programs with the launcher of the MPI that they were built for.
_ENVIRONMENT = dict(
    {"CT_MPIEXEC_" + flavour.upper(): mpi.mpiexec for flavour, mpi in MPIS.items()},
    CT_DEFAULT_MPI = MPI.flavour,
)

def ct_pytest(name, srcs, data = [], env = {}, tags = [], **attributes):
    """A test made of pytest files, which can import `tests.support`.

    Args:
      name: the test's name.
      srcs: the test files.
      data: programs, files and Python modules that they use. `tests.support.built()` finds them.
      env: more environment variables.
      tags: more tags.
      **attributes: passed to the test.
    """
    native.sh_test(
        name = name,
        srcs = [Label(":pytest_main.py")],
        args = ["$(rootpath %s)" % source for source in srcs],
        data = srcs + data + [Label("//:pyproject.toml"), Label("//tests/support")],
        env = _ENVIRONMENT | env,
        tags = ["e2e"] + tags,
        **attributes
    )
