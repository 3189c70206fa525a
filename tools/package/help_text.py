"""Reads what a program says to --help.

The text is a paragraph that begins with "Usage:", some prose, and then sections. A section's heading is a line that
ends in a colon. Each entry is an indented term, then two blanks or a more deeply indented line, then the meaning.
"""

from __future__ import annotations

import re
import subprocess
from dataclasses import dataclass, field
from pathlib import Path


@dataclass
class Entry:
    term: str
    meaning: str


@dataclass
class Section:
    title: str
    lines: list[str] = field(default_factory=list)

    def entries(self) -> list[Entry]:
        entries: list[Entry] = []
        depth = 0
        for line in filter(None, self.lines):
            indent = len(line) - len(line.lstrip())
            # A flag with no letter may be indented to line up with those that have one.
            is_flag = re.match(r" {1,7}--\w\S*( \S+)?(  |$)", line)
            if entries and indent > depth and not is_flag:
                entries[-1].meaning = f"{entries[-1].meaning} {line.strip()}".strip()
            else:
                term, _, meaning = line.strip().partition("  ")
                entries.append(Entry(term, meaning.strip()))
                depth = indent
        return entries


@dataclass
class Help:
    words: list[str]  # ["commtrace", "run"]
    summary: str
    usage: list[str]
    sections: list[Section]  # the first is the description
    commands: list[Help] = field(default_factory=list)

    @property
    def name(self) -> str:
        return "-".join(self.words)

    def entries(self, *titles: str) -> list[Entry]:
        return [entry for section in self.sections if section.title in titles for entry in section.entries()]

    def flags(self) -> list[Entry]:
        return [entry for section in self.sections[1:] for entry in section.entries() if entry.term.startswith("-")]


def parse(words: list[str], text: str, summary: str = "") -> Help:
    usage, _, rest = text.partition("\n\n")
    if not usage.startswith("Usage: "):
        raise ValueError(f"the help of {' '.join(words)} does not begin with 'Usage: '")
    sections = [Section("Description")]
    for line in rest.splitlines():
        if re.fullmatch(r"[A-Z][^.]{,40}:", line):
            sections.append(Section(line[:-1]))
        else:
            sections[-1].lines.append(line.rstrip())
    first_sentence = re.split(r"[.:](?: |$)", " ".join(sections[0].lines).strip())[0]
    lines = [line.strip() for line in usage.removeprefix("Usage:").splitlines()]
    return Help(words, (summary or first_sentence).rstrip("."), lines, sections)


def ask(program: Path, *command: str, summary: str = "") -> Help:
    """The help of a program or of one of its commands, with that of each command that it lists."""
    text = subprocess.run([program, *command, "--help"], check=True, stdout=subprocess.PIPE, encoding="utf-8").stdout
    found = parse([program.name, *command], text, summary)
    found.commands = [ask(program, entry.term, summary=entry.meaning) for entry in found.entries("Commands")]
    return found
