"""The command line of commtrace and of commtrace run."""

import re
import signal
import subprocess

import pytest

from tests.run.jobs import messages
from tests.support import commtrace, commtrace_path, preload_path, started


def test_every_command_has_help_with_examples():
    commands = re.findall(r"^  ([a-z]+)  ", commtrace("--help").stdout.partition("Options:")[0], re.MULTILINE)
    assert {"run", "convert"} <= set(commands)
    for command in commands:
        text = commtrace(command, "--help").stdout
        assert text.startswith(f"Usage: commtrace {command}")
        assert "Examples:" in text
        assert commtrace("help", command).stdout == text


def test_version():
    assert re.fullmatch(r"commtrace \d+\.\d+\.\d+ \(journal format \d+\)\n", commtrace("--version").stdout)


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (["reprot"], 2, 'no command "reprot"'),
        (["run"], 2, "needs a command"),
        (["run", "--nonsense", "true"], 2, "no option --nonsense"),
        (["run", "-o"], 2, "-o needs a value"),
        (["run", "--keep", "much", "true"], 2, 'COMMTRACE_KEEP is "much"'),
        (["run", "/no/such/program"], 127, "cannot run /no/such/program"),
        (["convert"], 2, "needs the output folder"),
        (["convert", "/no/such/folder"], 1, "/no/such/folder"),
    ],
)
def test_mistakes_get_one_message_and_a_conventional_status(arguments, status, cause):
    result = commtrace(*arguments, check=False)
    (message,) = messages(result)
    assert (result.returncode, result.stdout) == (status, "")
    assert cause in message


def test_flags_become_variables_and_the_commands_flags_stay_its_own():
    script = 'echo "$COMMTRACE_KEEP $COMMTRACE_QUIET $COMMTRACE_SHARED $LD_PRELOAD $0"'
    flags = ["--keep=64MiB", "--shared", "off", "--quiet"]
    result = commtrace("run", *flags, "sh", "-c", script, "--help", env={"LD_PRELOAD": "libm.so.6"})
    assert result.stdout == f"64MiB on off {preload_path()}:libm.so.6 --help\n"


def test_run_passes_on_the_status_and_says_when_nothing_was_recorded():
    result = commtrace("run", "sh", "-c", "exit 7", check=False)
    assert result.returncode == 7
    assert "left a journal" in result.stderr


def test_run_passes_on_signals():
    argv = [commtrace_path(), "run", "sh", "-c", "echo ready; exec sleep 100"]
    with started(argv, stdout=subprocess.PIPE) as process:
        process.stdout.readline()
        process.send_signal(signal.SIGTERM)
        assert process.wait(60) == 128 + signal.SIGTERM
