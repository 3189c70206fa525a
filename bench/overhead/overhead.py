#!/usr/bin/python3
"""What tracing adds to an MPI call, against two bare clock reads and against EZTrace where it is installed.

Every round runs each case once under each tracer, so that a change in the machine's speed touches all alike. Figures
are medians over the rounds. Run it with: bazel run //bench/overhead
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

PROGRAM = Path("bench/overhead/calls_openmpi").resolve()
SCRIPT = Path("bench/overhead/calls.py").resolve()
PRELOAD = Path("interpose/libcommtrace.so").resolve()
CORES = sorted(os.sched_getaffinity(0))

ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("COMMTRACE_")},
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "HWLOC_COMPONENTS": "-cuda,-gl,-nvml,-opencl",
}

Figures = dict[str, float]


@dataclass(frozen=True)
class Case:
    title: str
    pattern: str
    steps: int
    ranks: int = 1
    threads: int = 1
    depth: int = 0
    is_python: bool = False


NOTHING = Case("empty loop", "nothing", 5_000_000)
CLOCK = Case("two clock reads", "clock", 5_000_000)
SEND = Case("MPI_Send to MPI_PROC_NULL", "send", 5_000_000)
SAMPLING = Case("sampling", "sampling", 10_000, depth=16, is_python=True)
CASES = [
    SEND,
    Case("Irecv + Isend + Waitall", "mix", 1_500_000),
    Case("MPI_Send, 16 frames deeper", "send", 5_000_000, depth=16),
    Case("the three, 16 frames deeper", "mix", 1_500_000, depth=16),
    Case("Send from Python", "send", 1_000_000, is_python=True),
    Case("from Python, 16 deeper", "send", 1_000_000, depth=16, is_python=True),
    Case("MPI_Send, 4 threads", "send", 1_500_000, threads=4),
    Case("ping-pong, 2 ranks", "pingpong", 500_000, ranks=2),
    Case("all-reduce, 2 ranks", "allreduce", 500_000, ranks=2),
]


def tracer_command(tracer: str, folder: Path) -> list[str]:
    commtrace = ["env", f"LD_PRELOAD={PRELOAD}", f"COMMTRACE_DIR={folder}", "COMMTRACE_CONVERT=off"]
    return {
        "none": [],
        "commtrace": [*commtrace, "COMMTRACE_QUIET=on"],
        "keep 8M": [*commtrace, "COMMTRACE_QUIET=on", "COMMTRACE_KEEP=8M"],
        "eztrace": ["eztrace", "-t", "openmpi", "-o", str(folder)],
    }[tracer]


def run(case: Case, tracer: str, scale: float) -> Figures:
    """A rank is bound to one core, which a tracer's own threads must share. Its threads get all cores."""
    with tempfile.TemporaryDirectory() as folder:
        command = ["mpiexec.openmpi", "-n", str(case.ranks), "--bind-to", "core" if case.threads == 1 else "none"]
        command += tracer_command(tracer, Path(folder))
        command += [sys.executable, str(SCRIPT)] if case.is_python else [str(PROGRAM)]
        command += [case.pattern, str(max(1, int(case.steps * scale))), str(case.threads), str(case.depth)]
        output = subprocess.run(command, env=ENVIRONMENT, check=True, capture_output=True, text=True).stdout
        figures: Figures = json.loads(next(line for line in output.splitlines() if line.startswith("{")))
        written = sum(path.stat().st_size for path in Path(folder).rglob("*") if path.is_file())
    return {**figures, "bytes": written / case.ranks / figures["calls"]}


def compare_calls(cases: list[Case], rounds: int, scale: float, tracers: list[str]) -> None:
    floors = []
    added: dict[tuple[Case, str], list[Figures]] = defaultdict(list)
    for _ in range(rounds):
        floors.append(run(CLOCK, "none", scale)["ns"] - run(NOTHING, "none", scale)["ns"])
        for case in cases:
            plain = run(case, "none", scale)
            for tracer in tracers:
                # EZTrace is ten times slower, and keeps its trace in memory.
                traced = run(case, tracer, scale / 5 if tracer == "eztrace" else scale)
                extra = {name: traced[name] - plain[name] for name in ("ns", "tail_ns", "bytes")}
                added[case, tracer].append({**extra, "plain": plain["ns"], "ratio": extra["ns"] / floors[-1]})

    print(f"Two clock reads (the floor): {statistics.median(floors):.1f} ns\n")
    print(f"{'per call':28}{'tracer':11}{'untraced':>9}{'added ns':>10}{'x floor':>9}{'p99.9 added':>13}{'bytes':>7}")
    for (case, tracer), results in added.items():
        median = {name: statistics.median(result[name] for result in results) for name in results[0]}
        print(
            f"{case.title:28}{tracer:11}{median['plain']:9.1f}{median['ns']:10.1f}{median['ratio']:9.2f}"
            f"{median['tail_ns']:13.0f}{median['bytes']:7.1f}"
        )


def compare_memory(scale: float) -> None:
    plain = run(SEND, "none", scale)["peak_kib"]
    short, long = ((run(SEND, "commtrace", scale * factor)["peak_kib"] - plain) / 1024 for factor in (1, 10))
    print(f"\nPeak memory added: {short:.1f} MiB; at ten times the calls: {long:.1f} MiB")


def compare_start(rounds: int) -> None:
    seconds: dict[bool, list[float]] = defaultdict(list)
    for preloaded in [False, True] * (40 * rounds):
        environment = {**ENVIRONMENT, "LD_PRELOAD": str(PRELOAD) if preloaded else ""}
        begin = time.perf_counter()
        subprocess.run(["/bin/true"], env=environment, check=True)
        seconds[preloaded].append(time.perf_counter() - begin)
    added = statistics.median(seconds[True]) - statistics.median(seconds[False])
    print(f"Start-up added to a process that makes no wrapped call: {added * 1e3:.2f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--scale", type=float, default=1, help="multiplies the number of calls")
    parser.add_argument(
        "--only", nargs="+", choices=sorted({case.pattern for case in CASES}), help="run these cases alone"
    )
    parser.add_argument("--no-eztrace", action="store_true")
    options = parser.parse_args()

    tracers = ["commtrace", "keep 8M"] + (["eztrace"] if shutil.which("eztrace") and not options.no_eztrace else [])
    cases = [case for case in CASES if case.ranks <= len(CORES) and case.pattern in (options.only or [case.pattern])]
    compare_calls(cases, options.rounds, options.scale, tracers)
    if not options.only:
        print(f"\nSampling a Python thread takes {run(SAMPLING, 'commtrace', 1)['share']:.3%} of a core")
        compare_memory(options.scale)
        compare_start(options.rounds)


if __name__ == "__main__":
    main()
