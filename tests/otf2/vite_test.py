"""ViTE opens archives, and draws the messages of a real program."""

import shutil
from pathlib import Path

import pytest

from tests.otf2 import journals as j
from tests.support import run, trace
from tests.support.archive import load

MELT = Path("/usr/share/lammps/examples/melt/in.melt")

pytestmark = pytest.mark.skipif(not shutil.which("vite"), reason="needs ViTE")


def draw(folder):
    environment = {"QT_QPA_PLATFORM": "offscreen", "HOME": folder, "XDG_RUNTIME_DIR": folder}
    result = run(["vite", "-f", "traces.otf2", "-e", "out.svg"], environment, cwd=folder)
    assert "0 errors" in result.stdout + result.stderr
    return (folder / "out.svg").read_text()


@pytest.mark.skipif(not MELT.exists(), reason="needs Debian's LAMMPS and its examples")
def test_lammps_melt_has_the_counts_of_score_p():
    traced = trace(["lmp", "-in", MELT, "-log", "none", "-screen", "none"], mpi="openmpi", ranks=2)
    archive = load(traced)
    counts = archive.counts()
    assert len(archive.messages) == 2112
    assert (counts["MPI_Allreduce"], counts["MPI_Bcast"], counts["MPI_Wait"]) == (180, 128, 2034)
    assert draw(traced.folder).count("<polygon") == 2112


def test_streams_are_drawn():
    assert "CUDA Context 1 of Rank 1" in draw(j.gpu_job().convert())


def test_an_absent_rank_is_drawn():
    job = j.ring(4)
    del job.ranks[2]
    picture = draw(job.convert())
    assert "MPI Rank 2 (absent)" in picture
    assert picture.count("<polygon") == 2
