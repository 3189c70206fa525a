"""What a watch says of real MPI jobs. bench/watch measures how soon."""

import json
import shutil

from tests.support import commtrace
from tests.watch.watching import LIMIT, eventually, running, watching

FLAGS = ("--json", "--prometheus", "0")


def planted(alarms):
    """A loaded machine does make ranks wait for a core, and an alarm about that is true."""
    return [alarm for alarm in alarms if alarm.get("cause") != "cpu_contention"]


def test_a_rank_that_turns_slow_is_named_once_with_the_step_and_the_alarm_ends(tmp_path):
    """The job writes enough for the agent to make checkpoints, and the watch starts late, so it reads only a stretch."""
    folder = tmp_path / "trace"
    with running(tmp_path / "cues", folder, 100, 3000) as job:
        eventually(lambda: list(folder.glob("journal/*/*.summary.ctj")))
        with watching(tmp_path, folder, *FLAGS, "--on-alarm", "cat >> told; echo noise") as watch:
            watch.await_steps(30)
            first = job.cue("slow")
            alarm = watch.expect("finding", kind="straggler", ranks=[1])
            watch.await_steps(10)
            after = job.cue("slow", on=False)
            resolved = watch.expect("resolved", id=alarm["id"])
            steps = job.end()
            last = watch.expect("status", state="finished")

    assert (alarm["rank"], alarm["cause"]) == (1, "blocked")
    assert abs(alarm["first_step"] - first) <= 1
    assert "job.c" in alarm["message"]
    assert (resolved["alarm"], resolved["kind"], resolved["reason"]) == ("finding", "straggler", "passed")
    assert abs(resolved["last_step"] - (after - 1)) <= 1
    assert planted(watch.alarms()) == [alarm]
    assert last["steps"] == steps
    told = [json.loads(line) for line in (tmp_path / "told").read_text().splitlines()]
    assert told == [event for event in watch.events() if event["event"] not in ("status", "update")]


def test_a_hang_and_a_death_are_named_and_a_restart_is_followed(tmp_path):
    folder = tmp_path / "trace"
    with watching(tmp_path, folder, *FLAGS) as watch:
        watch.expect("status", state="waiting")
        with running(tmp_path / "first", folder, 50) as job:
            watch.await_steps(10)
            job.cue("hang")
            hang = watch.expect("hang")
            keys = json.loads(commtrace("hang", folder, "--json").stdout).keys()
            eventually(lambda: 'commtrace_alarm{event="hang",kind="missing",rank="1",cause=""} 1' in watch.metrics())
            job.cue("hang", on=False)
            watch.expect("resolved", id=hang["id"], reason="passed")
            job.cue("die")
            death = watch.expect("hang", verdict="dead")
            job.process.wait(LIMIT)
        with running(tmp_path / "second", folder, 50) as job:
            watch.expect("resolved", id=death["id"], reason="restarted", folder=str(folder))
            watch.expect("status", state="running", folder=str(folder / "run-2"), runs=2)
            job.end()
        watch.expect("status", state="finished")
        shutil.rmtree(folder)
        with running(tmp_path / "third", folder, 50) as job:
            watch.expect("status", state="running", folder=str(folder), runs=3)
        watch.process.terminate()
        assert watch.process.wait(LIMIT) == 0

    assert (hang["verdict"], hang["culprits"], hang["live"]) == ("missing", [1], True)
    assert keys <= hang.keys()
    assert death["culprits"] == [1]
    assert watch.events("hang")[:2] == [hang, death]


def test_checkpoints_and_evaluations_raise_nothing(tmp_path):
    """Each pause is longer than the patience."""
    folder = tmp_path / "trace"
    with watching(tmp_path, folder, *FLAGS, "--until-end") as watch:
        with running(tmp_path / "cues", folder, 50, 0, 20, 2500) as job:
            watch.await_steps(45)
            job.end()
        assert watch.process.wait(LIMIT) == 0

    assert planted(watch.alarms()) == []
    assert watch.events()[-1]["state"] == "finished"
