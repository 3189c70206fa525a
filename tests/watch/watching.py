"""A watch, and a job for it whose faults come on cue. Tests wait for what is said, and never for a time."""

import contextlib
import json
import re
import subprocess
import time
import urllib.request

from tests.support import (
    DEFAULT_MPI,
    commtrace_path,
    mpi_command,
    mpi_environment,
    mpi_program,
    preload_path,
    started,
)

LIMIT = 90


def eventually(find, what=""):
    end = time.monotonic() + LIMIT
    while not (found := find()):
        assert time.monotonic() < end, f"waited in vain: {what() if callable(what) else what}"
        time.sleep(0.05)
    return found


def fetch(url):
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url, timeout=LIMIT) as answer:
        return answer.read().decode()


class Watch:
    def __init__(self, process, stdout, stderr):
        self.process, self.stdout, self.stderr = process, stdout, stderr

    def events(self, kind=None):
        events = [json.loads(line) for line in self.stdout.read_text().split("\n")[:-1]]
        return [event for event in events if kind in (None, event["event"])]

    def alarms(self):
        return [event for event in self.events() if event["event"] in ("finding", "hang")]

    def expect(self, event, **keys):
        """Waits for the first such event."""
        return eventually(
            lambda: [found for found in self.events(event) if keys.items() <= found.items()],
            lambda: f"{event} {keys}\n{self.stdout.read_text()}\n{self.stderr.read_text()}",
        )[0]

    def address(self):
        return eventually(lambda: re.search(r"http://(\S+)/metrics", self.stderr.read_text()))[1]

    def metrics(self):
        return fetch(f"http://{self.address()}/metrics")

    def metric(self, name):
        found = re.search(rf"^commtrace_{name} (\S+)$", self.metrics(), re.M)
        return float(found[1]) if found else 0

    def await_steps(self, more):
        """Needs --prometheus."""
        goal = self.metric("steps_total") + more
        eventually(lambda: self.metric("steps_total") >= goal, self.metrics)


@contextlib.contextmanager
def watching(scratch, folder, *flags):
    stdout, stderr = scratch / "watch.out", scratch / "watch.err"
    with stdout.open("w") as out, stderr.open("w") as err:
        argv = [commtrace_path(), "watch", folder, *flags]
        with started(argv, stdout=out, stderr=err, cwd=scratch) as process:
            yield Watch(process, stdout, stderr)


class Job:
    def __init__(self, process, cues):
        self.process, self.cues, self.cued_at = process, cues, None

    def cue(self, name, on=True):
        """Returns the first step that it holds for."""
        (self.cues / name).touch() if on else (self.cues / name).unlink()
        _, step, date = self.process.stdout.readline().split()
        self.cued_at = float(date)
        return int(step)

    def end(self):
        (self.cues / "end").touch()
        steps = int(self.process.stdout.readlines()[-1].split()[1])
        assert self.process.wait(LIMIT) == 0
        return steps


@contextlib.contextmanager
def running(cues, folder, *arguments, env=None):
    """Three ranks of job.c."""
    cues.mkdir()
    settings = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": folder, "COMMTRACE_CONVERT": "off", **(env or {})}
    argv = mpi_command(DEFAULT_MPI, 3, [mpi_program("tests/watch/job", DEFAULT_MPI), cues, *arguments], settings)
    with started(argv, mpi_environment(DEFAULT_MPI), stdout=subprocess.PIPE, text=True) as process:
        yield Job(process, cues)
