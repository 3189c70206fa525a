"""What is left of a run is moved, copied or partly deleted before anything has read it."""

import os
import shutil

import pytest

from tests.harm.scenes import calls_and_doubts, host, script, spools_of
from tests.support import mpi_environment, trace

# An agent would save each spool at once.
SETTINGS = {
    "COMMTRACE_AGENT": "off",
    "COMMTRACE_CONVERT": "off",
    "OMPI_MCA_ess_singleton_isolated": "1",
    **mpi_environment("openmpi"),
}


def crash():
    return trace(script("barrier", 100, "die", "-"), SETTINGS, check=False).folder


def test_a_renamed_folder_keeps_its_end_although_a_later_job_clears_up():
    folder = crash()
    (spool,) = spools_of(folder)
    os.utime(spool, (0, 0))
    renamed = folder.rename(folder.with_name("renamed"))
    trace(host("plain"), SETTINGS)
    assert spool.stat().st_blocks * 512 < 64 << 10
    calls, doubts = calls_and_doubts(renamed)
    assert calls["MPI_Barrier"] == 100
    assert "missing" not in doubts
    assert not spool.exists()


def test_reading_a_copy_leaves_the_original_its_end():
    folder = crash()
    copy = shutil.copytree(folder, folder.with_name("copy"), symlinks=True)
    assert [calls_and_doubts(each)[0]["MPI_Barrier"] for each in (copy, folder)] == [100, 100]


def test_an_end_that_is_gone_is_a_doubt():
    folder = trace(host("killed"), SETTINGS, check=False).folder
    spools_of(folder)[0].unlink()
    assert "end of the journal may be missing" in calls_and_doubts(folder)[1]


@pytest.mark.parametrize("lost", ["all", "newest"])
def test_lost_files_under_keep_are_a_doubt(lost):
    folder = trace(script("send", 400_000), {**SETTINGS, "COMMTRACE_KEEP": "4M"}).folder
    assert "are gone" not in calls_and_doubts(folder)[1]
    files = sorted(folder.glob("journal/*/*.*.ctj"), key=lambda path: int(path.suffixes[0][1:]))
    for path in files if lost == "all" else files[-1:]:
        path.unlink()
    assert "are gone" in calls_and_doubts(folder)[1]
