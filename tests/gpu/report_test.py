"""The report of real NCCL runs, whose two ranks may share one GPU."""

import json

import pytest

from tests.support import DEFAULT_MPI, bench_path, commtrace, needs_gpu, trace

pytestmark = needs_gpu

LOOPBACK = {"NCCL_SOCKET_IFNAME": "lo", "NCCL_IB_DISABLE": 1}


def all_reduce(size, *flags):
    """The benchmark's own result, and the report."""
    case = ["allreduce", "--backend", "nccl", "--placement", "out", "-b", size, "-e", size, "-w", 1, "-c", 0, "--json"]
    traced = trace([bench_path(), *case, *flags], LOOPBACK, mpi=DEFAULT_MPI, ranks=2)
    (printed,) = json.loads(traced.stdout[traced.stdout.index("{") :])["results"]
    return printed, json.loads(commtrace("report", traced.folder, "--json").stdout)


def test_the_late_rank_is_named():
    _, report = all_reduce("4K", "-n", 10, "--late-rank", 1, "--late-ms", 50)
    print(report["findings"], report["ranks"], report["waits"], sep="\n")
    found = [(each["kind"], each["rank"], each["function"]) for each in report["findings"]]
    assert found == [("straggler", 1, "ncclAllReduce")]


def test_bus_bandwidth_is_within_a_twentieth_of_the_printed_figure():
    printed, report = all_reduce("64M", "-n", 20)
    (row,) = [each for each in report["bandwidth"] if each["function"] == "ncclAllReduce"]
    print(printed, row, report["findings"], sep="\n")
    assert row["bus_bandwidth"] / 1e9 == pytest.approx(printed["busbw"], rel=0.05)
    assert row["algorithm"]
    assert row["protocol"]
    assert report["findings"] == []
