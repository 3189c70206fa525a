#!/usr/bin/python3
"""What a long run costs: `hang` and `report --from` beside a full report, and calls and communicators under --keep.

    tools/bazel run //bench/long_runs -- [readers] [limits] [communicators] [--calls 10e6]

Times are CPU times. Those of readers and limits are the least of a few rounds.
"""

from __future__ import annotations

import argparse
import contextlib
import ctypes
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

PROGRAM = Path("bench/long_runs/job_openmpi").resolve()
COMMTRACE = Path("tools/commtrace/commtrace").resolve()
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith("COMMTRACE_")},
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_pml": "ob1",
    "HWLOC_COMPONENTS": "-cuda,-gl,-nvml,-opencl",
}
ROUNDS = 3
PR_SET_CHILD_SUBREAPER = 36


class Cost(NamedTuple):
    rank_seconds: float
    rank_mib: float
    agent_seconds: float
    agent_mib: float
    journal_mib: float


def await_agent() -> tuple[float, float]:
    """Its CPU seconds and peak MiB. It is an orphan, which this process has adopted."""
    seconds = mib = 0.0
    with contextlib.suppress(ChildProcessError):
        while usage := os.wait4(-1, 0)[2]:
            seconds, mib = seconds + usage.ru_utime + usage.ru_stime, max(mib, usage.ru_maxrss / 1024)
    return seconds, mib


def traced(folder: Path, keep: str, ranks: int, manner: str, count: int, rate: int = 0) -> list[str]:
    run = [COMMTRACE, "run", "--quiet", "--convert", "off", "--keep", keep, "-o", folder, "--"]
    return [
        str(word) for word in [*run, "mpiexec.openmpi", "--oversubscribe", "-n", ranks, PROGRAM, manner, count, rate]
    ]


def ask(*words: object) -> tuple[float, dict]:
    costs = []
    for _ in range(ROUNDS):
        with subprocess.Popen([COMMTRACE, *map(str, words), "--json"], stdout=subprocess.PIPE) as process:
            assert process.stdout is not None
            answer = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
        costs.append(usage.ru_utime + usage.ru_stime)
    return min(costs), answer


def compare_readers(title: str, folder: Path) -> None:
    whole, report = ask("report", folder)
    hang, answer = ask("hang", folder)
    last_call = report["summary"]["seconds"] - answer["quiet_seconds"]
    window, _ = ask("report", folder, "--from", f"{0.98 * last_call:.3f}s")
    print(f"{title}: report {whole:.3f} s; hang ({answer['verdict']}) {hang / whole:.1%} of that; ", end="")
    print(f"report of the last 2% {window / whole:.1%}", flush=True)


def read_long_runs(scratch: Path, options: argparse.Namespace) -> None:
    calls, ranks = int(options.calls), options.ranks
    for manner, state in (("calls", "finished"), ("more", "running"), ("hang", "hung, then killed")):
        folder, title = scratch / manner, f"{calls:,} calls on {ranks} ranks, {state}"
        argv = traced(folder, "auto", ranks, manner, calls // ranks, options.rate // ranks)
        with subprocess.Popen(argv, env=ENVIRONMENT, stdout=subprocess.PIPE) as job:
            assert job.stdout is not None
            job.stdout.readline()
            if manner != "calls":
                try:
                    time.sleep(options.pause)
                    if manner == "more":
                        compare_readers(title, folder)
                finally:
                    job.terminate()
        await_agent()
        if manner != "more":
            compare_readers(title, folder)


def measure(scratch: Path, keep: str, manner: str, count: int) -> Cost:
    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        seconds, kib = subprocess.check_output(traced(Path(folder), keep, 1, manner, count), env=ENVIRONMENT).split()
        agent = await_agent()
        size = sum(path.stat().st_size for path in Path(folder).glob("journal/*/*.ctj"))
        return Cost(float(seconds), int(kib) / 1024, *agent, size / 2**20)


def compare_limits(scratch: Path, options: argparse.Namespace) -> None:
    """The limits take turns, so that a change in the machine's speed meets them all."""
    limits, calls = ("all", "auto", "8M", "0"), int(options.calls)
    rounds = [[measure(scratch, keep, "calls", calls) for keep in limits] for _ in range(ROUNDS)]
    whole, *others = map(min, zip(*rounds, strict=True))
    for keep, cost in zip(limits[1:], others, strict=True):
        print(
            f"--keep {keep}: {cost.rank_seconds / whole.rank_seconds:.2f} times the rank's CPU time; the agent "
            f"{cost.agent_seconds / calls * 1e6:.2f} us a call; {cost.journal_mib:.1f} of {whole.journal_mib:.1f} MiB",
            flush=True,
        )


def make_communicators(scratch: Path, options: argparse.Namespace) -> None:
    for keep in ("0", "8M"):
        for count in (options.communicators // 10, options.communicators):
            cost = measure(scratch, keep, "comms", count)
            print(
                f"{count:,} communicators, --keep {keep}: the rank {cost.rank_seconds / count * 1e6:.1f} us each and "
                f"{cost.rank_mib:.1f} MiB at most, the agent {cost.agent_seconds / count * 1e6:.1f} us and "
                f"{cost.agent_mib:.1f} MiB; journal {cost.journal_mib:.1f} MiB",
                flush=True,
            )


def main() -> None:
    parts = {"readers": read_long_runs, "limits": compare_limits, "communicators": make_communicators}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--calls", type=float, default=10e6)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--rate", type=int, default=0, help="of the job that is read, in calls a second (0: no limit)")
    parser.add_argument("--communicators", type=int, default=200_000)
    parser.add_argument("--pause", type=float, default=10, help="seconds from the last call to the first question")
    options = parser.parse_args()
    ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    for name in options.names or parts:
        if name not in parts:
            parser.error(f"choose from {', '.join(parts)}")
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch), options)


if __name__ == "__main__":
    main()
