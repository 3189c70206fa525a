"""What a watch says of a PyTorch job on a real GPU, and how soon."""

import subprocess

import pytest

from tests.support import built, needs_gpu, preload_path, started
from tests.support.gpu import torchrun
from tests.watch.watching import Job, watching

pytestmark = needs_gpu


@pytest.mark.parametrize("mode", ["sample", "full"])
def test_a_rank_that_turns_slow_hangs_or_dies_is_named_within_5_s_on_an_idle_gpu(tmp_path, mode):
    folder, cues = tmp_path / "trace", tmp_path / "cues"
    cues.mkdir()
    argv = torchrun(3, built("tests/gpu/cued_training.py"), cues)
    env = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": folder, "COMMTRACE_GPU": mode, "COMMTRACE_CONVERT": "off"}
    delays = {}
    with (
        watching(tmp_path, folder, "--json", "--prometheus", "0") as watch,
        started(argv, env, stdout=subprocess.PIPE, text=True) as process,
    ):
        job = Job(process, cues)
        watch.await_steps(30)
        job.cue("slow")
        slow = watch.expect("finding", kind="straggler")
        delays["slow"] = slow["time"] - job.cued_at
        job.cue("slow", on=False)
        job.cue("hang")
        hang = watch.expect("hang")
        delays["hang"] = hang["time"] - job.cued_at
        job.cue("hang", on=False)
        watch.expect("resolved", id=hang["id"])
        job.cue("die")
        death = watch.expect("hang", verdict="dead")
        delays["death"] = death["time"] - job.cued_at

    print(f"seconds until the alarm under --gpu {mode}: {delays}")
    assert slow["ranks"] == hang["culprits"] == death["culprits"] == [1]
    assert hang["verdict"] == "missing"
    assert all(0 < delay < 5 for delay in delays.values()), delays
