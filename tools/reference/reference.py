#!/usr/bin/env python3
"""Writes the manual's two reference pages from the tables of settings and functions, as they were built."""

from __future__ import annotations

import os
import re
import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

sys.path.insert(0, os.getcwd())  # the runfiles

from tools.package import help_text

NOTICE = "<!-- Written by `bazel run //tools/reference`. -->"

SETTINGS = """# Settings

Each setting is a variable, and a flag of `commtrace run` and `commtrace doctor`. The flag wins. `-o` is short for
`--dir`.

| Variable | Flag | Default | Meaning |
|---|---|---|---|
{rows}

`64M`, `64MiB` and `64m` mean the same, as do `1`, `on`, `true` and `YES`. A path may begin with `~/`, also where no
shell expands it.

A bad value or a misspelt variable gets one message that names it. `commtrace run` then does not start; the preload
alone goes on with the default. These get a message when the job starts: a pattern that matches no function, a list with
none of the job's ranks, and a `COMMTRACE_KEEP` from 1 to 4095 without a unit, which counts bytes.

## Command lines

Command lines often hold keys and passwords, so journals, archives and reports keep only the program, a Python script
and the names of options:

```
python3 train.py --token=abc --lr 0.1 data      is kept as      python3 train.py --token=*** --lr *** ***
```

With `COMMTRACE_ARGUMENTS=on` a job records the whole line, and every output shows it. Journals from release 0.1.0
always hold the whole line. Their outputs show it only if the variable is set for the command that reads them.
"""

FUNCTIONS = """# Wrapped functions

`a{{b,c}}` stands for `ab` and `ac`, and `a[b]` for `a` and `ab`. [Filters](launching.md#recording-less) take these
names. [Some calls cannot be intercepted](interception.md).

## MPI

{mpi_count} functions, each also under its `PMPI` name. Local queries are
[left alone](../tests/mpi/left_alone.txt).

{mpi}

## NCCL

{nccl_count} functions.

{nccl}

## cuBLAS

{cublas_count} functions.

{cublas}

## NVSHMEM

{nvshmem_count:,} functions.

{nvshmem}

| Functions | `TYPE` |
|---|---|
{typed}

## CUDA

These are timed through [CUPTI](gpu.md). A driver function is recorded only where the program calls it itself.

{cuda}
"""

NVSHMEM_TYPE = r"(?<=_)(u?(char|short|int\d*|long|longlong)|schar|size|ptrdiff|half|bfloat16|float|double)(?=_)"


def settings_page(root: Path) -> str:
    rows = []
    for entry in help_text.ask(root / "tools/commtrace/commtrace", "run").entries("Settings"):
        flag, _, variable = entry.term.replace("|", r"\|").rpartition(", ")
        meaning, _, default = entry.meaning.partition(" Default: ")
        meaning = re.sub(r"\S*[<*]\S*[^\s.,]", r"`\g<0>`", meaning)
        rows.append(f"| `{variable}` | `{flag}` | {f'`{default[:-1]}`' if default else ''} | {meaning} |")
    return SETTINGS.format(rows="\n".join(rows))


def variants(names: Iterable[str], pattern: str) -> dict[tuple[str, str], list[str]]:
    """What the pattern matches in each name, by the text before and after it."""
    found = defaultdict(list)
    for name in sorted(names):
        if match := re.search(pattern, name):
            found[name[: match.start()], name[match.end() :]].append(match[0])
    return found


def fold(names: list[str], pattern: str) -> list[str]:
    """Joins the names that differ only in what the pattern matches."""
    folded = [name for name in names if not re.search(pattern, name)]
    for (before, after), parts in variants(names, pattern).items():
        middle = parts[0] if len(parts) == 1 else f"{{{','.join(parts)}}}" if all(parts) else f"[{max(parts)}]"
        folded.append(before + middle + after)
    return sorted(folded)


def listing(names: Iterable[str], separator: str = "\n") -> str:
    return separator.join(f"`{name}`" for name in names)


def typed_rows(names: list[str]) -> str:
    families = defaultdict(list)
    for (before, after), types in variants(names, NVSHMEM_TYPE).items():
        families[" ".join(types)].append(f"{before}TYPE{after}")
    return "\n".join(f"| {listing(sorted(members), ' ')} | {types} |" for types, members in sorted(families.items()))


def functions_page(root: Path) -> str:
    symbols = subprocess.check_output(["nm", "-D", "--defined-only", root / "interpose/libcommtrace.so"], text=True)
    mpi, nccl, cublas, nvshmem = (
        re.findall(rf" T ({start}\w+)$", symbols, re.MULTILINE)
        for start in ("MPI", "nccl(?!Profiler)", "cublas", "nvshmem")
    )
    cublas = [name.replace("_v2", "") for name in cublas]  # as programs write them
    untyped = [name for name in nvshmem if not re.search(NVSHMEM_TYPE, name)]
    return FUNCTIONS.format(
        mpi_count=len(mpi),
        mpi=listing(fold(mpi, "(_c)?$")),
        nccl_count=len(nccl),
        nccl=listing(fold(nccl, "(Config)?$")),
        cublas_count=len(cublas),
        cublas=listing(fold(fold(cublas, "(_64)?$"), "(?<=^cublas)[SDCZH]")),
        nvshmem_count=len(nvshmem),
        nvshmem=listing(fold(untyped, r"(?<=put|get)(\d+|mem)")),
        typed=typed_rows(nvshmem),
        cuda=listing(
            sorted(re.findall(r"^CT_CUDA_\w+\((\w+)", (root / "lib/gpu/calls.def").read_text(), re.MULTILINE))
        ),
    )


def pages(root: Path) -> dict[str, str]:
    written = {"docs/settings.md": settings_page(root), "docs/functions.md": functions_page(root)}
    return {name: f"{NOTICE}\n{text}" for name, text in written.items()}


if __name__ == "__main__":
    for name, text in pages(Path.cwd()).items():
        (Path(os.environ["BUILD_WORKSPACE_DIRECTORY"]) / name).write_text(text)
