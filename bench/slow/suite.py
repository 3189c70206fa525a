#!/usr/bin/env python3
"""Records seeded MPI jobs with planted faults, and scores what `commtrace report` says of them.

    tools/bazel run //bench/slow -- /tmp/slow --seed 7

A job that the folder has already is not run again, so a change to the analysis is scored in seconds.
"""

from __future__ import annotations

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE))
from cases import CAUSES, Case, draw_healthy, draw_slow  # noqa: E402

SETTINGS = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_btl": "self,vader",
    "OMPI_MCA_btl_vader_single_copy_mechanism": "none",
    "OMPI_MCA_mpi_yield_when_idle": "1",
    "OMPI_MCA_oob_tcp_if_include": "lo",
    "OMPI_MCA_plm_rsh_agent": "false",
    "OMPI_MCA_pml": "ob1",
    "HWLOC_COMPONENTS": "-cuda,-gl,-nvml,-opencl",
}
LOAD = "import time\nend = time.time() + 60\nwhile time.time() < end: pass"
ONSET_MARGIN = 2  # steps
GREAT_ERROR = 0.1


def run_job(case: Case, folder: Path, is_mended: bool, options: argparse.Namespace) -> None:
    if (folder / "seconds").exists():
        return
    shutil.rmtree(folder / "trace", ignore_errors=True)  # of a run that was interrupted
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "plan").write_text(case.plan(is_mended))
    program = [options.job] if case.language == "c" else [options.python, HERE / "job.py"]
    shape = "reduce" if is_mended and case.kind == "serialisation" else case.shape
    job = [*program, shape, case.work, case.fault, folder / "plan"]
    command = [options.commtrace, "run", "-o", folder / "trace", "--convert", "off", "--"]
    command += ["timeout", "300", "mpirun", "--oversubscribe", "--bind-to", "none", "-n", str(case.size), *job]
    load = [subprocess.Popen([sys.executable, "-c", LOAD]) for _ in os.sched_getaffinity(0) if case.is_loaded]
    try:
        result = subprocess.run(command, capture_output=True, text=True, check=False, env=os.environ | SETTINGS)
    finally:
        for process in load:
            process.kill()
            process.wait()
    if result.returncode != 0:
        sys.exit(f"{folder} failed:\n{result.stderr}")
    (folder / "seconds").write_text(result.stdout)


def record(cases: list[Case], options: argparse.Namespace) -> None:
    def record_one(case: Case) -> None:
        run_job(case, options.folder / case.name, False, options)
        if case.kind:
            run_job(case, options.folder / f"{case.name}-mended", True, options)

    with ThreadPoolExecutor(options.jobs) as pool:
        list(pool.map(record_one, [case for case in cases if not case.is_loaded]))
    for case in cases:
        record_one(case)


def report(case: Case, options: argparse.Namespace) -> dict[str, Any]:
    command = [
        options.commtrace,
        "report",
        options.folder / case.name / "trace",
        "--json",
        "--table",
        "summary,findings",
    ]
    result = json.loads(subprocess.run(command, capture_output=True, check=True, timeout=60).stdout)
    result["findings"] = [finding for finding in result["findings"] if finding["severity"] != "advice"]
    return result


def mark(case: Case, result: dict[str, Any]) -> dict[str, bool]:
    """The first finding must be the planted one."""
    found = result["findings"][0] if result["findings"] else {}
    marks = {
        "kind": found.get("kind") == case.kind,
        "ranks": bool(found) and case.ranks in (None, found["ranks"]),
        "cause": found.get("cause") == CAUSES[case.fault],
    }
    marks["all three"] = all(marks.values())
    onset = found.get("first_step")
    # A slow first step is set apart as warm-up.
    marks["onset"] = onset is not None and abs(onset - case.first_step) <= ONSET_MARGIN
    marks["no other finding"] = len(result["findings"]) <= 1
    return marks


def gain_error(case: Case, result: dict[str, Any], folder: Path) -> float:
    slow, mended = (float((folder / name / "seconds").read_text()) for name in (case.name, f"{case.name}-mended"))
    gain = result["findings"][0]["gain_seconds"] if result["findings"] else 0
    return abs((gain or 0) - (slow - mended)) / result["summary"]["seconds"]


def is_borne_out(finding: dict[str, Any], case: Case, folder: Path) -> bool:
    """Whether the job's own clocks show at least half of the loss, in the finding's steps and on its ranks."""
    if finding["first_step"] is None:
        return False
    times = [
        [[float(word) for word in line.split()] for line in (folder / f"plan.{rank}").read_text().splitlines()]
        for rank in range(case.size)
    ]
    lengths, steps = [length for length, _ in times[0]], range(finding["first_step"], finding["last_step"] + 1)
    works = [[own[step][1] for own in times] for step in steps]
    if finding["kind"] == "straggler":
        loss = sum(max(work[rank] for rank in finding["ranks"]) - statistics.median_low(work) for work in works)
    elif finding["kind"] == "imbalance":
        loss = sum(max(work) - statistics.mean(work) for work in works)
    elif finding["kind"] == "serialisation":
        loss = sum(lengths[step] - max(work) for step, work in zip(steps, works))
    else:
        # A step counts against its plan, so that a solver's long steps and an evaluation bear nothing out.
        plans = [case.planned_seconds(step) for step in range(len(lengths))]
        others = range(steps[0]) if finding["kind"] == "slowdown" else range(len(lengths))
        pace = statistics.median(lengths[step] / plans[step] for step in others)
        delays = [lengths[step] - pace * plans[step] for step in steps]
        loss = sum(delays if finding["kind"] == "slowdown" else (max(delay, 0) for delay in delays))
    return bool(loss >= finding["gain_seconds"] / 2)


def show(case: Case, result: dict[str, Any], problem: str) -> None:
    planted = f", {case.fault} on {case.ranks or 'all'} from step {case.first_step}" if case.kind else ""
    print(f"{case.name} ({case.language}, {case.shape}, {case.size} ranks, {case.work}{planted}): {problem}")
    for finding in result["findings"]:
        print(f"    {finding['kind']}, {finding['cause']}: {finding['message']}")


def score(cases: list[Case], options: argparse.Namespace) -> None:
    marks, errors, alarms, false_alarms, counted = [], [], [], 0, 0
    for case in cases:
        result = report(case, options)
        problems = []
        if result["summary"]["steps"] == len(case.pieces):
            counted += 1
        else:
            problems.append(f"{result['summary']['steps']} steps of {len(case.pieces)}")
        if case.kind:
            marks.append(mark(case, result))
            errors.append(gain_error(case, result, options.folder))
            problems += [name for name, is_right in marks[-1].items() if not is_right and name != "all three"]
            if errors[-1] > GREAT_ERROR:
                problems.append(f"the gain is off by {errors[-1]:.0%} of the run")
        elif result["findings"]:
            alarms.append(case)
            wrong = sum(not is_borne_out(finding, case, options.folder / case.name) for finding in result["findings"])
            false_alarms += wrong
            problems.append("a false alarm" if wrong else "slow by its own clocks too")
        if problems:
            show(case, result, ", ".join(problems))

    print(f"\nstep count         {counted} of {len(cases)}")
    for name in marks[0] if marks else ():
        print(f"{name:<18} {sum(each[name] for each in marks)} of {len(marks)}")
    if errors:
        print(f"error of the gain  median {statistics.median(errors):.1%}, worst {max(errors):.1%} of the run's length")
    loaded = sum(case.is_loaded for case in alarms)
    print(f"healthy runs with a finding  {len(alarms)} of {len(cases) - len(marks)}, {loaded} of them under load")
    print(f"findings that the job's own clocks do not bear out  {false_alarms}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("folder", type=Path, help="where the recordings are kept")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--slow", type=int, default=40, help="jobs with a fault; each is run again without it")
    parser.add_argument("--healthy", type=int, default=100, help="jobs without; every third runs beside busy loops")
    parser.add_argument("--jobs", type=int, default=1, help="how many run at once")
    parser.add_argument("--record-only", action="store_true")
    parser.add_argument("--commtrace", default="tools/commtrace/commtrace")
    parser.add_argument("--job", default="bench/slow/job_openmpi")
    parser.add_argument("--python", default="/usr/bin/python3", help="one that has mpi4py")
    options = parser.parse_args()
    options.folder = (
        Path(os.environ.get("BUILD_WORKING_DIRECTORY", "."), options.folder).resolve() / f"seed-{options.seed}"
    )

    cases = [draw_slow(options.seed, number) for number in range(options.slow)]
    cases += [draw_healthy(options.seed, number) for number in range(options.healthy)]
    record(cases, options)
    if not options.record_only:
        score(cases, options)


if __name__ == "__main__":
    main()
