#!/usr/bin/env python3
"""Packs the GPU bundle: pack.py ARCHIVE [PATH_IN_PROJECT=FILE]...

The tests judge archives with OTF2's own readers, so those of this machine go along.
"""

import importlib.util
import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path


def copy(source, target):
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)
    target.chmod(target.stat().st_mode | 0o200)
    if target.read_bytes()[:4] == b"\x7fELF":
        subprocess.run(["objcopy", "--compress-debug-sections", target], check=True)


def add_readers(folder):
    program = shutil.which("otf2-print")
    modules = {name: importlib.util.find_spec(name) for name in ("otf2", "_otf2", "six")}
    if not program or not modules["otf2"]:
        sys.exit("The bundle needs otf2-print and Python's otf2: run tools/setup")
    copy(program, folder / "bin/otf2-print")
    needed = subprocess.run(["ldd", program], check=True, capture_output=True, text=True).stdout
    for name, path in re.findall(r"(lib(?:otf2|open-trace-format2)\S*) => (\S+)", needed):
        copy(path, folder / "lib" / name)
    for name, module in modules.items():
        if module and module.submodule_search_locations:
            shutil.copytree(
                Path(module.origin).parent, folder / "python" / name, ignore=shutil.ignore_patterns("*.pyc")
            )
        elif module:
            copy(module.origin, folder / "python" / f"{name}.py")


def main():
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        for place, _, source in (pair.partition("=") for pair in sys.argv[2:]):
            copy(source, root / place)
        add_readers(root / "reader")
        with tarfile.open(sys.argv[1], "w:gz", compresslevel=6) as archive:
            archive.add(root, "commtrace-gpu-tests")


if __name__ == "__main__":
    main()
