"""MPI over TCP between network namespaces, whose links are shaped by the kernel."""

import json
import subprocess

import pytest

from tests.hang.jobs import Job
from tests.links.checks import assert_stopped, links, of_kind, report, the_slow_link
from tests.support import DEFAULT_MPI, bench_path, built, mpi_command, mpi_environment, preload_path, run, started
from tests.support.archive import load

UNSHARE = ["unshare", "--user", "--map-root-user", "--net", "--mount", "--uts"]
RATE = 200e6 / 8
SHIFT = ["shift", "-b", "512K", "-e", "512K", "-w", 2, "-c", 0]


@pytest.fixture
def command(tmp_path):
    trial = (
        "PATH=$PATH:/sbin; ip link add name one type veth && tc qdisc add dev one root htb && ip link add type bridge"
    )
    if DEFAULT_MPI != "openmpi" or run([*UNSHARE, "sh", "-c", trial], check=False).returncode != 0:
        pytest.skip("this needs Open MPI, and the right to shape links in network namespaces")

    def make(ranks, exceptions, *arguments):
        env = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": tmp_path / "trace"}
        hosts = ",".join(f"n{rank}" for rank in range(ranks))
        launch = mpi_command("openmpi", ranks, ["--host", hosts, bench_path(), "--backend", "mpi", *arguments], env)
        return [*UNSHARE, built("tests/links/hosts.sh"), tmp_path, "200mbit", exceptions, *launch]

    return make


@pytest.fixture
def traced(command, tmp_path):
    def make(*arguments):
        run(command(*arguments), mpi_environment("openmpi"))
        return report(tmp_path / "trace")

    return make


@pytest.mark.parametrize(("ranks", "factor", "size", "iterations"), [(3, 2, 2**21, 12), (4, 10, 2**19, 8)])
def test_a_slow_link_is_named_with_its_direction(traced, ranks, factor, size, iterations):
    result = traced(ranks, f"1>2={200 // factor}mbit", *SHIFT, "-b", size, "-e", size, "-n", iterations)
    finding = the_slow_link(result)
    assert "(on n1) to rank 2 (on n2)" in finding["message"]
    assert "the adapter wire of n1" in finding["advice"] or result["summary"]["seconds"] < 3
    assert links(result)[1, 2]["bytes"] == (iterations + 2) * size
    assert links(result)[1, 2]["bandwidth"] == pytest.approx(RATE / factor, rel=0.35)


def test_a_late_rank_is_no_slow_link(traced):
    result = traced(4, "", *SHIFT, "-n", 16, "--late-rank", 2, "--late-ms", 100)
    assert of_kind(result, "slow_link") == []
    assert [finding["ranks"] for finding in of_kind(result, "straggler")] == [[2]]


def test_a_healthy_run_raises_nothing_and_has_the_counters_of_its_ports(traced, tmp_path):
    assert of_kind(traced(3, "", *SHIFT, "-n", 110), "slow_link") == []
    assert 2**19 < load(tmp_path / "trace").readings["wire on n1", "sent"][-1] < 112 * 2**19 * 1.1


def test_a_link_that_stops_is_named(command, tmp_path):
    argv = command(4, "", *SHIFT, "-n", 50, "--slow-link", "1,2", "--slow-rate", 0, "--fault-at", 4)
    with (
        (tmp_path / "log").open("w") as log,
        started(argv, mpi_environment("openmpi"), stdout=log, stderr=subprocess.STDOUT) as launcher,
    ):
        job = Job(tmp_path / "trace", launcher, ("--patience", "1s"))
        answer = job.wait_for(lambda answer: answer["verdict"] == "network", never=("deadlock", "mismatch"))
    assert assert_stopped(answer)["sent_bytes"] == 2**19


def test_the_check_of_all_pairs_names_the_slow_link_and_the_slow_host(command):
    arguments = ["pairs", "-b", "256K", "-n", 4, "-w", 1]
    env = {**mpi_environment("openmpi"), "OMPI_MCA_odls_base_sigkill_timeout": 0}
    result = run(command(4, "3>0=20mbit 1>0=20mbit 1>2=20mbit 1>3=20mbit", *arguments), env, check=False)
    slow = [line.removeprefix("# SLOW: ").partition(",")[0] for line in result.stdout.splitlines() if "SLOW" in line]
    assert result.returncode == 1
    assert slow == [
        "every link from host n1. Check its adapter and cable",
        *(f"from rank {a} on n{a} to rank {b} on n{b}" for a, b in [(1, 0), (1, 2), (1, 3), (3, 0)]),
    ]


def test_the_check_of_all_pairs_passes_a_sound_network(command):
    result = json.loads(
        run(command(3, "", "pairs", "-b", "1M", "-n", 4, "-w", 1, "--json"), mpi_environment("openmpi")).stdout
    )
    assert [(row["from"], row["to"], row["slow"]) for row in result["results"]] == [
        (a, b, False) for a in range(3) for b in range(3) if a != b
    ]
    assert result["wrong"] == 0
