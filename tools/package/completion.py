"""Writes a program's help as a bash completion script. What it has no words for, bash completes as a file name."""

import re
import shlex

from help_text import Entry, Help

_SCRIPT = """\
# bash completion for {program}, generated from its --help.
{function}() {{
    local word=${{COMP_WORDS[COMP_CWORD]}} before=${{COMP_WORDS[COMP_CWORD - 1]}} command={command} choices=
    # bash makes three words of --flag=value.
    if [[ $word == = ]]; then word=; elif [[ $before == = ]]; then before=${{COMP_WORDS[COMP_CWORD - 2]}}; fi
    COMPREPLY=()
    if [[ $before == -- ]]; then
        [[ $word == */* ]] || mapfile -t COMPREPLY < <(compgen -c -- "$word")
        return
    fi
    [[ " ${{COMP_WORDS[*]:0:COMP_CWORD}} " != *" -- "* ]] || return 0
    case "$command $before $word" in
{cases}
    esac
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}}
complete -o default -F {function} {program}
"""


def _spellings(flag: Entry) -> list[str]:
    return re.findall(r"(?<!\S)--?\w[\w-]*", flag.term)


def _case(patterns: list[str], choices: list[str]) -> str:
    return f"    {' | '.join(patterns)}) choices={shlex.quote(' '.join(choices))} ;;"


def _cases(subject: Help) -> list[str]:
    """The cases match the command, the word before the cursor and the word at it."""
    command = " ".join(subject.words[1:])
    cases = []
    for flag in subject.flags():
        # The value of a flag is a list of choices, or a name in capitals.
        if value := re.match(r"(?:-\w, )?--[\w-]+ ([^\s,]+)", flag.term):
            choices = value[1].split("|") if "|" in value[1] else []
            cases.append(_case([f'"{command} {name} "*' for name in _spellings(flag)], choices))
    names = {name for flag in subject.flags() for name in _spellings(flag) if name.startswith("--")}
    cases.append(_case([f'"{command} "*" -"*'], sorted({*names, "--help"})))
    if operands := subject.entries("Commands", "Workloads"):
        cases.append(_case([f'"{command} "*'], [entry.term for entry in operands]))
    return cases


def script(program: Help) -> str:
    return _SCRIPT.format(
        program=program.name,
        function="_" + program.name.replace("-", "_"),
        command="${COMP_WORDS[*]:1:COMP_CWORD > 1}" if program.commands else "",
        cases="\n".join(case for subject in [program, *program.commands] for case in _cases(subject)),
    )
