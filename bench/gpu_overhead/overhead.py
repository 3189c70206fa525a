#!/usr/bin/env python3
"""What tracing adds to a kernel launch and to a PyTorch training step, against bare CUPTI and Nsight Systems.

Workers under every tracer run side by side and take turns on the GPU in a shuffled order, so that a change in the
machine's speed touches all alike. Figures are medians over the turns. Run it with: bazel run //bench/gpu_overhead
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import os
import random
import select
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections import defaultdict
from pathlib import Path

HERE = Path("bench/gpu_overhead").absolute()
PRELOAD = Path("interpose/libcommtrace.so").absolute()


def tracer_command(tracer: str, folder: Path) -> list[str]:
    commtrace = ["env", f"LD_PRELOAD={PRELOAD}", f"COMMTRACE_DIR={folder}/trace", "COMMTRACE_CONVERT=off"]
    bare = ["env", f"CUDA_INJECTION64_PATH={HERE}/libbare_cupti.so"]
    return {
        "untraced": [],
        "bare CUPTI": bare,
        "bare, copies too": [*bare, "BARE_CUPTI_COPIES=1"],
        "commtrace": [*commtrace, "COMMTRACE_QUIET=on"],
        "commtrace, comm": [*commtrace, "COMMTRACE_QUIET=on", "COMMTRACE_GPU=comm"],
        "nsys": ["nsys", "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "-o", f"{folder}/report"],
    }[tracer]


class Worker:
    """A program under one tracer. It is asked through named pipes, since nsys takes over the standard streams."""

    def __init__(self, tracer: str, program: list[str], cleanup: contextlib.ExitStack) -> None:
        self.tracer = tracer
        folder = Path(cleanup.enter_context(tempfile.TemporaryDirectory()))
        pipes = [str(folder / "requests"), str(folder / "replies")]
        for pipe in pipes:
            os.mkfifo(pipe)
        self.requests, self.replies = (cleanup.enter_context(open(pipe, "r+b", 0)) for pipe in pipes)  # noqa: SIM115
        command = [*tracer_command(tracer, folder), *program, *pipes]
        self.process = cleanup.enter_context(subprocess.Popen(command, stdout=subprocess.DEVNULL))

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
        try:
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
        finally:
            for worker in workers:
                worker.requests.close()


def added(times: dict[str, list[float]], tracer: str) -> list[float]:
    """The quartiles of what a tracer adds."""
    return statistics.quantiles(traced - plain for traced, plain in zip(times[tracer], times["untraced"]))


def report_launches(times: dict[str, list[float]]) -> None:
    print(f"One launch, untraced: {statistics.median(times['untraced']):.0f} ns")
    print(f"{'tracer':18}{'added ns':>9}{'quartiles':>16}{'x bare CUPTI':>14}")
    for tracer in list(times)[1:]:
        low, median, high = added(times, tracer)
        print(f"{tracer:18}{median:9.0f}{low:9.0f}{high:7.0f}{median / added(times, 'bare CUPTI')[1]:14.2f}")


def report_steps(times: dict[str, list[float]]) -> None:
    step = statistics.median(times["untraced"])
    print(f"One training step, untraced: {step / 1e6:.1f} ms")
    print(f"{'tracer':18}{'added %':>9}{'quartiles':>16}")
    for tracer in list(times)[1:]:
        low, median, high = (100 * value / step for value in added(times, tracer))
        print(f"{tracer:18}{median:9.2f}{low:9.2f}{high:7.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=50, help="turns per worker, at least 2")
    parser.add_argument("--copies", type=int, default=1, help="workers per tracer; each that trains takes several GB")
    parser.add_argument("--only", choices=["launch", "training"])
    options = parser.parse_args()
    if options.rounds < 2 or options.copies < 1:
        parser.error("--rounds must be at least 2, and --copies at least 1")

    tracers = ["untraced", "bare CUPTI", "bare, copies too", "commtrace", "commtrace, comm"]
    tracers += ["nsys"] if shutil.which("nsys") else []
    if options.only != "training":
        report_launches(measure([str(HERE / "launches")], tracers, options.copies, options.rounds))
    if options.only != "launch" and not importlib.util.find_spec("torch"):
        print(f"No training step: {sys.executable} has no PyTorch")
    elif options.only != "launch":
        report_steps(measure([sys.executable, str(HERE / "training.py")], tracers, options.copies, options.rounds))


if __name__ == "__main__":
    main()
