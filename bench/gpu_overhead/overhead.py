#!/usr/bin/env python3
"""What tracing adds to a kernel launch and to PyTorch's training steps, against bare CUPTI and Nsight Systems.

A group has one worker under each tracer, and all groups run side by side. In a round the groups follow each other,
and the workers of each take one turn on the GPU in a shuffled order. A worker's time is divided by that of its group's
untraced one, so that a change in the machine's speed touches both alike. Its figure is the median of that ratio, which
for `sample` lies between samples. Processes of one program differ too, so a tracer's figure is the mean over the
groups, and the standard error is from their spread. Ctrl-C or SIGTERM ends it with the figures of the rounds so far.
Run it with: bazel run //bench/gpu_overhead
"""

from __future__ import annotations

import argparse
import contextlib
import importlib.util
import itertools
import math
import os
import random
import select
import shutil
import signal
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

HERE = Path("bench/gpu_overhead").absolute()
PRELOAD = Path("interpose/libcommtrace.so").absolute()

Times = dict[str, float]  # of one group in one round, by tracer


def tracer_commands(folder: Path) -> dict[str, list[str]]:
    commtrace = ["env", f"LD_PRELOAD={PRELOAD}", f"COMMTRACE_DIR={folder}/trace", "COMMTRACE_CONVERT=off"]
    commtrace += ["COMMTRACE_QUIET=on"]
    bare = ["env", f"CUDA_INJECTION64_PATH={HERE}/libbare_cupti.so"]
    return {
        "untraced": [],
        "bare": bare,
        "bare+copies": [*bare, "BARE_CUPTI_COPIES=1"],
        "bare-idle": [*bare, "BARE_CUPTI_IDLE=1"],
        "full": commtrace,
        "full-no-paths": [*commtrace, "COMMTRACE_PATHS=off", "COMMTRACE_STACKS=off"],
        "sample": [*commtrace, "COMMTRACE_GPU=sample"],
        "comm": [*commtrace, "COMMTRACE_GPU=comm"],
        "nsys": ["nsys", "profile", "-t", "cuda,nvtx", "-s", "none", "--cpuctxsw=none", "-o", f"{folder}/report"],
    }


class Worker:
    """A program under one tracer. It is asked through named pipes, since nsys takes over the standard streams. Its
    first answer comes unasked, when it has warmed up."""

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


def take_turns(group: list[Worker], order: random.Random) -> Times:
    times = {}
    for worker in order.sample(group, len(group)):
        worker.ask()
        times[worker.tracer] = worker.answer()
    return times


def measure(title: str, program: list[str], tracers: list[str], copies: int, round_count: int) -> None:
    rounds: list[list[Times]] = []
    with contextlib.ExitStack() as cleanup:
        groups = [[Worker(tracer, program, cleanup) for tracer in tracers] for _ in range(copies)]
        cleanup.callback(report, title, tracers, rounds)
        for worker in itertools.chain(*groups):
            worker.answer()
        order = random.Random(0)
        for _ in range(round_count):
            rounds.append([take_turns(group, order) for group in groups])


def added_share(group: Sequence[Times], tracer: str) -> float:
    return statistics.median(times[tracer] / times["untraced"] for times in group) - 1


def report(title: str, tracers: list[str], rounds: list[list[Times]]) -> None:
    if not rounds:
        print(f"{title}: no round was finished", flush=True)
        return
    plain = statistics.median(times["untraced"] for times in itertools.chain(*rounds))
    print(f"{title}, untraced: {plain / 1e3:.2f} us, over {len(rounds)} rounds of {len(rounds[0])} groups")
    print(f"{'tracer':14}{'added us':>10}{'added %':>9}{'standard error':>16}")
    for tracer in tracers[1:]:
        shares = [added_share(group, tracer) for group in zip(*rounds)]
        mean, error = statistics.mean(shares), statistics.stdev(shares) / math.sqrt(len(shares))
        print(f"{tracer:14}{mean * plain / 1e3:10.2f}{100 * mean:9.2f}{100 * error:16.2f}", flush=True)


def interrupt(*_: object) -> None:
    """`timeout` sends its signal twice, and the second must not cut the report short."""
    signal.signal(signal.SIGTERM, lambda *_: None)
    raise KeyboardInterrupt


def main() -> None:
    programs = {
        "launch": ("One launch", [str(HERE / "launches")]),
        "training": ("One training step", [sys.executable, str(HERE / "training.py"), "large"]),
        "launch-bound": ("One launch-bound step", [sys.executable, str(HERE / "training.py"), "small"]),
    }
    known = list(tracer_commands(Path()))[1:]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=20, help="turns per worker")
    parser.add_argument("--copies", type=int, default=4, help="groups, at least 2; a worker that trains takes 2 GB")
    parser.add_argument("--only", choices=list(programs))
    parser.add_argument("--tracers", nargs="+", choices=known, default=known, help="by default all")
    options = parser.parse_args()
    if options.rounds < 1 or options.copies < 2:
        parser.error("--rounds must be at least 1, and --copies at least 2")

    tracers = ["untraced", *(tracer for tracer in options.tracers if tracer != "nsys" or shutil.which("nsys"))]
    for name in [options.only] if options.only else programs:
        title, program = programs[name]
        if program[0] == sys.executable and not importlib.util.find_spec("torch"):
            print(f"{title} is left out: {sys.executable} has no PyTorch")
        else:
            measure(title, program, tracers, options.copies, options.rounds)


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, interrupt)
    try:
        main()
    except KeyboardInterrupt:
        sys.exit("Interrupted")
