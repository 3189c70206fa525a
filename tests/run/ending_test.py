"""The conversion at the end of a job changes nothing that the program or its launcher shows."""

import contextlib
import os
import shutil
import signal
import subprocess

import pytest

from tests.run.jobs import job, messages, wait_until
from tests.support import (
    MPIS,
    built,
    commtrace,
    mpi_command,
    mpi_environment,
    mpi_program,
    preload_path,
    started,
    trace,
)


def leaver():
    return mpi_program("tests/run/leaver", "openmpi")


def default_signals():
    signal.signal(signal.SIGINT, signal.SIG_DFL)


@contextlib.contextmanager
def converting(argv, flavour, folder, slurm_job=None):
    """Runs a job up to its conversion, which a stand-in for commtrace draws out until there is a file "go"."""
    for name in ("bin", "lib"):
        (folder / name).mkdir()
    converter = folder / "bin/commtrace"
    converter.write_text(
        '#!/bin/sh\n[ "$1" = convert ] || exit\n'
        "touch converting\nuntil [ -e go ]; do sleep 0.05; done\ntouch converted\n"
    )
    converter.chmod(0o755)
    env = {
        "LD_PRELOAD": shutil.copy(preload_path(), folder / "lib"),
        "SLURM_JOB_ID": slurm_job,
        **mpi_environment(flavour),
    }
    with (
        (folder / "stdout").open("w") as stdout,
        (folder / "stderr").open("w") as stderr,
        started(argv, env, cwd=folder, stdout=stdout, stderr=stderr, preexec_fn=default_signals) as process,
    ):
        wait_until((folder / "converting").exists)
        yield process


@pytest.mark.parametrize(
    ("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)], ids=["ctrl-c", "kill"]
)
def test_a_signal_stops_the_conversion_and_costs_the_program_nothing(send, number, tmp_path):
    with converting([leaver()], "openmpi", tmp_path) as process:
        assert (tmp_path / "stdout").read_text() == "answer"
        assert (tmp_path / "result.txt").read_text() == "42\n"
        process.send_signal(signal.SIGUSR1)
        send(process.pid, number)
        assert process.wait(60) == 3
    assert "the converter was stopped; to try again, run" in (tmp_path / "stderr").read_text()


def test_slurm_announcing_the_end_does_not_stop_the_conversion(tmp_path):
    with converting([leaver()], "openmpi", tmp_path, slurm_job=7) as process:
        os.killpg(process.pid, signal.SIGTERM)
        (tmp_path / "go").touch()
        assert process.wait(60) == 3
    assert (tmp_path / "converted").exists()


@pytest.mark.parametrize("flavour", MPIS)
def test_ctrl_c_leaves_the_launcher_the_status_of_its_job(flavour, tmp_path):
    with converting(mpi_command(flavour, 1, [job(flavour)]), flavour, tmp_path) as process:
        os.killpg(process.pid, signal.SIGINT)
        assert process.wait(60) == 0
    assert (tmp_path / "stdout").read_text() == "done\n"
    assert "the converter was stopped" in (tmp_path / "stderr").read_text()


def test_the_converter_runs_no_handler_of_the_program():
    result = trace([leaver()], mpi_environment("openmpi"), check=False)
    assert (result.returncode, result.stdout) == (3, "answer")
    assert result.archive.exists()


def test_output_that_nobody_reads_ends_the_program_as_untraced_and_costs_no_archive(tmp_path):
    reading, writing = os.pipe()
    os.close(reading)
    env = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": "trace", **mpi_environment("openmpi")}
    with started([leaver()], env, cwd=tmp_path, stdout=writing, stderr=subprocess.DEVNULL) as process:
        assert process.wait(60) == -signal.SIGPIPE
    os.close(writing)
    assert (tmp_path / "trace/traces.otf2").exists()


def test_a_launcher_does_not_wait_for_a_blocked_file_system(tmp_path):
    env = {"LD_PRELOAD": built("tests/run/libblocked.so"), **mpi_environment("openmpi")}
    result = commtrace("run", leaver(), env=env, cwd=tmp_path, check=False)
    assert (result.returncode, result.stdout) == (3, "answer")
    (message,) = messages(result)
    assert "commtrace convert" in message
