"""The stacks that `commtrace hang` shows of real jobs: while they run, and after they were killed."""

import pytest

from tests.hang.jobs import running
from tests.paths.marks import HERE, PYTHONS, at, lines_in
from tests.support import mpi_program


def python_job(python, ranks, *ways, env=None):
    return running("openmpi", ranks, [python, HERE / "stuck.py", *ways], env, "300ms")


def marks(file, *names):
    return [at(file, name) for name in names]


def stacks_in(file, answer):
    return [(lines_in(file, rank["stack"]), rank["stack_state"]) for rank in answer["ranks"]]


@pytest.mark.parametrize("python", PYTHONS)
def test_python_ranks_show_their_lines_before_and_after_the_kill(python):
    ways = {"lock": "lock", "read": "pipe", "sleep": "sleep", "worker": "child", "move": "sleep"}
    expected = [(marks("stuck.py", way, "dispatch"), state) for way, state in ways.items()]
    expected.append((marks("stuck.py", "barrier"), "call"))
    with python_job(python, len(expected), *ways) as job:
        live = job.wait_for(lambda answer: stacks_in("stuck.py", answer) == expected)
        text = job.text()
        for answer in (live, job.kill()):
            assert stacks_in("stuck.py", answer) == expected
            (child,) = [other for other in answer["ranks"][3]["other_stacks"] if other["child"]]
            assert (lines_in("stuck.py", child["stack"])[0], child["stack_state"]) == (
                at("stuck.py", "decode"),
                "sleep",
            )
    assert "The stack of rank 0, waiting on a lock:\n" in text
    assert f"    lock ({at('stuck.py', 'lock')})\n" in text
    assert f"  ranks 0-4:\n    <module> ({at('stuck.py', 'dispatch')})\n" in text


def test_native_ranks_show_their_lines():
    with running("openmpi", 3, [mpi_program("tests/paths/stuck", "openmpi")], patience="300ms") as job:
        job.wait_for(lambda answer: [rank["stack_state"] for rank in answer["ranks"]] == ["lock", "running", "call"])
        answer = job.kill()
    locked, spinning, waiting = (lines for lines, _ in stacks_in("stuck.c", answer))
    assert locked == marks("stuck.c", "lock", "main_lock")
    assert waiting == marks("stuck.c", "barrier")
    lack = answer["ranks"][1]["stack_lacks"]
    assert spinning == ([] if lack else marks("stuck.c", "spin", "main_spin"))


@pytest.mark.parametrize("python", PYTHONS)
def test_uncaught_exception_is_named_without_its_message(python):
    with python_job(python, 2, "fail") as job:
        answer = job.wait_for(lambda answer: answer["ranks"][0]["exception"])
        assert "The stack of rank 0, ended by an uncaught KeyError:\n" in job.text()
        job.kill()
        assert not any(b"a secret" in path.read_bytes() for path in job.folder.rglob("*") if path.is_file())
    assert [rank["exception"] for rank in answer["ranks"]] == ["KeyError", None]
    assert lines_in("stuck.py", answer["ranks"][0]["stack"]) == marks("stuck.py", "fail", "dispatch")


def test_signal_is_named():
    with python_job(PYTHONS[0], 2, "crash") as job:
        job.end()
        answer = job.wait_for(lambda answer: answer["ranks"][0]["signal"])
        assert "SIGKILL" in job.text()
    assert answer["ranks"][0]["signal"] == "SIGKILL"
