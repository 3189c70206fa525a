"""NVTX: the program's ranges come into the trace, and wrapped calls go out to another tool."""

import re

import pytest

from tests.cuda.toolkit import settings
from tests.support import DEFAULT_MPI, bench_path, built, trace
from tests.support.archive import load

TOOL = {"NVTX_INJECTION64_PATH": built("tests/cuda/libnvtx_tool.so")}


def ranges(*arguments, **changes):
    return trace([built("tests/cuda/ranges"), *arguments], settings(**changes))


@pytest.mark.parametrize("tool", [{}, TOOL], ids=["alone", "with a tool"])
def test_the_programs_ranges_are_regions(tool):
    archive = load(ranges(**tool))
    assert {region.name for region in archive.ranges()} == {
        *("outer", "wide é€😀", "registered", "mark", "domain mark"),
        *("across threads", "overlapping", "left open"),
    }
    (call,) = archive.calls("cublasDaxpy")
    assert [call.parent.name, call.parent.parent.name] == ["wide é€😀", "outer"]
    (registered,) = archive.ranges("registered")
    assert "solver" in registered.location.name
    assert registered.begin <= call.begin <= call.end <= registered.end
    (first,), (second,) = archive.ranges("across threads"), archive.ranges("overlapping")
    assert first.begin < second.begin < first.end < second.end


def test_a_pop_ends_a_range_of_its_own_domain_however_that_was_pushed():
    archive = load(ranges("unevenly"))
    (outer,), (inside,), (outside,) = (archive.ranges(name) for name in ("outer", "inside", "outside"))
    assert outer.begin <= inside.begin <= outer.end <= outside.begin
    assert not archive.cut_short


def test_results_are_those_without_a_tool():
    assert "level -2" in ranges().stdout


def test_a_tool_gets_the_programs_ranges_and_ours():
    assert [line for line in ranges(**TOOL).stdout.splitlines() if not line.startswith("CUPTI")] == [
        "push outer",
        "level 41",
        "push solver: registered",
        "push NCCL: NCCL's own",
        "push commtrace: cublasDaxpy 24000 bytes, 2000 FLOP",
        "pop commtrace",
        "pop NCCL",
        "pop solver",
    ]


def test_a_tool_gets_mpi_calls():
    sizes = ["-b", "1K", "-e", "1K", "--placement", "out", "-w", 0, "-n", 3, "-c", 0]
    printed = trace([bench_path(), "allreduce", "--backend", "mpi", *sizes], TOOL, mpi=DEFAULT_MPI, ranks=1).stdout
    pushed = re.findall("push commtrace: (.*)", printed)
    assert pushed.count("MPI_Allreduce 1024 bytes") == 3
    assert pushed[-1] == "MPI_Finalize"
    assert printed.count("pop commtrace") == len(pushed)


def test_ranges_can_be_left_out():
    archive = load(ranges(COMMTRACE_LIBRARIES="cublas"))
    assert archive.calls("cublasDaxpy")
    assert not archive.ranges()


def test_a_pause_does_not_upset_the_nesting():
    archive = load(ranges("pause", COMMTRACE_CUDA_PROFILER="on"))
    assert [region.name for region in archive.ranges()] == ["recorded", "still inside"]
    assert archive.ranges("still inside")[0].parent.name == "recorded"


def test_a_missing_tool_is_named():
    result = ranges(NVTX_INJECTION64_PATH="/no/tool.so")
    assert "/no/tool.so" in result.stderr
    assert load(result).calls("cublasDaxpy")
