"""Writes a program's help as a man page."""

import re

from help_text import Help, Section


def escape(text: str) -> str:
    for plain, roff in [("\\", r"\e"), ("-", r"\-"), ("'", r"\(aq"), ("`", r"\(ga"), ("~", r"\(ti"), ("^", r"\(ha")]:
        text = text.replace(plain, roff)
    return r"\&" + text if text.startswith(".") else text


def verbatim(lines: list[str]) -> list[str]:
    return [".nf", *(escape(line.removeprefix("  ")) for line in lines if line), ".fi"]


def body(section: Section) -> list[str]:
    if section.title == "Examples":
        return verbatim(section.lines)
    lines = []
    for paragraph in re.split(r"\n\n+", "\n".join(section.lines).strip("\n")):
        entries = Section(section.title, paragraph.splitlines()).entries()
        if paragraph.startswith(" ") and all(entry.meaning for entry in entries):
            for entry in entries:
                lines += [".TP", rf"\fB{escape(entry.term)}\fR", escape(entry.meaning)]
        else:
            lines += [".PP", *(escape(line.strip()) for line in paragraph.splitlines())]
    return lines[1:] if lines[0] == ".PP" else lines


def page(subject: Help, others: list[Help], version: str) -> str:
    summary = subject.summary[:1].lower() + subject.summary[1:]
    lines = [f'.TH {escape(subject.name.upper())} 1 "" "commtrace {version}" "commtrace manual"', ".nh", ".ad l"]
    lines += [".SH NAME", rf"{escape(subject.name)} \- {escape(summary)}", ".SH SYNOPSIS", *verbatim(subject.usage)]
    for section in subject.sections:
        if any(section.lines):
            lines += [f'.SH "{escape(section.title.upper())}"', *body(section)]
    lines += ['.SH "SEE ALSO"', ", ".join(rf"\fB{escape(other.name)}\fR(1)" for other in others)]
    lines += [".PP", "The manual is in share/doc/commtrace, under the prefix that commtrace is installed in."]
    return "\n".join(lines) + "\n"
