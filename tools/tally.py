"""Counts the test cases of one `bazel test` run, from its build events.

Bazel counts test programs, and calls one passed even if all its cases were skipped.

usage: tally.py EVENTS_FILE OTHER_FAILURES
"""

from __future__ import annotations

import json
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlparse
from xml.etree import ElementTree

CMOCKA_OUTCOMES = {"OK": "passed", "FAILED": "failed", "SKIPPED": "skipped"}


def pytest_outcome(case: ElementTree.Element) -> str:
    tags = {child.tag for child in case}
    if tags & {"failure", "error"}:
        return "failed"
    return "skipped" if "skipped" in tags else "passed"


def pytest_cases(report: Path) -> Counter[str]:
    try:
        return Counter(map(pytest_outcome, ElementTree.parse(report).iterfind("testsuite[@name='pytest']/testcase")))
    except ElementTree.ParseError:
        return Counter()


def cmocka_cases(log: Path) -> Counter[str]:
    # cmocka names each case as it ends, and those that did not pass again after its closing line.
    runs = re.findall(r"^\[ RUN +\].*?\[ +(OK|FAILED|SKIPPED) +\]", log.read_text(errors="replace"), re.M | re.S)
    return Counter(CMOCKA_OUTCOMES[outcome] for outcome in runs)


def program_cases(result: dict[str, Any]) -> Counter[str]:
    files = {file["name"]: Path(unquote(urlparse(file["uri"]).path)) for file in result.get("testActionOutput", [])}
    cases: Counter[str] = Counter()
    for name, read in (("test.xml", pytest_cases), ("test.log", cmocka_cases)):
        if not cases and name in files:
            cases = read(files[name])
    if result.get("status") == "PASSED":
        return cases or Counter(passed=1)
    return cases | Counter(failed=1)


def tally(events: list[dict[str, Any]]) -> Counter[str]:
    total: Counter[str] = Counter()
    not_run = {
        event["id"]["targetConfigured"]["label"] for event in events if "testSize" in event.get("configured", {})
    }
    for event in events:
        if "testResult" in event:
            total += program_cases(event["testResult"])
            not_run.discard(event["id"]["testResult"]["label"])
        elif event.get("aborted", {}).get("reason") == "SKIPPED":
            label = event["id"].get("targetCompleted", {}).get("label")
            total["skipped"] += label in not_run
            not_run.discard(label)
    # What is left did not build.
    total["failed"] += len(not_run)
    succeeded = any(event.get("finished", {}).get("exitCode", {}).get("name") == "SUCCESS" for event in events)
    return total if succeeded else total | Counter(failed=1)


def main(events_file: str, other_failures: str) -> int:
    total = tally([json.loads(line) for line in Path(events_file).read_text().splitlines()])
    total["failed"] += int(other_failures)
    print(f"{total['passed']} passed, {total['failed']} failed, {total['skipped']} skipped")
    return 1 if total["failed"] else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
