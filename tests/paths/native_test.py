"""The call paths of C and Fortran programs, and what becomes of them when the binaries change."""

import shutil
from pathlib import Path

import pytest

from tests.paths.marks import at, lines_in, sites, table
from tests.support import MPIS, commtrace, mpi_command, mpi_program, run, trace
from tests.support.archive import load
from tests.support.files import scratch_folder


def native(*marks):
    return tuple(at("native.c", mark) for mark in marks)


def calls_by_path(folder, function):
    return {tuple(lines_in("native.c", row["path"])): row["calls"] for row in sites(folder, function)}


def compile_in(folder, sources, *flags):
    launcher = Path(mpi_command("mpich", 1, [])[0])
    for name, text in sources.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text("#include <mpi.h>\n" + text)
    run([launcher.with_name(launcher.name.replace("mpiexec", "mpicc")), "-g", *sources, *flags], cwd=folder)


def trace_one(argv, env=None):
    return trace(argv, {"COMMTRACE_CONVERT": "off", **(env or {})}, mpi="mpich", ranks=1).folder


@pytest.fixture(scope="module", params=MPIS)
def folder(request):
    program = mpi_program("tests/paths/native", request.param)
    return trace([program], {"COMMTRACE_CONVERT": "off"}, mpi=request.param, ranks=1).folder


def test_every_kind_of_frame_is_passed(folder):
    assert calls_by_path(folder, "MPI_Barrier") == {
        native("wrapper", "solve", "main_solve"): 3,
        native("wrapper", "smooth", "main_smooth"): 3,
        native("wrapper", "inlined", "main_inlined"): 3,
        native("wrapper", "growing", "main_growing"): 3,
        native("wrapper", "aligned", "main_aligned"): 3,
        native("wrapper", "bottom", *["recurse"] * 3, "shallow"): 1,
        native("wrapper", "bottom", *["recurse"] * 254): 1,
        native("wrapper", "thread"): 1,
        native("wrapper", "coroutine"): 1,
    }


def test_polls_from_two_callers_of_one_wrapper_stay_apart(folder):
    assert calls_by_path(folder, "MPI_Iprobe") == {
        native("probe", "first_probe"): 3,
        native("probe", "second_probe"): 3,
    }


def test_setting_moves_the_site_past_a_wrapper(folder):
    assert {row["site"] for row in sites(folder, "MPI_Barrier")} == set(native("wrapper"))
    moved = {row["site"] for row in sites(folder, "MPI_Barrier", {"COMMTRACE_LIBRARY_CODE": "nothing, wrap*"})}
    assert moved == set(native("solve", "smooth", "inlined", "growing", "aligned", "bottom", "thread", "coroutine"))


def test_tree_adds_up_what_lies_below_each_frame(folder):
    rows = table(folder, "paths")
    first = next(i for i, row in enumerate(rows) if row["site"] == at("native.c", "main_solve"))
    branch = [(row["depth"], row["function"], row["calls"]) for row in rows[first : first + 4]]
    assert branch == [(0, "main", 3), (1, "solve", 3), (2, "wrapper", 3), (3, "MPI_Barrier", 3)]
    assert sum(row["calls"] for row in rows if row["depth"] == 0) == table(folder, "summary")["calls"]
    text = commtrace("report", folder, "--table", "paths").stdout
    assert f"\n    solve ({at('native.c', 'solve')}) " in text


def test_exports_have_the_paths(folder, tmp_path):
    wrapper, solve, main = native("wrapper", "solve", "main_solve")
    outline = f"wrapper ({wrapper}) < solve ({solve}) < main ({main})"
    commtrace("convert", folder, "--details")
    assert sum(call["call_path"] == outline for call in load(folder).calls("MPI_Barrier")) == 3
    commtrace("export", folder, "--perfetto", tmp_path / "trace.pftrace")
    assert (tmp_path / "trace.pftrace").read_bytes().count(outline.encode()) == 1
    commtrace("report", folder, "--html", tmp_path / "report.html")
    assert outline.replace("<", "\\u003c") in (tmp_path / "report.html").read_text()
    assert outline in commtrace("report", folder, "--csv", "--table", "sites").stdout


def test_without_paths_only_the_innermost_frame_is_kept():
    folder = trace_one([mpi_program("tests/paths/native", "mpich")], {"COMMTRACE_PATHS": "off"})
    assert calls_by_path(folder, "MPI_Barrier") == {native("wrapper"): 19}


@pytest.mark.parametrize("flavour", MPIS)
def test_fortran_is_named_past_its_binding(flavour):
    folder = trace(
        [mpi_program("tests/paths/model", flavour)], {"COMMTRACE_CONVERT": "off"}, mpi=flavour, ranks=1
    ).folder
    found = {row["site"]: lines_in("model.f90", row["path"])[1] for row in sites(folder, "MPI_Allreduce")}
    assert found == {
        at("model.f90", "pressure"): at("model.f90", "first"),
        at("model.f90", "energy"): at("model.f90", "second"),
    }


def test_plugin_in_the_place_of_another_has_its_own_lines(tmp_path):
    """The send repeats, so that it takes the short cut."""
    work = "void work(void) { for (int i = 0; i < 5; i++) MPI_Send(0, 0, MPI_INT, MPI_PROC_NULL, 7, MPI_COMM_SELF); }\n"
    compile_in(tmp_path, {"first.c": work}, "-shared", "-fPIC", "-o", "first.so")
    compile_in(tmp_path, {"second.c": "\n" + work}, "-shared", "-fPIC", "-o", "second.so")
    plugins = [tmp_path / name for name in ("first.so", "second.so", "first.so")]
    rows = sites(trace_one([mpi_program("tests/paths/native", "mpich"), *plugins]), "MPI_Send")
    assert {row["site"]: row["calls"] for row in rows} == {"first.c:2": 10, "second.c:3": 5}
    assert all(tuple(lines_in("native.c", row["path"])) == native("plugin", "main_plugin") for row in rows)


MAIN = "int main(void) { MPI_Init(0, 0); %s; return MPI_Finalize(); }\n"


def test_files_of_one_name_stay_apart(tmp_path):
    sources = {f"{part}/comm.c": f"void {part}(void) {{ MPI_Barrier(MPI_COMM_SELF); }}\n" for part in ("sea", "air")}
    compile_in(tmp_path, {**sources, "main.c": "void sea(void), air(void);" + MAIN % "sea(); air()"}, "-o", "app")
    assert {row["site"] for row in sites(trace_one([tmp_path / "app"]), "MPI_Barrier")} == {
        "sea/comm.c:2",
        "air/comm.c:2",
    }


@pytest.mark.parametrize("build_id", ["none", "sha1"])
def test_rebuilt_program_never_lends_its_lines(tmp_path, build_id):
    source, flags = MAIN % "MPI_Barrier(MPI_COMM_SELF)", [f"-Wl,--build-id={build_id}", "-o", "app"]
    compile_in(tmp_path, {"app.c": source}, *flags)
    read = trace_one([tmp_path / "app"])
    unread = shutil.copytree(read, scratch_folder() / "trace")
    assert sites(read, "MPI_Barrier")[0]["site"] == "app.c:2"

    compile_in(tmp_path, {"other.c": "\n\n" + source}, *flags)
    assert sites(read, "MPI_Barrier")[0]["site"] == "app.c:2"
    assert sites(unread, "MPI_Barrier")[0]["site"].startswith("app+0x")
    assert any("has changed since it ran" in row["message"] for row in table(unread, "doubts"))


def test_names_travel_with_the_trace(tmp_path):
    compile_in(tmp_path, {"app.c": MAIN % "MPI_Barrier(MPI_COMM_SELF)"}, "-o", "app")
    folder = trace([tmp_path / "app"], mpi="mpich", ranks=1).folder
    (tmp_path / "app").unlink()
    assert sites(shutil.copytree(folder, tmp_path / "copy"), "MPI_Barrier")[0]["site"] == "app.c:2"


def test_stripped_library_gives_the_nearest_frame_with_a_name(tmp_path):
    library = "static void inner(void) { MPI_Barrier(MPI_COMM_SELF); }\nvoid halo(void) { inner(); }\n"
    compile_in(tmp_path, {"halo.c": library}, "-shared", "-fPIC", "-s", "-o", "libhalo.so")
    compile_in(tmp_path, {"app.c": "void halo(void);" + MAIN % "halo()"}, tmp_path / "libhalo.so", "-o", "app")
    (row,) = sites(trace_one([tmp_path / "app"]), "MPI_Barrier")
    assert row["site"].startswith("halo+0x")
    assert lines_in("app.c", row["path"]) == ["app.c:2"]
