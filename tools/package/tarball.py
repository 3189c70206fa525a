#!/usr/bin/env python3
"""Packs the installed tree: tarball.py ARCHIVE VERSION_HEADER [FOLDER=FILE]...

Man pages and bash completion are made here, from what the packed programs say to --help. The same files always give the
same archive.
"""

import gzip
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

import completion
import help_text
import man

# 2020-01-01. Times before 1980 trouble zip and some file systems.
FILE_TIME = 1577836800


def add_file(source: Path, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    target = folder / source.name
    shutil.copyfile(source, target)
    if target.read_bytes().startswith(b"\x7fELF"):
        subprocess.run(["objcopy", "--compress-debug-sections", target], check=True)
        target.chmod(0o755)


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def add_help(tree: Path, version: str) -> None:
    programs = [help_text.ask(program) for program in sorted((tree / "bin").iterdir())]
    for program in programs:
        write(tree / "share/bash-completion/completions" / program.name, completion.script(program))
        for page in [program, *program.commands]:
            others = [other for other in [*programs, *program.commands] if other is not page]
            write(tree / f"share/man/man1/{page.name}.1", man.page(page, others, version))


def plain(entry: tarfile.TarInfo) -> tarfile.TarInfo:
    entry.mode = 0o755 if entry.mode & 0o100 else 0o644
    entry.uid = entry.gid = 0
    entry.uname = entry.gname = "root"
    entry.mtime = FILE_TIME
    return entry


def main() -> None:
    archive, header, *pairs = sys.argv[1:]
    version = re.findall(r'#define CT_VERSION "(.+)"', Path(header).read_text())[0]
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch)
        for folder, _, source in (pair.partition("=") for pair in pairs):
            add_file(Path(source), tree / folder)
        modulefile = tree / "share/modulefiles/commtrace/modulefile"
        modulefile.rename(modulefile.with_name(version))
        add_help(tree, version)
        with gzip.GzipFile(archive, "wb", 6, mtime=0) as packed, tarfile.open(fileobj=packed, mode="w") as files:
            files.add(tree, f"commtrace-{version}", filter=plain)


if __name__ == "__main__":
    main()
