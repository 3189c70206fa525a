"""No figure of a recorded run changes unless the change was meant. figures.py tells how to accept one."""

import pytest

from tests.figures.figures import figures, name_of, recordings
from tests.support import ROOT, built, commtrace_path


@pytest.mark.parametrize("recording", recordings(ROOT), ids=name_of)
def test_a_recorded_run_keeps_its_figures(recording):
    expected = built(f"tests/figures/expected/{name_of(recording)}").read_text()
    assert figures(commtrace_path(), recording).splitlines() == expected.splitlines()
