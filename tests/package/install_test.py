"""tools/install. A stand-in for Bazel points it at the tarball that is built already."""

import shutil

import pytest

from tests.package.trees import TARBALL, contents, shared_tree
from tests.support import built, run


@pytest.fixture
def install(tmp_path):
    checkout = tmp_path / "checkout"
    (checkout / "tools/setup.d").mkdir(parents=True)
    for name in ("tools/install", "tools/setup.d/common.sh", ".bazelversion"):
        shutil.copy(built(name), checkout / name)
    for name, script in {"setup": "", "bazel": f"[ $1 != info ] || echo {TARBALL.parents[2]}"}.items():
        (checkout / "tools" / name).write_text(f"#!/bin/sh\n{script}\n")
        (checkout / "tools" / name).chmod(0o755)
    return lambda prefix: run([checkout / "tools/install", prefix], {"HOME": tmp_path}, cwd=tmp_path, check=False)


@pytest.mark.parametrize("prefix", ["opt/ct", "./opt/ct/", "~/opt/ct"])
def test_it_installs_the_tree(install, tmp_path, prefix):
    assert install(prefix).returncode == 0
    assert contents(tmp_path / "opt/ct") == contents(shared_tree())


def test_it_leaves_the_prefix_and_running_jobs_alone(install, tmp_path):
    prefix = tmp_path / "prefix"
    (prefix / "lib64").mkdir(parents=True)
    (prefix / "lib").symlink_to("lib64")
    (prefix / "bin").mkdir(0o700)
    (prefix / "lib/libcommtrace.so").write_text("old")
    with (prefix / "lib/libcommtrace.so").open() as in_use:
        assert install(prefix).returncode == 0
        assert in_use.read() == "old"
    assert (prefix / "lib64/libcommtrace.so").read_bytes().startswith(b"\x7fELF")
    assert (prefix / "bin").stat().st_mode & 0o777 == 0o700


@pytest.mark.parametrize("prefix", ["my tools", "a:b"])
def test_a_path_that_cannot_be_preloaded_is_refused(install, tmp_path, prefix):
    result = install(prefix)
    assert result.returncode == 1
    assert "no space or colon" in result.stderr
    assert not (tmp_path / prefix).exists()
