"""Archives as input: our own without its journals, those of other tools, and damaged ones."""

import json
import shutil

import otf2
import pytest

from tests.figures.figures import name_of, recordings
from tests.support import DEFAULT_MPI, ROOT, built, commtrace, mpi_program, mpirun, run, trace

SUMMARY = (
    "program",
    "seconds",
    "rank_seconds",
    "steps",
    "calls",
    "failed_polls",
    "call_seconds",
    "wait_seconds",
    "transfer_seconds",
    "messages",
    "collectives",
    "gpu_compute_seconds",
)
TABLES = {
    "functions": (["name"], ["calls", "seconds", "gpu_seconds", "wait_seconds", "bytes", "flops"]),
    "ranks": (["rank"], ["wait_seconds", "caused_wait_seconds"]),
    "matrix": (["from", "to"], ["messages", "bytes"]),
    "one_sided_matrix": (["from", "to"], ["messages", "bytes"]),
    "collective_matrix": (["from", "to"], ["bytes"]),
    "links": (["from", "to", "source"], ["operations", "bytes", "bandwidth", "network_seconds"]),
}


def report(path):
    return json.loads(commtrace("report", path, "--json").stdout)


def figures(found):
    cells = {key: found["summary"][key] for key in SUMMARY}
    for table, (keys, columns) in TABLES.items():
        cells |= {(table, *map(row.get, keys), column): row[column] for row in found[table] for column in columns}
    return cells


def assert_same_without_journals(folder, scratch):
    """The operations of one kernel come back in another order, which moves nanoseconds between their shares."""
    commtrace("convert", "-q", "-o", scratch / "archive", folder)
    assert figures(report(scratch / "archive")) == pytest.approx(figures(report(folder)), rel=1e-12, abs=1e-8)


@pytest.mark.parametrize("recording", [path for path in recordings(ROOT) if path.name != "kept"], ids=name_of)
def test_a_recorded_run_has_the_same_figures_as_an_archive(recording, tmp_path):
    assert_same_without_journals(shutil.copytree(recording, tmp_path / "run"), tmp_path)


def slowness(found):
    findings = [row for row in found["findings"] if row["severity"] == "slow"]
    return found["summary"]["steps"], [(row["kind"], row["ranks"], row["first_step"], row["path"]) for row in findings]


@pytest.mark.parametrize("name", ["healthy_4", "half_rate_3", "paced_later_4"])
def test_a_job_on_a_network_has_the_same_links_and_steps(name, tmp_path):
    folder = shutil.copytree(ROOT / "tests/links/recorded" / name, tmp_path / "run")
    assert_same_without_journals(folder, tmp_path)
    assert slowness(report(tmp_path / "archive")) == slowness(report(folder))


@pytest.mark.parametrize("options", [[], ["--details"]])
def test_an_archive_has_the_same_call_paths(options, tmp_path):
    def sites(path):
        return sorted((row["site"], row["function"], row["calls"], str(row["path"])) for row in report(path)["sites"])

    folder = trace([mpi_program("tests/report/meetings", DEFAULT_MPI), "split"], mpi=DEFAULT_MPI).folder
    commtrace("convert", "-q", *options, "-o", tmp_path / "archive", folder)
    assert sites(tmp_path / "archive") == sites(folder)
    assert sites(folder)[0][0].startswith("meetings.c:")


def test_so_has_a_random_job_on_several_hosts(tmp_path):
    run([built("bench/offline/workload"), "random", tmp_path / "run", 9, 400, 3, 5])
    assert_same_without_journals(tmp_path / "run", tmp_path)


@pytest.mark.parametrize("way", ["split", "lock", "value", "progress"])
def test_so_have_ranks_that_wait_in_other_ways(way, tmp_path):
    traced = trace([mpi_program("tests/report/meetings", DEFAULT_MPI), way], mpi=DEFAULT_MPI)
    assert_same_without_journals(traced.folder, tmp_path)


@pytest.fixture
def foreign(tmp_path):
    """As TAU names things, with microseconds for ticks. Rank 1 sends 30 ms late, from inside a function of its own."""
    with otf2.writer.open(str(tmp_path / "foreign"), "tau", timer_resolution=10**6) as archive:
        define = archive.definitions
        node = define.system_tree_node("n1")
        threads = [
            define.location("main", group=define.location_group(f"p{i}", system_tree_parent=node)) for i in (0, 1)
        ]
        define.group("all", group_type=otf2.GroupType.COMM_LOCATIONS, paradigm=otf2.Paradigm.MPI, members=threads)
        members = define.group("", group_type=otf2.GroupType.COMM_GROUP, paradigm=otf2.Paradigm.MPI, members=[0, 1])
        world = define.comm("MPI_COMM_WORLD", group=members)
        solve, send, post, wait = map(define.region, ("solve <b>", "MPI_Send()", "MPI_Irecv()", "MPI_Wait()"))
        first, second = (archive.event_writer_from_location(thread) for thread in threads)
        for start in (10**6, 2 * 10**6):
            first.enter(start, post), first.mpi_irecv_request(start, 7), first.leave(start + 1, post)
            first.enter(start + 10, wait), first.mpi_irecv(start + 30020, 1, world, 5, 64, 7)
            first.leave(start + 30020, wait)
            second.enter(start, solve), second.enter(start + 30010, send)
            second.mpi_send(start + 30010, 0, world, 5, 64)
            second.leave(start + 30015, send), second.leave(start + 30016, solve)
    return tmp_path / "foreign"


def test_a_foreign_archive_gives_waits_and_says_what_it_lacks(foreign, tmp_path):
    found = report(foreign)
    assert [row["caused_wait_seconds"] for row in found["ranks"]] == [0, 0.06]
    assert found["matrix"] == [{"from": 1, "to": 0, "messages": 2, "bytes": 128}]
    assert {row["name"]: row["calls"] for row in found["ranges"]} == {"(no range)": 4, "solve <b>": 2}
    assert "no call paths" in found["doubts"][0]["message"]
    assert report(foreign / "tau.otf2") == found
    assert "slices" in commtrace("export", foreign, "--perfetto", tmp_path / "x.pftrace").stderr
    assert commtrace("diff", foreign, foreign, "--fail-above", "1%").returncode == 0


@pytest.mark.parametrize("name", ["tau.otf2", "tau.def", "tau/0.evt"])
@pytest.mark.parametrize("damage", [lambda data: data[:20], lambda data: b"x" * len(data)], ids=["cut", "overwritten"])
def test_a_damaged_archive_gets_a_clear_error(foreign, name, damage):
    (foreign / name).write_bytes(damage((foreign / name).read_bytes()))
    result = commtrace("report", foreign, check=False)
    assert (result.returncode, result.stdout) == (1, "")
    assert "tau.otf2 is damaged or incomplete" in result.stderr


def from_eztrace(pattern, folder):
    if not shutil.which("eztrace"):
        pytest.skip("EZTrace is not installed")
    program = [mpi_program("tests/report/late", "openmpi"), pattern, 1]
    mpirun("openmpi", 3, ["eztrace", "-t", "openmpi", "-o", folder, *program], cwd=folder)
    return report(next(folder.glob("*/*.otf2")))


def test_an_archive_of_eztrace_names_the_late_rank(tmp_path):
    found = from_eztrace("all-reduce", tmp_path)
    assert max(found["ranks"], key=lambda row: row["caused_wait_seconds"])["rank"] == 1
    assert {row["name"]: row["calls"] for row in found["functions"]}["MPI_Allreduce"] == 30


def test_receives_whose_end_eztrace_does_not_record_are_not_lost_in_silence(tmp_path):
    found = from_eztrace("halo", tmp_path)
    assert sum(row["messages"] for row in found["matrix"]) == 60
    assert found["summary"]["messages"] == 60 or any("have no end" in row["message"] for row in found["doubts"])
    assert found["suspicious"] == []
