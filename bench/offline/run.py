#!/usr/bin/env python3
"""Times `commtrace convert` and `commtrace report` on generated journals, beside libotf2 writing the same events.

    tools/bazel run //bench/offline -- --ranks 4096 --events 20e6

Each row is the round with the least CPU time. All run under a hard limit of 1,024 open files. The kernel counts
this script's own memory, some 14 MiB, as the least peak of anything that it starts.
"""

from __future__ import annotations

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

WORKLOAD = "bench/offline/workload"
COMMTRACE = "tools/commtrace/commtrace"
EVENTS_PER_STEP = 16.4
OPEN_FILES = 1024
BASELINE = "libotf2, tuned"


class Cost(NamedTuple):
    cpu: float
    wall: float
    peak_mib: float


def measure(argv: list) -> Cost:
    start = time.monotonic()
    with subprocess.Popen([str(word) for word in argv], stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    if status != 0:
        sys.exit(f"{argv[0]} {argv[1]} failed")
    return Cost(usage.ru_utime + usage.ru_stime, time.monotonic() - start, usage.ru_maxrss / 1024)


def footprint(folder: Path) -> tuple[int, int]:
    sizes = [path.stat().st_size for path in folder.rglob("*") if path.is_file()]
    return len(sizes), sum(sizes)


def compare(scratch: Path, ranks: int, steps: int, rounds: int) -> None:
    trace, out = scratch / "trace", scratch / "out"
    shape = [str(ranks), str(steps)]
    events = int(subprocess.check_output([WORKLOAD, "journals", trace, *shape]))
    commands = {
        BASELINE: [WORKLOAD, "tuned", out, *shape],
        "libotf2, defaults": [WORKLOAD, "defaults", out, *shape],
        "convert, 1 thread": [COMMTRACE, "convert", "-q", "-j", 1, "-o", out, trace],
        "convert, all cores": [COMMTRACE, "convert", "-q", "-o", out, trace],
        "report": [COMMTRACE, "report", trace],
    }
    costs: dict[str, list[Cost]] = {name: [] for name in commands}
    sizes = {"journals": footprint(trace)}
    for _ in range(rounds):
        for name, argv in commands.items():
            costs[name].append(measure(argv))
            if name.startswith("convert"):
                sizes["archive"] = footprint(out)
            shutil.rmtree(out, ignore_errors=True)

    print(f"{ranks:,} ranks, {events:,} OTF2 events, {len(os.sched_getaffinity(0))} cores")
    for name, (files, size) in sizes.items():
        print(f"{name}: {files:,} files, {size / events:.1f} bytes an event")
    print(f"\n{'':20} {'CPU s':>8} {'wall s':>8} {'M events/CPU s':>15} {'of tuned':>9} {'peak MiB':>9}")
    for name, tries in costs.items():
        cpu, wall, peak = min(tries)
        ratio = min(costs[BASELINE]).cpu / cpu
        print(f"{name:20} {cpu:8.2f} {wall:8.2f} {events / cpu / 1e6:15.1f} {ratio:9.0%} {peak:9.0f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--ranks", type=int, default=8)
    parser.add_argument("--events", type=float, default=20e6, help="OTF2 events in all (default: 20e6)")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--folder", help="where to write, 20 bytes an event (default: the temporary folder)")
    options = parser.parse_args()
    if options.ranks < 1 or options.rounds < 1:
        parser.error("--ranks and --rounds must be at least 1")
    resource.setrlimit(resource.RLIMIT_NOFILE, (OPEN_FILES, OPEN_FILES))
    steps = max(1, round(options.events / EVENTS_PER_STEP / options.ranks))
    with tempfile.TemporaryDirectory(dir=options.folder) as scratch:
        compare(Path(scratch), options.ranks, steps, options.rounds)


if __name__ == "__main__":
    main()
