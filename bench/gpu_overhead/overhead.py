#!/usr/bin/env python3
"""What tracing adds to a kernel launch and to PyTorch's training steps, against bare CUPTI and Nsight Systems.

Workers under every tracer run side by side and take turns on the GPU in a shuffled order, so that a change in the
machine's speed touches all alike. Figures are medians over the turns, and so give `sample` between its
samples. Run it with: bazel run //bench/gpu_overhead
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import os
import random
import select
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

HERE = Path("bench/gpu_overhead").absolute()
PRELOAD = Path("interpose/libcommtrace.so").absolute()


def tracer_commands(folder: Path) -> dict[str, list[str]]:
    commtrace = ["env", f"LD_PRELOAD={PRELOAD}", f"COMMTRACE_DIR={folder}/trace", "COMMTRACE_CONVERT=off"]
    commtrace += ["COMMTRACE_QUIET=on"]
    bare = ["env", f"CUDA_INJECTION64_PATH={HERE}/libbare_cupti.so"]
    return {
        "untraced": [],
        "bare": bare,
        "bare+copies": [*bare, "BARE_CUPTI_COPIES=1"],
        "full": commtrace,
        "full-no-paths": [*commtrace, "COMMTRACE_PATHS=off", "COMMTRACE_STACKS=off"],
        "sample": [*commtrace, "COMMTRACE_GPU=sample"],
        "comm": [*commtrace, "COMMTRACE_GPU=comm"],
        "nsys": ["nsys", "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "-o", f"{folder}/report"],
    }


class Worker:
    """A program under one tracer. It is asked through named pipes, since nsys takes over the standard streams."""

    def __init__(self, tracer: str, program: list[str], cleanup: contextlib.ExitStack) -> None:
        self.tracer = tracer
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        pipes = [str(folder / "requests"), str(folder / "replies")]
        for pipe in pipes:
            os.mkfifo(pipe)
        self.requests, self.replies = (cleanup.enter_context(open(pipe, "r+b", 0)) for pipe in pipes)  # noqa: SIM115
        command = [*tracer_commands(folder)[tracer], *program, *pipes]
        self.process = subprocess.Popen(command, stdout=subprocess.DEVNULL, start_new_session=True)
        cleanup.callback(self.end)

    def end(self) -> None:
        """Nsight Systems would take minutes to write a report that nobody reads."""
        self.requests.close()
        with contextlib.suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()

    def ask(self) -> None:
        self.requests.write(b"?")

    def answer(self) -> float:
        while not select.select([self.replies], [], [], 1)[0]:
            if self.process.poll() is not None:
                sys.exit(f"The {self.tracer} worker ended with status {self.process.returncode}")
        return float(self.replies.readline())


def measure(program: list[str], tracers: list[str], copies: int, rounds: int) -> dict[str, list[float]]:
    """Each tracer's mean over its workers, round by round."""
    with contextlib.ExitStack() as cleanup:
        workers: list[Worker] = []
        for tracer in tracers * copies:
            workers.append(Worker(tracer, program, cleanup))
            workers[-1].ask()
        for worker in workers:
            worker.answer()
        times: dict[str, list[float]] = defaultdict(lambda: [0.0] * rounds)
        for turn in range(rounds):
            for worker in random.Random(turn).sample(workers, len(workers)):
                worker.ask()
                times[worker.tracer][turn] += worker.answer() / copies
        return {tracer: times[tracer] for tracer in tracers}


def added(times: dict[str, list[float]], tracer: str) -> list[float]:
    """The quartiles of what a tracer adds."""
    return statistics.quantiles(traced - plain for traced, plain in zip(times[tracer], times["untraced"]))


def report(title: str, times: dict[str, list[float]]) -> None:
    plain = statistics.median(times["untraced"])
    print(f"{title}, untraced: {plain / 1e3:.2f} us")
    print(f"{'tracer':14}{'added us':>10}{'added %':>9}{'quartiles':>16}")
    for tracer in list(times)[1:]:
        low, median, high = (100 * value / plain for value in added(times, tracer))
        print(f"{tracer:14}{median * plain / 1e5:10.2f}{median:9.2f}{low:9.2f}{high:7.2f}", flush=True)


def main() -> None:
    programs = {
        "launch": ("One launch", [str(HERE / "launches")]),
        "training": ("One training step", [sys.executable, str(HERE / "training.py"), "large"]),
        "launch-bound": ("One launch-bound step", [sys.executable, str(HERE / "training.py"), "small"]),
    }
    known = list(tracer_commands(Path()))[1:]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=50, help="turns per worker, at least 2")
    parser.add_argument("--copies", type=int, default=1, help="workers per tracer; each that trains takes several GB")
    parser.add_argument("--only", choices=list(programs))
    parser.add_argument("--tracers", nargs="+", choices=known, default=known, help="by default all")
    options = parser.parse_args()
    if options.rounds < 2 or options.copies < 1:
        parser.error("--rounds must be at least 2, and --copies at least 1")

    tracers = ["untraced", *(tracer for tracer in options.tracers if tracer != "nsys" or shutil.which("nsys"))]
    for name in [options.only] if options.only else programs:
        title, program = programs[name]
        if program[0] == sys.executable and not importlib.util.find_spec("torch"):
            print(f"{title} is left out: {sys.executable} has no PyTorch")
        else:
            report(title, measure(program, tracers, options.copies, options.rounds))


if __name__ == "__main__":
    main()
