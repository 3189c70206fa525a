"""Settings and command lines as users really give them."""

import json

import pytest

from tests.run.jobs import assert_whole, job, messages
from tests.support import built, commtrace, mpi_environment, run, trace


def test_a_tilde_that_no_shell_has_expanded_is_the_home_folder(tmp_path):
    env = {"HOME": tmp_path / "home", **mpi_environment("mpich")}
    commtrace("run", "--dir=~", job("mpich"), env=env, cwd=tmp_path)
    commtrace("convert", "~", "--output=~/out", env=env, cwd=tmp_path)
    commtrace("report", "~/", "--html", "~/page.html", env=env, cwd=tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["home"]
    assert_whole(tmp_path / "home/out", ranks=1)
    assert (tmp_path / "home/page.html").exists()


@pytest.mark.parametrize(
    ("name", "value", "named"),
    [
        ("COMMTRACE_RANKS", "2-5", "2-5"),
        ("COMMTRACE_EXCLUDE", "mpi_barrier,MPI_Barier,nccl*,cudaMalloc", "MPI_Barier"),
        ("COMMTRACE_INCLUDE", "MPI_*,strlen", "strlen"),
        ("COMMTRACE_KEEP", "64", "64M"),
        ("COMMTRACE_LIBRARIES", ",", "mpi"),
    ],
)
def test_a_setting_that_cannot_be_meant_gets_one_message(name, value, named):
    result = trace([job()], {name: value, "COMMTRACE_CONVERT": "off", "COMMTRACE_QUIET": "on"}, mpi="openmpi")
    (message,) = messages(result)
    assert name in message
    assert named in message


def outputs_of(folder):
    commtrace("report", folder, "--html", folder / "page.html")
    commtrace("export", folder, "--perfetto", folder / "timeline")
    report = commtrace("report", folder, "--json").stdout
    (folder / "report.json").write_text(report + commtrace("hang", folder, "--json").stdout)
    return json.loads(report)["summary"]["command"], {
        path: path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def test_no_file_holds_the_values_on_a_command_line():
    folder = trace(
        [job("mpich"), "hush-1", "--key=hush-2", "--key", "hush-3", "-khush-4"], mpi_environment("mpich")
    ).folder
    command, files = outputs_of(folder)
    assert command == f"{job('mpich')} *** --key=*** --key *** -k***"
    assert [path for path, content in files.items() if b"hush" in content] == []


def test_the_values_are_kept_if_asked_for():
    folder = trace([job("mpich"), "--size=12"], {"COMMTRACE_ARGUMENTS": "on", **mpi_environment("mpich")}).folder
    command, files = outputs_of(folder)
    assert command.endswith(" --size=12")
    assert b"--size=12" in files[folder / "traces.def"]


def test_the_values_in_a_journal_that_has_them_unasked_are_shown_only_on_request():
    def command(**env):
        result = commtrace("report", built("tests/formats/v1/kept"), "--json", env=env)
        return json.loads(result.stdout)["summary"]["command"]

    assert (command(), command(COMMTRACE_ARGUMENTS="on")) == ("./job ***", "./job 30000")


def test_a_program_built_with_address_sanitizer(tmp_path):
    program = tmp_path / "sanitized"
    if run(["mpicc.mpich", "-fsanitize=address", built("tests/run/job.c"), "-o", program], check=False).returncode != 0:
        pytest.skip("cannot build with AddressSanitizer")
    env = {"ASAN_OPTIONS": "detect_leaks=0", **mpi_environment("mpich")}
    assert commtrace("run", "-o", tmp_path / "run", program, env=env).stdout == "done\n"
    assert_whole(tmp_path / "run", ranks=1)
    assert_whole(trace([program], env).folder, ranks=1)
