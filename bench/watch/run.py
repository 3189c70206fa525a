#!/usr/bin/python3
"""Measures how soon `commtrace watch` speaks up, what it costs, and whether it keeps quiet about a healthy job.

    tools/bazel run //bench/watch -- [soon] [large] [healthy] [--minutes 30] [--ranks 1024]

soon     three MPI ranks, with steps of 0.1 s and 0.9 s: from the fault to the alarm
large    simulated ranks, eight to a host, with the watch on one core
healthy  three MPI ranks with checkpoints and evaluations: alarms, and the memory of ranks, agent and watch

Without names it runs the first two.
"""

from __future__ import annotations

import argparse
import contextlib
import os
import signal
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

sys.path.insert(0, os.getcwd())

from tests.support import built, started
from tests.watch.watching import Job, Watch, running, watching

FLAGS = ("--json", "--prometheus", "0")
PAUSE_EVERY = 240
FAULTS = {
    "slow": ("finding", {"kind": "straggler", "ranks": [1]}),
    "hang": ("hang", {"verdict": "missing", "culprits": [1]}),
    "spin": ("hang", {"verdict": "missing", "culprits": [1]}),
    "die": ("hang", {"verdict": "dead", "culprits": [1]}),
}


def time_alarm(job: Job, watch: Watch, fault: str) -> str:
    """From the beginning of the first step with the fault."""
    step = job.cue(fault)
    event, keys = FAULTS[fault]
    alarm = watch.expect(event, **keys)
    onset = f" (step {step}, given as {alarm['first_step']})" if event == "finding" else ""
    return f"{fault} {alarm['time'] - job.cued_at:.1f} s{onset}"


def memory_mib(pid: int, field: str = "VmRSS") -> float:
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def soon(scratch: Path, _: argparse.Namespace) -> None:
    for step_ms in (100, 900):
        results = []
        for fault in FAULTS:
            place = scratch / f"{fault}{step_ms}"
            place.mkdir()
            with (
                watching(place, place / "trace", *FLAGS) as watch,
                running(place / "cues", place / "trace", step_ms) as job,
            ):
                watch.await_steps(max(12, 2500 // step_ms))
                results.append(time_alarm(job, watch, fault))
        print(f"  steps of {step_ms} ms: {', '.join(results)}", flush=True)


def large(scratch: Path, options: argparse.Namespace) -> None:
    (scratch / "cues").mkdir()
    argv = [built("bench/watch/simulator"), scratch / "trace", options.ranks, options.ranks // 8, options.past]
    with started([*argv, scratch / "cues"], stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        job = Job(process, scratch / "cues")
        with watching(scratch, scratch / "trace", *FLAGS) as watch:
            own, *others = sorted(os.sched_getaffinity(0))
            os.sched_setaffinity(watch.process.pid, {own})
            os.sched_setaffinity(process.pid, others or {own})
            watch.await_steps(1)
            watch.await_steps(25)
            looks = set()
            began, used = time.monotonic(), cpu_seconds(watch.process.pid)
            while time.monotonic() < began + 10:
                looks.add(watch.metric("look_seconds"))
                time.sleep(0.1)
            share = (cpu_seconds(watch.process.pid) - used) / (time.monotonic() - began)
            print(f"  a look takes {statistics.median(looks):.2f} s; the watch uses {share:.0%} of a core", flush=True)
            for fault in ("slow", "hang"):
                print(f"  {time_alarm(job, watch, fault)}", flush=True)
            print(f"  {len(watch.alarms())} alarms, {memory_mib(watch.process.pid, 'VmHWM'):.0f} MiB at most")


def find_processes(folder: Path) -> dict[str, list[int]]:
    """The ranks of the job, and its agent, by what they have in their environment or have mapped."""
    found: dict[str, list[int]] = {"rank": [], "agent": []}
    spools = set()
    for kind in found:
        for path in Path("/proc").glob("[0-9]*"):
            with contextlib.suppress(OSError):
                mapped = {
                    line.split()[5] for line in (path / "maps").read_text().splitlines() if "commtrace-spool-" in line
                }
                if kind == "rank" and mapped and f"COMMTRACE_DIR={folder}".encode() in (path / "environ").read_bytes():
                    if b"job_" in (path / "cmdline").read_bytes():
                        spools |= mapped
                        found[kind].append(int(path.name))
                elif kind == "agent" and mapped & spools and int(path.name) not in found["rank"]:
                    found[kind].append(int(path.name))
    return found


def healthy(scratch: Path, options: argparse.Namespace) -> None:
    folder = scratch / "trace"
    with (
        watching(scratch, folder, *FLAGS) as watch,
        running(scratch / "cues", folder, 250, 20, PAUSE_EVERY, 3000, env={"COMMTRACE_KEEP": options.keep}) as job,
    ):
        watch.await_steps(10)
        processes = {**find_processes(folder), "watch": [watch.process.pid]}
        began = time.monotonic()
        for part in range(1, 11):
            time.sleep(max(began + 6 * part * options.minutes - time.monotonic(), 0))
            sizes = ", ".join(f"{kind} {max(map(memory_mib, pids)):.1f} MiB" for kind, pids in processes.items())
            print(
                f"  {(time.monotonic() - began) / 60:4.1f} min: {sizes}; the watch has used "
                f"{cpu_seconds(watch.process.pid):.1f} s of CPU and raised {len(watch.alarms())} alarms",
                flush=True,
            )
        steps = job.end()
        print(f"  {steps} steps, counted as {watch.expect('status', state='finished')['steps']}")
        for alarm in watch.alarms():
            print(f"  alarm at {alarm['time']:.1f}: {alarm['message']}")
        for step, began, seconds in map(str.split, (job.cues / "long_steps").read_text().splitlines()):
            if int(step) % PAUSE_EVERY not in (0, PAUSE_EVERY // 2 + 1):
                print(f"  by the job's own clock, step {step} at {began} took {seconds} s, without a planned pause")


def main() -> None:
    parts: dict[str, Callable[[Path, argparse.Namespace], None]] = {"soon": soon, "large": large, "healthy": healthy}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--minutes", type=float, default=30)
    parser.add_argument("--keep", default="auto", help="COMMTRACE_KEEP of the healthy job")
    parser.add_argument("--ranks", type=int, default=1024)
    parser.add_argument("--past", type=int, default=120, help="seconds for which the large job has run already")
    options = parser.parse_args()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that the jobs are ended too
    for name in options.names or ["soon", "large"]:
        if name not in parts:
            parser.error(f"choose from {', '.join(parts)}")
        print(name, flush=True)
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), options)


if __name__ == "__main__":
    main()
