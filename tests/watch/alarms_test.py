"""What a watch says of real MPI jobs. bench/watch measures how soon."""

import json
import shutil
import struct
import subprocess
import time

from tests.support import built, commtrace, run, started
from tests.watch.watching import LIMIT, Job, eventually, running, watching

FLAGS = ("--json", "--prometheus", "0")
CHECKPOINT_HEAD = struct.Struct("<32xQ16xQ16x")  # with the length of the rest, and its date


def planted(alarms):
    """A loaded machine does make ranks wait for a core, and an alarm about that is true."""
    return [alarm for alarm in alarms if alarm.get("cause") != "cpu_contention"]


def spared_at(folder, date):
    stretches = {kept: [int(time) for time in kept.name.split("-")] for kept in folder.glob("spared/*")}
    return [kept for kept, (begin, end) in stretches.items() if begin <= date - 2 and date - 1 <= end]


def is_filled(spared):
    """The main file of a journal is written last."""
    return sum(path.name.count(".") == 1 for path in spared.glob("journal/*/*.ctj")) == 3


def test_a_rank_that_turns_slow_is_named_once_and_its_events_are_spared(tmp_path):
    folder = tmp_path / "trace"
    flags = (*FLAGS, "--on-alarm", "cat >> told; echo noise")
    with watching(tmp_path, folder, *flags) as watch, running(tmp_path / "cues", folder, 100) as job:
        watch.await_steps(25)
        first = job.cue("slow")
        alarm = watch.expect("finding", kind="straggler", ranks=[1])
        after = job.cue("slow", on=False)
        resolved = watch.expect("resolved", id=alarm["id"])
        [spared] = eventually(lambda: [kept for kept in spared_at(folder, alarm["time"]) if is_filled(kept)][:1])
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

    shutil.rmtree(folder / "journal")
    findings = json.loads(commtrace("report", spared, "--json").stdout)["findings"]
    assert ("straggler", [1]) in [(finding["kind"], finding["ranks"]) for finding in findings]


def test_steps_keep_their_numbers_when_only_the_newest_stretch_is_read(tmp_path):
    """The made-up job on two hosts is five minutes old when the watch starts."""
    (tmp_path / "cues").mkdir()
    argv = [built("bench/watch/simulator"), tmp_path / "trace", 4, 2, 300, tmp_path / "cues"]
    with started(argv, stdout=subprocess.PIPE, text=True) as process:
        process.stdout.readline()
        job = Job(process, tmp_path / "cues")
        with watching(tmp_path, tmp_path / "trace", *FLAGS) as watch:
            status = watch.expect("status", state="running")
            first = job.cue("slow")
            alarm = watch.expect("finding")

    assert status["stretch_seconds"] < 60 < status["seconds"]
    assert (alarm["kind"], alarm["ranks"], alarm["first_step"]) == ("straggler", [1], first)
    assert f"since step {first}; before, 204 ms" in alarm["message"]


def test_a_quiet_job_has_a_recent_checkpoint_for_the_watch_and_hang_still_sees_its_pace(tmp_path):
    """The made-up job is five minutes old, and has had a checkpoint every ten seconds."""
    (tmp_path / "end").touch()
    born = time.time() - 300
    run([built("bench/watch/simulator"), tmp_path / "trace", 2, 1, 300, tmp_path])
    for summary in sorted(tmp_path.glob("trace/journal/*/*.summary.ctj")):
        rest = summary.read_bytes()
        while rest:
            length, date = CHECKPOINT_HEAD.unpack_from(rest)
            rest = rest[CHECKPOINT_HEAD.size + length :]
        assert date / 1e9 - born > 285
    ranks = json.loads(commtrace("hang", tmp_path / "trace", "--json").stdout)["ranks"]
    assert [rank["usual_seconds"] > 0 for rank in ranks] == [True, True]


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
            assert "ranks" not in watch.expect("resolved", id=hang["id"], reason="passed", culprits=[1])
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


def test_steps_of_nearly_a_second_need_only_two_to_name_a_straggler(tmp_path):
    """So it is named within 5 s. That is told here by the job's own steps, which a loaded machine delays as well."""
    folder = tmp_path / "trace"
    with watching(tmp_path, folder, *FLAGS) as watch, running(tmp_path / "cues", folder, 900) as job:
        watch.await_steps(8)
        first = job.cue("slow")
        eventually(lambda: watch.metric("steps_total") > first)
        after = job.cue("slow", on=False)
        alarm = watch.expect("finding", kind="straggler")

    assert after == first + 2, "the job had two slow steps"
    assert (alarm["ranks"], alarm["first_step"], alarm["cause"]) == ([1], first, "blocked")


def test_a_rank_in_a_busy_loop_is_named_within_seconds(tmp_path):
    folder = tmp_path / "trace"
    with watching(tmp_path, folder, *FLAGS) as watch, running(tmp_path / "cues", folder, 50) as job:
        watch.await_steps(10)
        job.cue("spin")
        hang = watch.expect("hang")

    assert (hang["verdict"], hang["culprits"], hang["ranks"][1]["activity"]) == ("missing", [1], "computing")
    assert hang["quiet_seconds"] < 15


def test_the_slowest_step_is_spared_without_a_watch(tmp_path):
    folder = tmp_path / "trace"
    with running(tmp_path / "cues", folder, 50, 60, env={"COMMTRACE_KEEP": "1M"}) as job:
        eventually(lambda: sum(path.stat().st_size for path in folder.glob("journal/*/*")) > 100_000)
        job.cue("hang")
        paused_at = job.cued_at
        time.sleep(1.5)
        job.cue("hang", on=False)
        [spared] = eventually(lambda: [kept for kept in spared_at(folder, paused_at + 2.2) if is_filled(kept)][:1])
        job.end()

    shutil.rmtree(folder / "journal")
    assert max(step["seconds"] for step in json.loads(commtrace("report", spared, "--json").stdout)["steps"]) > 1.4
