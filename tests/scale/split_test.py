"""The answer does not depend on how the work is split."""

import json
import shutil

import pytest

from tests.figures.figures import name_of, recordings
from tests.support import DEFAULT_MPI, ROOT, built, commtrace, mpirun, run


def made_up(folder, *shape):
    run([built("bench/offline/workload"), shape[0], folder, *shape[1:]])
    return folder


def answer(command, folder, tasks=0, threads=1, flags=()):
    """Each answer fits the clocks anew."""
    (folder / "journal/clocks.fit").unlink(missing_ok=True)
    words = [folder, "--json", "-j", threads, *flags]
    if tasks:
        return json.loads(
            mpirun(DEFAULT_MPI, tasks, [built(f"tools/commtrace/commtrace-{command}-mpi"), *words]).stdout
        )
    return json.loads(commtrace(command, *words).stdout)


@pytest.mark.parametrize(
    ("seed", "ranks", "steps", "hosts", "flags"),
    [
        (1, 2, 20000, 1, []),
        (2, 7, 6000, 3, []),
        (3, 40, 600, 5, ["--from", "10ms", "--to", "80ms", "--ranks", "3-20"]),
        (4, 200, 150, 8, []),
    ],
)
def test_a_random_job_has_the_same_tables_for_any_team(tmp_path, seed, ranks, steps, hosts, flags):
    folder = made_up(tmp_path / "run", "random", ranks, steps, hosts, seed)
    alone = answer("report", folder, flags=flags)
    assert alone["summary"]["wait_seconds"] > 0
    assert alone["suspicious"] == [] or {row["kind"] for row in alone["suspicious"]} == {"tiny_messages"}
    assert answer("report", folder, threads=3, flags=flags) == alone
    assert answer("report", folder, tasks=3, threads=1 + seed % 2, flags=flags) == alone


@pytest.mark.parametrize("recording", recordings(ROOT), ids=name_of)
def test_a_recorded_run_has_the_same_tables_on_several_threads(tmp_path, recording):
    folder = shutil.copytree(recording, tmp_path / "run")
    for command in ("report", "hang"):
        assert answer(command, folder, threads=3) == answer(command, folder)


@pytest.mark.parametrize("recording", recordings(ROOT)[::5], ids=name_of)
def test_a_recorded_run_has_the_same_tables_as_an_mpi_job(tmp_path, recording):
    folder = shutil.copytree(recording, tmp_path / "run")
    for command in ("report", "hang"):
        assert answer(command, folder, tasks=2) == answer(command, folder)


def test_the_saved_fit_of_the_clocks_is_used_only_for_its_own_journals(tmp_path):
    folder = made_up(tmp_path / "run", "random", 6, 300, 3, 1)
    fitted = answer("report", folder)
    saved = folder / "journal/clocks.fit"
    first = saved.stat()
    assert json.loads(commtrace("report", folder, "--json").stdout) == fitted
    assert saved.stat().st_ino == first.st_ino

    other = made_up(tmp_path / "other", "random", 6, 300, 3, 2)
    expected = answer("report", other)
    own = (other / "journal/clocks.fit").read_bytes()
    for wrong in (saved.read_bytes(), own[:-1], own[:40] + b"\xff" + own[41:]):
        (other / "journal/clocks.fit").write_bytes(wrong)
        assert json.loads(commtrace("report", other, "--json").stdout) == expected


@pytest.mark.parametrize(("shape", "source"), [("pipeline", 0), ("reversed", 4095)])
def test_the_source_of_a_deep_pipeline_gets_the_blame(tmp_path, shape, source):
    report = answer("report", made_up(tmp_path / "run", shape, 4096, 90), threads=2, flags=["--table", "summary,ranks"])
    assert report["ranks"][source]["caused_wait_seconds"] >= 0.99 * report["summary"]["wait_seconds"] > 3000
