"""COMMTRACE_KEEP bounds the journal, and changes no total."""

import functools
import json
import time

import pytest

from tests.support import commtrace, mpi_command, mpi_environment, mpi_program, preload_path, started, trace
from tests.support.archive import load

ROUNDS = 12000
SMALL_SPOOL = {"COMMTRACE_SPOOL": "512K"}


def program():
    return mpi_program("tests/run/keep", "openmpi")


@functools.cache
def kept(size):
    return trace([program(), ROUNDS], {"COMMTRACE_KEEP": size, **SMALL_SPOOL}, mpi="openmpi")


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


def test_the_journal_is_bounded():
    assert bytes_per_process(kept("all")) > 3 << 20
    assert bytes_per_process(kept("300K")) < 900 << 10
    assert bytes_per_process(kept("0")) < 32 << 10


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
    assert not {kind for kind in kinds[0] - kinds[1] if "unpaired" in kind or "never" in kind or "incomplete" in kind}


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
    assert f"#{ROUNDS + 5}" in answer
