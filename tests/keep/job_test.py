"""COMMTRACE_KEEP bounds the journal, and changes no total."""

import functools
import json
import time

import pytest

from tests.cuda import toolkit
from tests.support import built, commtrace, mpi_command, mpi_environment, mpi_program, preload_path, started, trace
from tests.support.archive import load

ROUNDS = 12000
SMALL_SPOOL = {"COMMTRACE_SPOOL": "512K"}


def program():
    return mpi_program("tests/keep/job", "openmpi")


@functools.cache
def kept(size, manner="", rounds=ROUNDS):
    settings = {"COMMTRACE_KEEP": size, **SMALL_SPOOL}
    return trace([program(), rounds, manner], settings, mpi="openmpi", check=manner != "kill")


def report(result):
    return json.loads(commtrace("report", result.folder, "--json").stdout)


def totals(result):
    figures = report(result)
    functions = {row["name"]: (row["calls"], row["bytes"]) for row in figures["functions"]}
    return functions, sorted((row["from"], row["to"], row["messages"], row["bytes"]) for row in figures["matrix"])


def bytes_per_process(result):
    sizes = {}
    for path in result.folder.glob("journal/*/*.ctj"):
        name = path.name.split(".")[0]
        sizes[name] = sizes.get(name, 0) + path.stat().st_size
    return max(sizes.values())


@pytest.mark.parametrize("size", ["300K", "0"])
def test_totals_equal_those_of_a_whole_journal(size):
    assert totals(kept(size)) == totals(kept("all"))
    assert totals(kept(size))[0]["MPI_Bcast"] == (2 * ROUNDS, 2 * ROUNDS * 8)


@pytest.mark.parametrize("manner", ["kill", "threads"])
def test_totals_hold_after_a_kill_and_with_threads(manner):
    results = [kept(size, manner, ROUNDS // 4) for size in ("1", "all")]
    assert report(results[0])["summary"]["dropped_calls"] > 0
    assert totals(results[0]) == totals(results[1])
    assert load(results[0]).messages


def test_communicators_without_end_share_their_totals_once_they_are_freed():
    bounded, whole = (kept(size, "comms", 9000) for size in ("100K", "all"))
    figures = report(bounded)
    assert totals(bounded) == totals(whole)
    assert [finding for finding in figures["findings"] if finding["severity"] == "fault"] == []
    assert json.loads(commtrace("hang", bounded.folder, "--json").stdout)["verdict"] == "finished"
    heirs = [row for row in figures["communicators"] if "other freed ones" in row["name"]]
    assert sum(row["calls"] for row in heirs) > 1000


def test_totals_of_gpu_work_from_threads_and_graphs():
    results = [toolkit.traced("graph" + " threads" * 3 + " blas memory", COMMTRACE_KEEP=size) for size in ("0", "all")]
    runs = [{row["name"]: row["gpu_runs"] for row in report(result)["kernels"]} for result in results]
    assert runs[0] == runs[1]
    assert runs[0]["kernel"] == 31000
    assert totals(results[0]) == totals(results[1])


def test_totals_of_nccl_graphs_without_cupti():
    result = trace([built("tests/nccl/scenarios"), 2, "graph", 100], {"COMMTRACE_KEEP": 0, "COMMTRACE_GPU": "comm"})
    rows = {row["name"]: row for row in report(result)["functions"]}
    assert [rows["ncclSend"][column] for column in ("calls", "operations", "gpu_runs")] == [4, 202, 202]
    assert totals(result)[1] == [(0, 1, 101, 4 * (601 + 60300)), (1, 0, 101, 4 * (601 + 60300))]


def test_the_journal_is_bounded():
    assert bytes_per_process(kept("all")) > 3 << 20
    assert bytes_per_process(kept("300K")) < 900 << 10
    assert bytes_per_process(kept("0")) < 32 << 10


def test_the_folder_stays_as_it_is_once_the_job_has_ended(tmp_path):
    def files():
        return {path.name: (path.stat().st_size, path.stat().st_mtime_ns) for path in tmp_path.glob("journal/*/*")}

    settings = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": tmp_path, "COMMTRACE_CONVERT": "off"}
    command = mpi_command("openmpi", 2, [program(), 30 * ROUNDS])
    with started(command, {**settings, **mpi_environment("openmpi")}) as job:  # Leaving this ends the agent.
        assert job.wait(120) == 0
        at_the_end = files()
        time.sleep(2)
        assert at_the_end
        assert files() == at_the_end


def test_the_archive_of_the_end_is_valid_and_says_what_it_is():
    archive = load(kept("300K"))
    assert 0 < len(archive.messages) < 3 * ROUNDS
    assert archive.counts()["MPI_Finalize"] == 2
    assert any("COMMTRACE_KEEP" in problem for problem in archive.problems)
    assert len([message for message in archive.messages if message.tag == 100]) == 2
    # A message that was paired with the wrong round would have another size at its two ends, which load() checks.
    assert {message.tag for message in archive.messages} >= {0, 1, 2, 5}


def test_what_was_dropped_is_no_finding():
    kinds = [{finding["kind"] for finding in report(kept(size))["findings"]} for size in ("300K", "all")]
    assert kinds[0] - kinds[1] <= {"straggler"}
    assert report(kept("300K"))["suspicious"] == report(kept("all"))["suspicious"] == []


@pytest.mark.parametrize("size", ["300K", "0"])
def test_a_hang_is_still_diagnosed(size, tmp_path):
    settings = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": tmp_path, "COMMTRACE_KEEP": size, **SMALL_SPOOL}
    with started(mpi_command("openmpi", 2, [program(), ROUNDS, "hang"]), {**settings, **mpi_environment("openmpi")}):
        deadline = time.monotonic() + 120
        while True:
            answer = commtrace("hang", tmp_path, "--json", check=False).stdout
            verdict = json.loads(answer)["verdict"] if answer else "running"
            if verdict not in ("running", "unknown") or time.monotonic() > deadline:
                break
            time.sleep(0.2)
    assert verdict in ("deadlock", "missing")
    assert "#5" in answer
