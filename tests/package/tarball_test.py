"""The tarball's tree works wherever it is put."""

import re
import shutil
import tarfile

import pytest

from tests.package.trees import TARBALL, assert_traces, shared_tree, unpack
from tests.support import DEFAULT_MPI, mpi_command, mpi_environment, run
from tests.support.archive import load


def test_its_folder_is_named_for_the_release():
    version = run([shared_tree() / "bin/commtrace", "--version"]).stdout.split()[1]
    assert shared_tree().name == f"commtrace-{version}"


def test_everyone_can_read_it_and_only_its_owner_can_change_it():
    with tarfile.open(TARBALL) as archive:
        assert {(entry.mode, entry.uid) for entry in archive} == {(0o644, 0), (0o755, 0)}


@pytest.mark.parametrize("name", ["bin/commtrace", "lib/libcommtrace.so"])
def test_the_tracer_needs_only_the_c_library(name):
    dynamic = run(["readelf", "-d", shared_tree() / name]).stdout
    needed = re.findall(r"\(NEEDED\).*\[(.+)]", dynamic)
    assert "libc.so.6" in needed
    assert [library for library in needed if not re.match(r"lib(c|m|dl|pthread|rt)\.so|ld-linux", library)] == []
    assert not re.search("RPATH|RUNPATH", dynamic)


def test_a_moved_tree_traces_and_converts(tmp_path):
    assert_traces(unpack().rename(tmp_path / "else-where"))


def test_the_library_finds_its_converter_through_a_link(tmp_path):
    (tmp_path / "libcommtrace.so").symlink_to(shared_tree() / "lib/libcommtrace.so")
    assert_traces(shared_tree(), {"LD_PRELOAD": "libcommtrace.so", "LD_LIBRARY_PATH": tmp_path})


def test_the_program_finds_its_library_through_a_link(tmp_path):
    (tmp_path / "commtrace").symlink_to(shared_tree() / "bin/commtrace")
    bench = [shared_tree() / "bin/commtrace-bench", "allreduce", "--backend", "mpi", "-e", "8", "-n", "30"]
    command = [tmp_path / "commtrace", "run", "-o", tmp_path / "trace", "--", *mpi_command(DEFAULT_MPI, 2, bench)]
    run(command, mpi_environment(DEFAULT_MPI))
    assert load(tmp_path / "trace").counts(rank=1)["MPI_Allreduce"] >= 30


def test_the_installed_headers_include_only_each_other():
    headers = {path.name: path.read_text() for path in (shared_tree() / "include/commtrace").iterdir()}
    included = {name for text in headers.values() for name in re.findall(r'#include "(.+)"', text)}
    assert included == set(headers) - {"nvshmem_count.h", "phases.h", "phases.f90"}


def test_each_licence_that_the_notice_names_is_there():
    folder = shared_tree() / "share/doc/commtrace"
    named = set(re.findall(r"[\w-]+\.txt", (folder / "NOTICE").read_text()))
    assert named == {path.name for path in (folder / "licenses").iterdir()}
    assert "Apache License" in (folder / "LICENSE").read_text()


@pytest.mark.skipif(not shutil.which("modulecmd"), reason="Environment Modules is not installed")
@pytest.mark.parametrize("linked", [False, True])
def test_the_module_puts_the_tree_on_the_paths(linked, tmp_path):
    tree = shared_tree().resolve()
    modules = tree / "share/modulefiles"
    if linked:
        (tmp_path / "commtrace").mkdir()
        (tmp_path / "commtrace/1").symlink_to(*modules.glob("commtrace/*"))
    script = """
        eval "$(modulecmd bash load commtrace)"; type -p commtrace; echo "$LD_LIBRARY_PATH"; echo "$MANPATH"
        eval "$(modulecmd bash unload commtrace)"; echo "$PATH"
    """
    env = {"MODULEPATH": tmp_path if linked else modules, "LD_LIBRARY_PATH": None, "MANPATH": "/usr/share/man"}
    *loaded, path = run(["bash", "-c", script], env).stdout.splitlines()
    assert loaded == [f"{tree}/bin/commtrace", f"{tree}/lib", f"{tree}/share/man:/usr/share/man"]
    assert str(tree) not in path
