"""commtrace-bench on its MPI back end."""

import json
import shutil

import pytest

from tests.support import DEFAULT_MPI, bench_path, has_gpu, mpi_environment, mpirun, run

QUICK = ["-n", 2, "-w", 1]
EVERYTHING = {
    "allreduce": ["-d", "all", "-o", "all"],
    "gather": ["-d", "all", "-r", "all"],
    "daxpy": [],
    "shift": [],
    "sqrt": ["-r", "all"],
}


def bench(ranks, *arguments, **options):
    return mpirun(DEFAULT_MPI, ranks, [bench_path(), "--backend", "mpi", *QUICK, *arguments], **options)


def results(ranks, *arguments):
    return json.loads(bench(ranks, *arguments, "--json").stdout)["results"]


def alone(*arguments, program=None):
    """Without a launcher, which lingers for seconds after a rank fails."""
    environment = {**mpi_environment(DEFAULT_MPI), "OMPI_MCA_ess_singleton_isolated": "1"}
    return run([program or bench_path(), *arguments], environment, check=False)


def failing(ranks, *arguments):
    return bench(ranks, *arguments, env={"OMPI_MCA_odls_base_sigkill_timeout": "0"}, check=False)


def messages(result):
    return [line for line in result.stderr.splitlines() if line.startswith("commtrace-bench:")]


@pytest.mark.parametrize("ranks", [1, 2, 3])
@pytest.mark.parametrize("workload", EVERYTHING)
def test_results_are_right(workload, ranks):
    rows = results(ranks, workload, "-b", 24, "-e", 30000, "-i", 29976, *EVERYTHING[workload])

    cases = {"allreduce": 8 * 4 * 2, "gather": 12 * ranks * 2, "sqrt": ranks}.get(workload, 1)
    assert len(rows) == 2 * cases
    assert all(row["wrong"] == 0 and row["seconds"] > 0 for row in rows)

    bus_factor = {"allreduce": 2 * (ranks - 1) / ranks, "shift": 1}.get(workload, (ranks - 1) / ranks)
    for row in rows:
        assert row["algbw"] == pytest.approx(row["bytes"] / row["seconds"] / 1e9)
        assert row["busbw"] == (None if workload == "daxpy" else pytest.approx(row["algbw"] * bus_factor))


@pytest.mark.parametrize(
    ("arguments", "wrong"),
    [
        (["allreduce", "-d", "all", "-o", "all"], 1),
        (["gather", "-d", "all", "-r", 1], 2),  # each rank's part
        (["gather", "-r", 0], 1),  # the sender's own
        (["daxpy"], 2),  # the vector and the sum
        (["shift"], 1),
        (["sqrt", "-r", 1], 2),  # a root and the average
        (["sqrt", "-r", 0], 1),
    ],
)
def test_each_check_fails_on_a_corrupted_result(arguments, wrong):
    result = failing(2, *arguments, "-b", "40K", "-e", "40K", "--corrupt-rank", 1, "--json")
    assert result.returncode == 1
    assert {row["wrong"] for row in json.loads(result.stdout)["results"]} == {wrong}


def test_the_table_has_the_columns_of_nccl_tests():
    lines = bench(2, "gather", "-b", "1k", "-e", "16 KiB", "-f", 4, "-d", "Half", "-r", 1).stdout.splitlines()
    rows = [line.split() for line in lines if not line.startswith("#")]
    assert [row[:5] for row in rows] == [
        [str(size), str(size // 4), "half", "none", "1"] for size in (1024, 4096, 16384)
    ]
    assert all(len(row) == 13 and row[8] == row[12] == "0" for row in rows)
    assert "# Out of bounds values : 0 OK" in lines


def test_a_late_rank_delays_every_iteration():
    (row,) = results(2, "allreduce", "-b", 64, "-e", 64, "--placement", "in", "--late-rank", 1, "--late-ms", 100)
    assert row["seconds"] > 0.05
    assert row["wrong"] == 0


@pytest.mark.parametrize("fault", ["--skip-rank", "--stall-rank"])
def test_a_missing_collective_hangs_the_job(fault):
    with pytest.raises(AssertionError, match="did not end"):
        bench(2, "allreduce", "-e", 8, fault, 1, timeout=2)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ([], "no workload"),
        (["allgather"], 'no workload "allgather"'),
        (["shift", "sqrt"], "one workload"),
        (["shift", "--frobnicate"], "--frobnicate is not a flag"),
        (["shift", "-x"], "no flag -x"),
        (["shift", "-b"], "needs a value"),
        (["shift", "-b", "lots"], 'not "lots"'),
        (["shift", "-b", "0"], "above zero"),
        (["shift", "-b", "2M", "-e", "1M"], "is above -e"),
        (["shift", "-e", "2"], "less than one float"),
        (["shift", "-e", "16G"], "more than the 2147483647 elements"),
        (["shift", "-f", "1"], "from 2"),
        (["shift", "-n", "99999999999"], "whole number"),
        (["shift", "-r", "0"], "does not apply to shift"),
        (["shift", "--devices", "0,,1"], "list of"),
        (["shift", "-g", "8"], "start 8 ranks"),
        (["shift", "-n", "3", "--fault-at", "4"], "past the 3"),
        (["shift", "--slow-link", "1"], "such as 1,2"),
        (["shift", "--slow-link", "0->1"], "the ranks are 0 to 0"),
        (["shift", "--slow-rate", "fast"], "bytes a second"),
        (["pairs"], "needs 2 to"),
        (["daxpy", "-d", "float"], "double alone"),
        (["daxpy", "--backend", "nvshmem"], "no nvshmem back end"),
        (["allreduce", "-d", "quad"], "bfloat16"),
        (["allreduce", "-d", "half"], "MPI has no"),
        (["allreduce", "-b", "4", "--mismatch-rank", "0"], "needs -b 8"),
    ],
)
def test_bad_input_is_refused_with_its_cause(arguments, cause):
    result = alone("--backend", "mpi", *arguments)
    assert result.returncode == 2
    assert result.stdout == ""
    (message,) = messages(result)
    assert cause in message


def test_a_slow_link_cannot_be_planted_in_shared_memory():
    result = failing(2, "shift", "-e", 8, "--slow-link", "0:1", "--slow-rate", "1MB/s")
    assert result.returncode != 0
    assert "needs TCP" in messages(result)[0]


@pytest.mark.parametrize(("flag", "start"), [("--help", "Usage: "), ("--version", "commtrace-bench 0.")])
def test_help_and_version_need_no_working_mpi(flag, start):
    broken = {"OMPI_MCA_pml": "missing", "PMI_PORT": "nonsense"}
    assert run([bench_path(), flag], broken).stdout.startswith(start)
    assert bench(2, "shift", flag).stdout.count(start) == 1


def test_three_ranks_give_one_message():
    result = failing(3, "gather", "-r", 3)
    assert result.returncode == 2
    (message,) = messages(result)
    assert "rank 3" in message
    assert "0 to 2" in message


def test_the_driver_needs_no_gpu_library(tmp_path):
    program = shutil.copy(bench_path(), tmp_path)
    needed = run(["readelf", "-d", program]).stdout.lower()
    assert not any(f"[lib{name}" in needed for name in ["cu", "nccl", "nv"])

    chosen = alone("sqrt", "-e", 8, program=program)
    assert chosen.returncode == 0
    assert "backend mpi" in chosen.stdout
    assert "Running on CPUs: there is no bench-nccl.so" in chosen.stdout


@pytest.mark.skipif(has_gpu(), reason="there is a GPU")
@pytest.mark.parametrize("backend", ["nccl", "nvshmem"])
def test_a_gpu_back_end_without_a_gpu_is_refused(backend):
    result = alone("shift", "--backend", backend)
    assert result.returncode == 2
    (message,) = messages(result)
    assert "--backend mpi" in message
