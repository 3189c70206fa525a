"""PyTorch's call paths and stacks, on a real GPU."""

import importlib.util
import sys

import pytest

from tests.hang.jobs import Job
from tests.paths.marks import HERE, at, lines_in, sites
from tests.support import needs_gpu, preload_path, started


@needs_gpu
@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="PyTorch is not installed")
def test_backward_pass_and_stuck_loader_have_the_users_lines(tmp_path):
    def innermost(stack):
        return lines_in("torch_job.py", stack["stack"])[:1]

    def shows_worker(answer):
        others = [other for rank in answer["ranks"] for other in rank["other_stacks"]]
        return [at("torch_job.py", "decode")] in map(innermost, others)

    env = {"LD_PRELOAD": preload_path(), "COMMTRACE_DIR": tmp_path / "trace"}
    with (
        (tmp_path / "log").open("w") as log,
        started([sys.executable, HERE / "torch_job.py"], env, stdout=log, stderr=log) as process,
    ):
        job = Job(tmp_path / "trace", process, ())
        job.wait_for(
            lambda answer: shows_worker(answer) and innermost(answer["ranks"][0]) == [at("torch_job.py", "load")]
        )
        answer = job.kill()
    assert shows_worker(answer)
    assert innermost(answer["ranks"][0]) == [at("torch_job.py", "load")]
    calls = {row["site"]: row["calls"] for row in sites(job.folder, "ncclAllReduce")}
    assert calls == {at("torch_job.py", "backward"): 2, at("torch_job.py", "reduce"): 2}
