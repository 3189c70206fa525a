"""The tables of wrapped functions against each MPI's library and header."""

import fnmatch
import re
from pathlib import Path

import pytest

from tests.support import MPIS, built, mpi_command, mpi_program, mpirun, preload_path, run

pytestmark = pytest.mark.parametrize("mpi", MPIS)

TABLES = ["callback", "collective", "io", "object", "point", "request", "rma", "type"]


def exports(library):
    return {line.split()[-1] for line in run(["nm", "-D", "--defined-only", library]).stdout.splitlines()}


def test_constants_match_the_header(mpi):
    mpirun(mpi, 1, [mpi_program("tests/mpi/abi", mpi)])


def test_every_function_is_wrapped_or_left_alone_on_purpose(mpi):
    needed = run(["ldd", mpi_program("tests/mpi/known_c", mpi)]).stdout
    library = re.search(r"libmpi(ch|_abi)?\.so\S* => (\S+)", needed)[2]
    functions = {name for name in exports(library) if re.fullmatch("MPI_[A-Z][a-z_]+[a-z0-9_]*", name)}
    ours = exports(preload_path())
    patterns = re.sub("#.*", "", built("tests/mpi/left_alone.txt").read_text()).split()
    unlisted = [n for n in functions - ours if not any(fnmatch.fnmatchcase(n.removesuffix("_c"), p) for p in patterns)]
    assert len(functions & ours) > 150
    assert not sorted(unlisted)
    assert all("P" + name in ours for name in functions & ours)


def shape(parameter):
    """How a parameter is passed, and for an array of counts how wide they are."""
    words = re.findall(r"\w+", parameter)
    kind = next(word for word in words if word != "const")
    kind = {"MPI_Count": "int64_t", "MPI_Offset": "int64_t", "MPI_Aint": "int64_t", "intptr_t": "int64_t"}.get(
        kind, kind
    )
    if "*" in parameter or "[" in parameter:
        return f"{kind} array" if words[-1].endswith("counts") else "pointer"
    return "ct_mpi_handle" if kind.startswith("MPI_") else kind


def wrappers():
    for table in TABLES:
        command = ["cc", "-E", "-P", f'-DCT_MPI_TABLE="{built(f"interpose/mpi/{table}.def")}"']
        command += ["-DCT_UNWRAP(...)=__VA_ARGS__", "-DCT_MPI_UNRECORDED(n, p, a, ...)=@ n p a"]
        command += ["-DCT_MPI_FUNCTION(i, w, n, o, f, p, a, ...)=@ n p a", built("interpose/mpi/rows.h")]
        for name, parameters, arguments in re.findall(r"@ (\w+) \(([^)]*)\) \(([^)]*)\)", run(command).stdout):
            yield name, parameters.split(","), re.findall(r"\w+", arguments)


def test_wrappers_pass_on_the_parameters_of_the_header(mpi, tmp_path):
    launcher = Path(mpi_command(mpi, 1, [])[0])
    (tmp_path / "header.c").write_text("#include <mpi.h>\n")
    header = run([launcher.with_name(launcher.name.replace("mpiexec", "mpicc")), "-E", tmp_path / "header.c"]).stdout
    declared = dict(re.findall(r"\bint\s+(MPI_\w+)\s*\(([^)]*)\)", header))
    compared = 0
    for name, parameters, arguments in wrappers():
        assert [re.findall(r"\w+", parameter)[-1] for parameter in parameters] == arguments, name
        if name in declared and name != "MPI_Pcontrol" and arguments != ["unused"]:
            assert list(map(shape, parameters)) == list(map(shape, declared[name].split(","))), name
            compared += 1
    assert compared > 150
