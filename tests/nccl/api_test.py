"""Compares nccl.def with the header and the exports of an installed NCCL, which NCCL_HOME may choose."""

import os
import re
from pathlib import Path

import pytest

from tests.support import built, run

HOMES = [Path(home) for home in (os.environ.get("NCCL_HOME"), "/usr/local/cuda", "/usr") if home]
HOME = next((home for home in HOMES if (home / "include/nccl.h").exists()), None)
pytestmark = pytest.mark.skipif(HOME is None, reason="NCCL is not installed")

# These only compute, or tell a constant.
LEFT_OUT = re.compile(
    r"nccl(GetVersion|GetErrorString|GetLastError|ResetDebugInit\w*|Param\w+|Team\w+|\w+Requirement|LLA2ACalcSlots"
    r"|Get\w+(Pointer|LeInfo))"
)
POINTERS = re.compile(r"\*|ncclComm_t|ncclWindow_t|cudaStream_t")


def shapes(parameters):
    """How each parameter is passed."""
    return [
        "pointer"
        if POINTERS.search(p)
        else "size"
        if "size_t" in p
        else "id"
        if re.search("UniqueId|nccl_id", p)
        else "int"
        for p in parameters.split(",")
        if p.strip() not in ("", "void")
    ]


@pytest.fixture(scope="module")
def rows():
    defines = ["-DCT_NCCL(symbol, op, flags, parameters, ...)=@symbol parameters", "-DCT_UNWRAP(...)=__VA_ARGS__"]
    text = run(["cc", "-E", "-P", "-x", "c", *defines, built("interpose/nccl/nccl.def")]).stdout
    return {name: shapes(parameters) for name, parameters in re.findall(r"@(\w+) *\(([^)]*)\)", text)}


def test_parameters_are_passed_as_the_header_says(rows):
    headers = [HOME / "include/nccl.h", *HOME.glob("include/nccl_device/*.h")]
    text = re.sub(r"/\*.*?\*/|//[^\n]*", "", "".join(header.read_text() for header in headers), flags=re.DOTALL)
    declared = {
        name: shapes(parameters) for name, parameters in re.findall(r"ncclResult_t\s+(nccl\w+)\(([^)]*)\)", text)
    }
    common = rows.keys() & declared.keys()
    assert {"ncclAllReduce", "ncclCommInitRank", "ncclGroupEnd"} <= common
    assert {name: rows[name] for name in common} == {name: declared[name] for name in common}


def test_every_export_is_wrapped_or_left_out_on_purpose(rows):
    library = next(HOME.glob("lib*/**/libnccl.so.2"))
    exports = set(re.findall(r" [TW] (nccl\w+)", run(["nm", "-D", "--defined-only", library]).stdout))
    assert "ncclAllReduce" in exports
    assert {name for name in exports - rows.keys() if not LEFT_OUT.fullmatch(name)} == set()
