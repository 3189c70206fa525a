#!/usr/bin/env python3
"""Measures how `report` and `hang` scale, on generated journals.

    tools/bazel run //bench/offline:scale -- [cores] [pipeline] [ranks] [all-to-all] [freed]

Without names it runs all five. `ranks` writes 100,000 files.
"""

from __future__ import annotations

import argparse
import json
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from run import COMMTRACE, WORKLOAD, Cost, measure

# Of short runs, so that some fall into a quiet time on both cores of a shared machine.
ROUNDS = 20


def generate(folder: Path, shape: str, *size: int) -> int:
    return int(subprocess.check_output([WORKLOAD, shape, folder, *map(str, size)]))


def show(label: str, cost: Cost) -> None:
    print(f"  {label:46} {cost.cpu:7.2f} s CPU {cost.wall:7.2f} s wall {cost.peak_mib:6.0f} MiB", flush=True)


def measure_twins(argv: list) -> Cost:
    """Runs a command twice at once. That shows how much a second core can give on this machine."""
    with ThreadPoolExecutor(2) as pool:
        return max(pool.map(measure, [argv, argv]), key=lambda cost: cost.wall)


def cores(scratch: Path) -> None:
    for shape, ranks, steps in (("journals", 8, 150_000), ("journals", 1024, 1200), ("random", 64, 30_000)):
        folder = scratch / f"{shape}{ranks}"
        events = generate(folder, shape, ranks, steps)
        report = [COMMTRACE, "report", folder, "-j"]
        rounds = [(measure([*report, 1]), measure([*report, 2]), measure_twins([*report, 1])) for _ in range(ROUNDS)]
        one, two, twins = (min(costs, key=lambda cost: cost.wall) for costs in zip(*rounds))
        show(f"report, {ranks} ranks ({shape}), 1 thread", one)
        show(f"report, {ranks} ranks ({shape}), 2 threads", two)
        rate = f"; {events / one.cpu / 1e6:.1f} million events a second on one" if shape == "journals" else ""
        print(f"  two threads are {one.wall / two.wall:.2f} times as fast{rate}")
        print(f"  two separate runs at once get {2 * one.wall / twins.wall:.2f} times as much done as one")


def pipeline(scratch: Path) -> None:
    for shape, source in (("pipeline", 0), ("reversed", 4095)):
        generate(scratch / shape, shape, 4096, 90)
        report = json.loads(subprocess.check_output([COMMTRACE, "report", scratch / shape, "--json"]))
        share = report["ranks"][source]["caused_wait_seconds"] / report["summary"]["wait_seconds"]
        print(f"  the source is rank {source} of 4,096, and gets {share:.2%} of the blame")


def many_ranks(scratch: Path) -> None:
    generate(scratch, "journals", 100_000, 100, 1000)
    show("report, 100,000 ranks on 1,000 hosts", measure([COMMTRACE, "report", scratch]))
    show("the same, with the clocks' fit saved", measure([COMMTRACE, "report", scratch]))
    show("hang", measure([COMMTRACE, "hang", scratch]))


def all_to_all(scratch: Path) -> None:
    generate(scratch, "all-to-all", 1000, 3)
    show("report, 1,000 ranks", measure([COMMTRACE, "report", scratch]))


def freed(scratch: Path) -> None:
    for steps in (100_000, 1_000_000):
        generate(scratch / str(steps), "freed", 4, steps)
        show(f"hang, {4 * steps:,} freed requests", measure([COMMTRACE, "hang", scratch / str(steps)]))


def main() -> None:
    parts = {"cores": cores, "pipeline": pipeline, "ranks": many_ranks, "all-to-all": all_to_all, "freed": freed}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    for name in parser.parse_args().names or parts:
        if name not in parts:
            parser.error(f"choose from {', '.join(parts)}")
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))


if __name__ == "__main__":
    main()
