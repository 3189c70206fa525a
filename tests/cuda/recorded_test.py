"""Converts journals that were recorded on an H200 with CUDA 13.0, by the tests in tests/gpu.

They also hold this release to reading the journals of earlier ones, so add to them but do not replace them.
"""

import shutil
from collections import Counter

import pytest

from tests.support import built, commtrace
from tests.support.archive import load

BYTES = 8 << 16


@pytest.fixture
def recorded(tmp_path):
    def convert(name):
        folder = shutil.copytree(built(f"tests/cuda/recorded/{name}"), tmp_path / name)
        commtrace("convert", folder)
        return load(folder)

    return convert


@pytest.mark.parametrize("name", ["daxpy", "daxpy_cupti_12"])
def test_daxpy(recorded, name):
    archive = recorded(name)
    assert [[r.name[:4] for r in call.gpu] for call in archive.calls("cublasDaxpy")] == [["axpy"]] * 3
    assert [region.duration for region in archive.gpu("spin")] == pytest.approx([1e7] * 3, rel=0.5)
    copies = [(call.gpu[0]["direction"], call.gpu[0]["bytes"]) for call in archive.calls("cudaMemcpy")]
    assert copies == [("host to device", BYTES), ("device to host", BYTES)]
    assert not archive.problems


def test_graph(recorded):
    (call,) = recorded("graph").calls("cublasDaxpy")
    assert [region["replayed"] for region in call.gpu] == [1] * 1000


def test_managed_memory(recorded):
    migrations = [region for region in recorded("managed").gpu() if region.kind == "migration"]
    assert sum(region["bytes"] for region in migrations if region["direction"] == "host to device") >= BYTES


def test_torch(recorded):
    calls = [call for call in recorded("torch").calls("cublas*") if "flops" in call.attributes]
    assert [(call.parent.name, call["flops"] >> 25) for call in calls] == [("mm", 1), ("bmm", 4), ("linear", 1)]
    assert all(call.gpu for call in calls)


def test_killed(recorded):
    archive = recorded("killed")
    assert Counter(region.name for region in archive.gpu()) == {"brief": 14, "spin": 1}
    assert [region.name for region in archive.cut_short] == ["cudaDeviceSynchronize"]
