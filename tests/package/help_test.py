"""The man pages and the bash completion say what --help says."""

import re
import shlex
import shutil

import pytest

from tests.package.trees import shared_tree
from tests.support import run


def help_of(page):
    program, *command = page.split()
    return run([shared_tree() / "bin" / program, *command, "--help"]).stdout


COMMANDS = re.findall(r"^  (\w+)", help_of("commtrace").split("Commands:")[1].split("\n\n")[0], re.MULTILINE)
PAGES = [
    "commtrace",
    "commtrace-bench",
    *(f"commtrace-{command}-mpi" for command in ("convert", "hang", "report")),
    *(f"commtrace {command}" for command in COMMANDS),
]


def complete(line):
    """What bash would offer at the end of a line. Nothing means file names."""
    words = [word for part in line.split(" ") for word in re.split("(=)", part) if word or not part]
    script = f"""
        source {shared_tree()}/share/bash-completion/completions/{words[0]}
        COMP_WORDS=({shlex.join(words)}) COMP_CWORD={len(words) - 1}
        $(complete -p {words[0]} | sed 's/.*-F //; s/ .*//')
        echo "${{COMPREPLY[@]}}"
    """
    result = run(["bash", "-uc", script])
    assert result.stderr == ""
    return result.stdout.split()


@pytest.mark.skipif(not shutil.which("groff"), reason="groff is not installed")
@pytest.mark.parametrize("page", PAGES)
def test_a_man_page_has_every_word_of_the_help_in_order(page):
    source = shared_tree() / f"share/man/man1/{page.replace(' ', '-')}.1"
    shown = run(["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=500n", source])
    assert shown.stderr == ""
    assert re.search(rf"^NAME\n +{source.stem} - \w", shown.stdout, re.MULTILINE)
    words = iter(shown.stdout.lower().replace(":", "").split())
    assert [word for word in help_of(page).lower().replace(":", "").split()[1:] if word not in words] == []


@pytest.mark.parametrize("page", PAGES)
def test_every_flag_is_completed(page):
    flags = re.findall(r"^ {1,7}(?:-\w, )?(--[\w-]+)", help_of(page), re.MULTILINE)
    assert set(complete(f"{page} --")) == {*flags, "--help"}


@pytest.mark.parametrize(
    ("line", "offers"),
    [
        ("commtrace r", ["run", "report"]),
        ("commtrace report ", []),
        ("commtrace report trace --js", ["--json"]),
        ("commtrace run --gpu ", ["full", "sample", "comm", "off"]),
        ("commtrace run --gpu=", ["full", "sample", "comm", "off"]),
        ("commtrace run --gpu=c", ["comm"]),
        ("commtrace run -o ", []),
        ("commtrace run -- otf2-prin", ["otf2-print"]),
        ("commtrace run -- ./", []),
        ("commtrace run -- mpirun --", []),
        ("commtrace-bench all", ["allreduce"]),
        ("commtrace-bench -n ", []),
    ],
)
def test_completion(line, offers):
    assert list(dict.fromkeys(complete(line))) == offers
