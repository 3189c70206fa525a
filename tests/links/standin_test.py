"""The plugin and the agent at work, with stand-ins for NCCL's proxy and for NVML."""

import pytest

from tests.hang.jobs import ask, running
from tests.links.checks import assert_stopped, links, of_kind, report
from tests.support import DEFAULT_MPI, built, commtrace, mpi_program, trace
from tests.support.archive import load


def with_standins(ailments=""):
    return {"LD_LIBRARY_PATH": built("tests/links/standin/libcuda.so.1").parent, "STANDIN_NVML": ailments}


def play(*scene, env=None, ranks=3, **options):
    return trace([mpi_program("tests/links/proxy", DEFAULT_MPI), *scene], env, mpi=DEFAULT_MPI, ranks=ranks, **options)


def test_the_journal_does_not_grow_with_the_chunks():
    few, many = play("chunks", 40).folder, play("chunks", 4000).folder
    assert {pair: row["bytes"] for pair, row in links(report(many)).items()} == dict.fromkeys(
        [(0, 1), (1, 2), (2, 0)], 5 * 2 * 4000 * 1000
    )
    small, large = (sum(path.stat().st_size for path in folder.glob("journal/*/*.ctj")) for folder in (few, many))
    assert large - small < 3 * 5 * 4 * 4000 / 10


def test_what_one_rank_relays_for_another_is_that_ones_traffic():
    result = report(play("relay", 3).folder)
    assert {pair: row["bytes"] for pair, row in links(result).items()} == dict.fromkeys([(0, 1), (1, 2), (2, 0)], 30000)


def test_links_can_be_turned_off():
    assert report(play("chunks", 3, env={"COMMTRACE_LINKS": "off"}).folder)["links"] == []


def test_a_stopped_link_is_still_known_when_its_records_have_been_dropped():
    program = [mpi_program("tests/links/proxy", DEFAULT_MPI), "stop", 600000]
    with running(DEFAULT_MPI, 3, program, {"COMMTRACE_KEEP": "0"}, "1s") as job:
        job.wait_for(lambda _: job.folder.with_name("log").read_text().count("asleep") == 3)
        job.wait_for(lambda _: report(job.folder)["summary"]["dropped_calls"] > 0)
        transfer = assert_stopped(job.ask())
    assert (transfer["sent_bytes"], transfer["received_bytes"]) == (5000, 3000)


def read_until(readings, ailments, ranks, scene="idle", **options):
    """A busy machine may hold the agent up, and then the job has to be longer."""
    for milliseconds in (3500, 8000, 20000):
        folder = play(scene, milliseconds, env=with_standins(ailments), ranks=ranks, **options).folder
        commtrace("convert", folder)
        counts = [len(values) for (_, gauge), values in load(folder).readings.items() if gauge == "power"]
        if len(counts) == ranks and min(counts) >= readings:
            return folder
    raise AssertionError(f"the agent made too few readings: {counts}")


def test_each_sick_gpu_is_named_and_no_other():
    folder = read_until(3, "hot1,ecc2,lost3,capped4,unlinked5,misused6,shared6", ranks=7)
    found = {finding["rank"]: finding for finding in of_kind(report(folder), "sick_gpu")}
    assert sorted(found) == [1, 2, 3, 4, 5]
    assert found[1]["message"].startswith("GPU 1 of ")
    assert "(PCI 0000:11:00.0, GPU-uuid-1; rank 1) is throttled by heat" in found[1]["message"]
    assert "to 900 MHz where its peers have 1700, at up to 93 C" in found[1]["message"]
    assert "2 uncorrected ECC errors" in found[2]["message"]
    assert "Xid 79 (the GPU has fallen off the bus)" in found[3]["message"]
    assert "throttled by its power limit" in found[4]["message"]
    assert "3 of 4 NVLinks" in found[5]["message"]
    assert [found[rank]["cause"] for rank in (1, 2, 4)] == ["gpu_throttled", "unknown", "gpu_throttled"]
    assert [found[rank]["severity"] for rank in (1, 2, 3)] == ["slow", "fault", "fault"]
    readings = {(place.split()[1], gauge): values for (place, gauge), values in load(folder).readings.items()}
    assert readings["2", "uncorrected ECC errors"] == [0, 2]
    assert readings["6", "other processes"] == [2]
    assert ("7", "power") not in readings


def test_an_error_of_its_gpu_is_told_of_a_rank_that_died():
    answer = ask(read_until(2, "lost1", ranks=2, scene="crash", check=False))
    assert (answer["verdict"], answer["culprits"]) == ("dead", [1])
    assert [(error["device"], error["ranks"], error["xid"]) for error in answer["hardware_errors"]] == [
        ("GPU 1", [1], 79)
    ]
    assert "GPU has failed" in answer["advice"]


@pytest.mark.parametrize("env", [{"STANDIN_NVML": "broken0"}, {"COMMTRACE_HARDWARE": "off"}])
def test_without_nvml_only_its_evidence_is_missing(env):
    traced = play("idle", 1300, env={**with_standins(), **env}, ranks=2)
    assert not list(traced.folder.glob("journal/*/*.readings"))
    assert report(traced.folder)["doubts"] == []


def test_the_doctor_says_what_can_be_read():
    def said(ailments):
        return next(
            line
            for line in commtrace("doctor", env=with_standins(ailments), check=False).stdout.splitlines()
            if "NVML" in line
        )

    assert said("").split(maxsplit=2) == ["ok", "NVML", "tells the health of 8 x Stand-in, but not of: PCIe"]
    assert said("broken0").startswith("note") and "Driver Not Loaded" in said("broken0")
