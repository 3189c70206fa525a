"""A job on two hosts that share no file system."""

import pytest

from tests.run.jobs import assert_whole, job
from tests.support import built, commtrace, commtrace_path, mpi_command, mpi_environment, run

UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--mount", "--uts"]


def test_the_environment_reaches_the_other_host_and_both_folders_make_one_archive(tmp_path):
    if run([*UNSHARE, "sh", "-c", "PATH=$PATH:/sbin ip link add type veth"], check=False).returncode != 0:
        pytest.skip("network namespaces are not allowed here")
    launch = mpi_command("openmpi", 4, ["--host", "north:2,south:2", job()])
    argv = [built("tests/run/two_hosts.sh"), tmp_path, commtrace_path(), "run", "-o", tmp_path / "out", *launch]
    assert run([*UNSHARE, *argv], mpi_environment("openmpi")).stdout == "done\n"
    for host in ("north", "south"):
        assert len(list(tmp_path.glob(f"{host}/journal/{host}/*.ctj"))) == 2

    commtrace("convert", tmp_path / "north", tmp_path / "south")
    assert assert_whole(tmp_path / "north", ranks=4).clock_error_ns > 0
