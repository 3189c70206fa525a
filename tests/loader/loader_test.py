"""However a library is loaded or its functions are found, calls are traced once and the program behaves as before."""

import json
import re
import sys

import pytest

from tests.mpi.expected import check_known
from tests.support import MPIS, built, commtrace, mpi_program, mpirun, preload_path, run, trace
from tests.support.archive import load

each_mpi = pytest.mark.parametrize("mpi", MPIS)


def python(code):
    """ctypes loads with RTLD_LOCAL, and finds every function with dlsym on the handle."""
    return [sys.executable, "-c", f"from ctypes import *\n{code}"]


def library(name):
    return f"CDLL('{built(f'tests/loader/lib{name}.so')}')"


def unchanged(command):
    traced = trace(command)
    assert traced.stdout == run(command).stdout
    return traced


@each_mpi
def test_mpi_inside_a_local_plugin(mpi):
    plugin = mpi_program("tests/loader/libplugin.so", mpi)
    check_known(load(trace(python(f"assert CDLL('{plugin}').run() == 0"), mpi=mpi)))


OUT_OF_REACH = """
import os
libc = CDLL(None)
libc.dlopen.restype = libc.dlmopen.restype = libc.dlsym.restype = c_void_p
handle = c_void_p(libc.{opening})
assert CFUNCTYPE(c_int)(libc.dlsym(handle, b"run"))() == 0
{ending}
"""


@pytest.mark.parametrize(
    ("opening", "ending"),
    [
        ("dlopen(PATH, os.RTLD_NOW | os.RTLD_DEEPBIND)", "os._exit(0)"),
        ("dlopen(PATH, os.RTLD_LAZY | os.RTLD_DEEPBIND)", ""),
        ("dlopen(PATH, os.RTLD_LAZY | os.RTLD_DEEPBIND)", "libc.dlclose(handle); os._exit(0)"),
        ("dlmopen(c_long(-1), PATH, os.RTLD_LAZY)", ""),
    ],
    ids=["at once", "lazily", "lazily and closed", "in a namespace"],
)
def test_a_module_whose_calls_pass_the_wrappers_by_is_named(opening, ending):
    opening = opening.replace("PATH", f"b'{built('tests/loader/libunseen.so')}'")
    traced = trace(python(OUT_OF_REACH.format(opening=opening, ending=ending)))
    warning = "libunseen.so is loaded with RTLD_DEEPBIND or dlmopen, so its calls of MPI_Barrier"
    assert traced.stderr.count(warning) == 1
    assert warning in json.dumps(json.loads(commtrace("report", traced.folder, "--json").stdout)["doubts"])


def test_the_same_module_loaded_plainly_gets_no_warning():
    opening = f"dlopen(b'{built('tests/loader/libunseen.so')}', os.RTLD_LAZY)"
    traced = trace(python(OUT_OF_REACH.format(opening=opening, ending="libc.dlclose(handle)")))
    assert "RTLD_DEEPBIND" not in traced.stderr
    assert load(traced).counts() == {"MPI_Barrier": 1}


@each_mpi
def test_mpi_through_dlsym_on_a_handle(mpi):
    libraries = run([mpi_program("tests/mpi/known_c", mpi)], {"LD_TRACE_LOADED_OBJECTS": "1"}).stdout
    path = re.search(r"libmpi(ch|_abi)?\.so\S* => (\S+)", libraries)[2]
    world = (
        "byref(c_char.in_dll(mpi, 'ompi_mpi_comm_world'))"
        if mpi == "openmpi"
        else 0x101
        if "_abi" in path
        else 0x44000000
    )
    code = f"mpi = CDLL('{path}'); mpi.MPI_Init(None, None); mpi.MPI_Barrier({world}); mpi.PMPI_Finalize()"
    archive = load(trace(python(code), mpi=mpi))
    assert archive.counts() == {"MPI_Init": 2, "MPI_Barrier": 2, "MPI_Finalize": 2}
    assert [(c.op, c.ranks) for c in archive.collectives] == [("BARRIER", [0, 1])]


@each_mpi
@pytest.mark.parametrize("place", ["before", "behind", "in the program"])
def test_beside_another_profiling_tool(mpi, place, tmp_path):
    ours, tool = preload_path(), mpi_program("tests/loader/libtool.so", mpi)
    program = mpi_program("tests/loader/with_tool" if place == "in the program" else "tests/mpi/known_c", mpi)
    preloads = {"before": f"{tool}:{ours}", "behind": f"{ours}:{tool}", "in the program": ours}[place]
    result = mpirun(mpi, 2, [program], rank_env={"LD_PRELOAD": preloads, "COMMTRACE_DIR": tmp_path / "trace"})
    assert result.stdout.count("the tool saw 1") == 2
    check_known(load(tmp_path / "trace"))


def test_unknown_mpi_gets_times_and_one_message():
    send = "mpi.MPI_Send(b'\\1', 2, c_long(3 << 40), 4, 5, c_long(6 << 40))"
    traced = unchanged(python(f"mpi = {library('strange_mpi')}; print(mpi.MPI_Init(), {send}, mpi.MPI_Barrier(None))"))
    assert traced.stdout == "0 21 0\n"
    assert traced.stderr.count("libstrange_mpi.so is not recognised") >= 1
    archive = load(traced)
    assert archive.counts() == {"MPI_Init": 1, "MPI_Send": 1, "MPI_Barrier": 1}
    assert not archive.records("Mpi*")
    assert len([problem for problem in archive.problems if "not recognised" in problem]) == 1


def test_probes_find_no_library_that_is_not_there():
    traced = unchanged([built("tests/loader/probe")])
    assert "default MPI_Send: absent, an error" in traced.stdout
    assert "MPI_Finalize: absent" in traced.stdout
    assert not traced.stderr
    assert not traced.folder.exists()


def test_probes_find_no_function_that_the_library_lacks():
    names = "('ncclGroupStart', 'ncclAllReduce')"
    code = f"""
local = {library("copy1")}
print([hasattr(handle, name) for handle in (local, CDLL(None)) for name in {names}])
CDLL(local._name, RTLD_GLOBAL)
print([hasattr(CDLL(None), name) for name in {names}])"""
    assert unchanged(python(code)).stdout == "[True, False, False, False]\n[True, False]\n"


@pytest.mark.parametrize("module", ["weak_norelro", "weak_relro"])
def test_weak_references_are_null_where_the_library_lacks_the_function(module):
    code = f"""
module = {library(module)}
print(module.call_present(), module.call_absent(), module.call_absent_from_variable())
print([line.split()[1] for line in open('/proc/self/maps') if 'libweak' in line])"""
    traced = unchanged(python(code))
    assert traced.stdout.startswith("1 -1 -1\n")
    assert load(traced).counts() == {"ncclGroupStart": 1}


def test_weak_references_in_modules_that_threads_open_and_close():
    code = f"""
import _ctypes, concurrent.futures
def use(turn):
    module = {library("weak_relro")} if turn % 2 else {library("weak_norelro")}
    result = module.call_absent()
    _ctypes.dlclose(module._handle)
    return result
print(set(concurrent.futures.ThreadPoolExecutor(4).map(use, range(400))))"""
    assert unchanged(python(code)).stdout == "{-1}\n"


def test_call_through_a_weak_reference_in_a_constructor_fails_with_a_message():
    traced = trace(python(f"import os; os.environ['CT_CALL_EARLY'] = '1'; {library('weak_relro')}"))
    assert "MPI_Finalize failed" in traced.stdout
    assert "called MPI_Finalize, but no loaded library has it" in traced.stderr


def test_lookups_keep_their_callers_scope_and_run_path():
    code = f"""
module = {library("module_copy1")}
for name in (b'copy_number', b'ncclGroupStart', b'ncclGroupEnd'):
    print(module.call_default(name), module.call_next(name))
print(module.open_by_run_path())"""
    assert unchanged(python(code)).stdout == "101 101\n101 101\n-1 -1\n102\n"


def test_each_module_reaches_its_own_copy_of_a_library():
    modules = f"[{library('module_copy1')}, {library('module_copy2')}]"
    traced = unchanged(python(f"print([module.call_directly() for module in {modules} * 2])"))
    assert traced.stdout == "[101, 102, 101, 102]\n"
    assert load(traced).counts() == {"ncclGroupStart": 4}


def test_each_handle_reaches_its_own_copy_of_a_library():
    code = f"print({library('copy2')}.ncclGroupStart(), {library('module_copy1')}.call_directly(), "
    traced = unchanged(python(code + f"{library('copy1')}.ncclGroupStart())"))
    assert traced.stdout == "2 101 1\n"
    assert "which two loaded libraries have" in traced.stderr
    assert load(traced).counts() == {"ncclGroupStart": 2}


def test_library_that_forwards_to_another_through_dlsym():
    code = f"""
module = {library("module_forwarder")}
module.open_target(b'{built("tests/loader/libcopy2.so")}')
print(module.call_directly())"""
    traced = unchanged(python(code))
    assert traced.stdout == "202\n"
    assert load(traced).counts() == {"ncclGroupStart": 1}


def test_library_that_is_closed_and_opened_again():
    code = f"""
import _ctypes
for _ in range(2):
    module = {library("module_copy1")}
    print(module.call_directly())
    _ctypes.dlclose(module._handle)"""
    assert load(unchanged(python(code))).counts() == {"ncclGroupStart": 2}
