#!/usr/bin/python3
"""What a long run costs: `hang` and `report --from` beside a full report, and calls and communicators under --keep.

    tools/bazel run //bench/long_runs -- --calls 10e6

Times are CPU times, and the least of a few rounds.
"""

from __future__ import annotations

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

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


def traced(folder: Path, keep: str, ranks: int, manner: str, count: int) -> list[str]:
    run = [COMMTRACE, "run", "--quiet", "--convert", "off", "--keep", keep, "-o", folder, "--"]
    return [str(word) for word in [*run, "mpiexec.openmpi", "--oversubscribe", "-n", ranks, PROGRAM, manner, count]]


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


def read_long_runs(scratch: Path, ranks: int, calls: int, pause: float) -> None:
    for manner, title in (("calls", "finished"), ("hang", "hung, then killed")):
        folder = scratch / manner
        argv = traced(folder, "auto", ranks, manner, calls // ranks)
        with subprocess.Popen(argv, env=ENVIRONMENT, stdout=subprocess.PIPE) as job:
            assert job.stdout is not None
            job.stdout.readline()
            time.sleep(pause)
            job.terminate()
        compare_readers(f"{calls:,} calls on {ranks} ranks, {title}", folder)


def cost_to_rank(scratch: Path, keep: str, manner: str, count: int) -> tuple[float, float, float]:
    """Its CPU seconds and peak MiB, and the MiB of its journal."""
    costs = []
    for _ in range(ROUNDS):
        with tempfile.TemporaryDirectory(dir=scratch, ignore_cleanup_errors=True) as folder:
            argv = traced(Path(folder), keep, 1, manner, count)
            seconds, kib = subprocess.check_output(argv, env=ENVIRONMENT).split()
            size = sum(path.stat().st_size for path in Path(folder).glob("journal/*/*.ctj"))
            costs.append((float(seconds), int(kib) / 1024, size / 2**20))
    return min(costs)


def compare_limits(scratch: Path, calls: int, communicators: int) -> None:
    whole = cost_to_rank(scratch, "all", "calls", calls)
    for keep in ("auto", "8M", "0"):
        seconds, _, size = cost_to_rank(scratch, keep, "calls", calls)
        print(f"--keep {keep}: {seconds / whole[0]:.2f} times the rank's CPU time; {size:.1f} of {whole[2]:.1f} MiB")
    for count in (communicators // 10, communicators):
        seconds, peak, size = cost_to_rank(scratch, "0", "comms", count)
        print(f"{count:,} communicators, --keep 0: {seconds / count * 1e6:.1f} us each, ", end="")
        print(f"the rank's peak {peak:.1f} MiB, journal {size:.1f} MiB")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--calls", type=float, default=10e6)
    parser.add_argument("--ranks", type=int, default=2)
    parser.add_argument("--communicators", type=int, default=200_000)
    parser.add_argument("--pause", type=float, default=10, help="seconds from the last call to the first question")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        read_long_runs(Path(scratch), options.ranks, int(options.calls), options.pause)
        compare_limits(Path(scratch), int(options.calls), options.communicators)


if __name__ == "__main__":
    main()
