#!/usr/bin/env python3
"""Runs pytest as a Bazel test. The XML report tells tools/test which cases passed and which were skipped."""

import os
import sys

import pytest


def main() -> int:
    sys.dont_write_bytecode = True
    sys.path[0] = os.getcwd()
    options = ["-c", "pyproject.toml", "--rootdir=.", "--junitxml", os.environ["XML_OUTPUT_FILE"]]
    options += ["--basetemp", os.path.join(os.environ["TEST_TMPDIR"], "t")]
    if selection := os.environ.get("TESTBRIDGE_TEST_ONLY"):
        options += ["-k", selection]
    return pytest.main(options + sys.argv[1:])


if __name__ == "__main__":
    sys.exit(main())
