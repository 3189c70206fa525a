"""Programs that do unusual things to their process work as they do untraced, and keep their records."""

import pytest

from tests.harm.scenes import host, messages, needs_user_namespaces
from tests.support import commtrace, run, trace
from tests.support.archive import load

MARKS = 2000


def count_marks(folder):
    archive = load(folder)
    assert not archive.problems
    return sum(region.library == "NVTX" for region in archive.regions)


@pytest.mark.parametrize(("scene", "marks"), [("small_first", 1), ("small_exit", MARKS)])
def test_a_thread_with_a_small_stack_starts_or_ends_the_trace(scene, marks):
    run(host(scene))
    assert count_marks(trace(host(scene))) == marks


def test_no_journal_bytes_reach_a_descriptor_that_the_program_reuses():
    assert count_marks(trace(host("descriptors"))) == MARKS + 1


def test_a_child_that_no_fork_handler_saw_runs_untraced():
    result = trace(host("raw_fork"))
    assert sum("its calls are not traced" in message for message in messages(result.stderr)) == 1
    assert count_marks(result) == 2


@pytest.mark.parametrize("scene", ["user_namespace", "pid_namespace"])
def test_a_program_with_one_thread_and_only_nvtx_can_enter_a_namespace(scene):
    needs_user_namespaces()
    # In a user namespace without a map of users, the converter could create no file.
    result = trace(host(scene), {"COMMTRACE_CONVERT": "off"})
    commtrace("convert", result.folder)
    assert count_marks(result) == 2 * MARKS


def test_such_a_program_loses_nothing_when_it_is_killed():
    result = trace(host("killed"), check=False)
    commtrace("convert", result.folder)
    assert count_marks(result) == MARKS
