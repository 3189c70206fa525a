#!/usr/bin/python3
"""What tracing adds to an MPI call, against two bare clock reads and against EZTrace where it is installed.

A shared machine changes its speed from one second to the next. So for each case the untraced job, the traced ones and
those that measure the floor are all started together, and take turns of some milliseconds while the others sleep. A
round does that with new processes, and figures are medians over the rounds. With two ranks, a turn in which another
program took a rank's core does not count, nor does a round with over two thirds of such turns.

Run it with: bazel run //bench/overhead
"""

from __future__ import annotations

import argparse
import contextlib
import json
import os
import random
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

TURNS = 40

Figures = dict[str, float]


@dataclass(frozen=True)
class Case:
    title: str
    pattern: str
    steps: int  # in all turns together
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
    Case("MPI_Send, two callers", "callers", 2_500_000),
    Case("Send from Python", "send", 1_000_000, is_python=True),
    Case("from Python, 16 deeper", "send", 1_000_000, depth=16, is_python=True),
    Case("MPI_Send, 4 threads", "send", 1_500_000, threads=4),
    Case("ping-pong, 2 ranks", "pingpong", 500_000, ranks=2),
    Case("all-reduce, 2 ranks", "allreduce", 500_000, ranks=2),
]


def tracer_command(tracer: str, folder: Path) -> list[str]:
    """A tracer that is not named here is the path of another build's preload."""
    settings = [f"COMMTRACE_DIR={folder}", "COMMTRACE_CONVERT=off", "COMMTRACE_QUIET=on"]
    commtrace = ["env", f"LD_PRELOAD={PRELOAD}", *settings]
    return {
        "none": [],
        "commtrace": commtrace,
        "no paths": [*commtrace, "COMMTRACE_PATHS=off"],
        "keep 8M": [*commtrace, "COMMTRACE_KEEP=8M"],
        "eztrace": ["eztrace", "-t", "openmpi", "-o", str(folder)],
    }.get(tracer, ["env", f"LD_PRELOAD={tracer}", *settings])


class Job:
    """A rank is bound to one core, which a tracer's own threads must share. Its threads get all cores."""

    def __init__(self, case: Case, tracer: str, steps: float, cleanup: contextlib.ExitStack) -> None:
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        self.trace = folder / "trace"
        self.pipes = []
        for rank in range(case.ranks):
            os.mkfifo(folder / str(rank))
            self.pipes.append((folder / str(rank)).open("r+b", buffering=0))
        command = ["mpiexec.openmpi", "-n", str(case.ranks), "--bind-to", "core" if case.threads == 1 else "none"]
        command += ["--mca", "orte_tmpdir_base", str(folder), *tracer_command(tracer, self.trace)]
        command += [sys.executable, str(SCRIPT)] if case.is_python else [str(PROGRAM)]
        command += [case.pattern, str(max(1, int(steps))), str(case.threads), str(case.depth), str(folder)]
        self.process = cleanup.enter_context(
            subprocess.Popen(
                command,
                env=ENVIRONMENT,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        )
        cleanup.callback(self.process.terminate)

    def read_line(self, beginning: str) -> str:
        others = ""
        for line in self.process.stdout or []:
            if line.startswith(beginning):
                return line
            others += line
        sys.exit(f"{self.process.args!r} ended early:\n{others}")

    def take_turn(self) -> None:
        for pipe in self.pipes:
            pipe.write(b".")
        self.read_line("waiting")

    def stop(self) -> Figures:
        for pipe in self.pipes:
            pipe.close()
        figures: Figures = json.loads(self.read_line("{"))
        return figures

    def bytes_per_rank(self) -> float:
        self.process.communicate()
        return sum(path.stat().st_size for path in self.trace.rglob("*") if path.is_file()) / len(self.pipes)


def run(runs: list[tuple[Case, str]], scale: float, turns: int = TURNS) -> list[Figures]:
    with contextlib.ExitStack() as cleanup:
        # EZTrace is ten times slower, and keeps its trace in memory.
        jobs = [
            Job(case, tracer, case.steps * scale / turns / (5 if tracer == "eztrace" else 1), cleanup)
            for case, tracer in runs
        ]
        for job in jobs:
            job.read_line("waiting")
        for _ in range(1 + turns):
            for job in random.sample(jobs, len(jobs)):
                job.take_turn()
        results = [job.stop() for job in jobs]
        return [{**result, "bytes": job.bytes_per_rank() / result["calls"]} for job, result in zip(jobs, results)]


def compare_calls(cases: list[Case], rounds: int, scale: float, tracers: list[str]) -> None:
    floors = []
    added: dict[tuple[Case, str], list[Figures]] = defaultdict(list)
    for case in cases * rounds:
        runs = [(CLOCK, "none"), (NOTHING, "none"), (case, "none"), *((case, tracer) for tracer in tracers)]
        clock, nothing, plain, *others = run(runs, scale)
        floors.append(clock["ns"] - nothing["ns"])
        for tracer, traced in zip(tracers, others):
            extra = {name: traced[name] - plain[name] for name in ("ns", "beside_ns", "tail_ns", "bytes")}
            results = added[case, tracer]
            if min(plain["counted"], traced["counted"]) >= 1 / 3:
                results.append({**extra, "plain": plain["ns"], "ratio": extra["ns"] / floors[-1]})

    print(f"Two clock reads (the floor): {statistics.median(floors):.1f} ns\n")
    print(
        f"{'per call':28}{'tracer':11}{'untraced':>9}{'added ns':>10}{'x floor':>9}{'least':>7}{'most':>7}"
        f"{'in its threads':>16}{'p99.9 added':>13}{'bytes':>7}{'rounds':>8}"
    )
    for (case, tracer), results in added.items():
        if not results:
            print(f"{case.title:28}{tracer[-10:]:11}other programs disturbed every round")
            continue
        median = {name: statistics.median(result[name] for result in results) for name in results[0]}
        ratios = [result["ratio"] for result in results]
        print(
            f"{case.title:28}{tracer[-10:]:11}{median['plain']:9.1f}{median['ns']:10.1f}{median['ratio']:9.2f}"
            f"{min(ratios):7.2f}{max(ratios):7.2f}{median['beside_ns']:16.1f}{median['tail_ns']:13.0f}"
            f"{median['bytes']:7.1f}{len(results):8}"
        )


def compare_memory(scale: float) -> None:
    plain, short = (result["peak_kib"] for result in run([(SEND, "none"), (SEND, "commtrace")], scale))
    long = run([(SEND, "commtrace")], scale * 10)[0]["peak_kib"]
    print(
        f"Peak memory added: {(short - plain) / 1024:.1f} MiB; at ten times the calls: {(long - plain) / 1024:.1f} MiB"
    )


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
    patterns = sorted({case.pattern for case in CASES})
    parser.add_argument("--only", nargs="+", choices=[*patterns, "python", "process"], help="run these cases alone")
    parser.add_argument(
        "--tracers",
        nargs="+",
        default=["commtrace", "keep 8M"] + (["eztrace"] if shutil.which("eztrace") else []),
        help="any of commtrace, 'no paths', 'keep 8M', eztrace, and the full path of another libcommtrace.so",
    )
    parser.add_argument("--no-eztrace", action="store_true")
    options = parser.parse_args()

    tracers = [tracer for tracer in options.tracers if tracer != "eztrace" or not options.no_eztrace]
    for tracer in tracers:
        if f"LD_PRELOAD={tracer}" in tracer_command(tracer, Path()) and not Path(tracer).is_file():
            parser.error(f"{tracer} is neither a tracer nor a file")
    wanted = options.only or [*patterns, "python", "process"]
    cases = [
        case for case in CASES if case.ranks <= len(CORES) and ("python" if case.is_python else case.pattern) in wanted
    ]
    if cases:
        compare_calls(cases, options.rounds, options.scale, tracers)
    if "process" in wanted:
        print(
            f"\nSampling a Python thread takes {run([(SAMPLING, 'commtrace')], 1, turns=1)[0]['share']:.3%} of a core"
        )
        compare_memory(options.scale)
        compare_start(options.rounds)


if __name__ == "__main__":
    main()
