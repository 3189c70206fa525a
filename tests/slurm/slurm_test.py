"""Jobs under a real Slurm, with two nodes and a login host."""

import json
import re
import shlex
import signal
import subprocess
import time

import pytest

from tests.agent.agents import death_in
from tests.run.jobs import ROUNDS, assert_whole, job, messages
from tests.slurm.cluster import slurm, wait_until  # noqa: F401
from tests.support import commtrace, commtrace_path, preload_path, run
from tests.support.archive import load

# ruff: noqa: F811 (each test takes the imported fixture as an argument)

SRUN = ["srun", "--nodes=2", "--ntasks=2"]


def traced(*argv, folder=None):
    return [str(word) for word in (commtrace_path(), "run", *(["-o", folder] if folder else []), "--", *argv)]


def slurm_job_in(folder):
    definitions = run(["otf2-print", "-G", folder / "traces.otf2"]).stdout
    (name,) = set(re.findall(r'"commtrace::slurm_job".*Value: "([^"]*)"', definitions))
    return name


def hosts_of(folder):
    return sorted(path.parent.name for path in folder.glob("journal/*/*.ctj") if len(path.suffixes) == 1)


def wait_until_stuck(folder):
    def verdict():
        result = commtrace("hang", folder, "--json", "--patience", "100ms", check=False)
        return result.returncode == 0 and json.loads(result.stdout)["verdict"]

    wait_until(lambda: verdict() == "deadlock")


def test_srun_from_the_login_host(slurm, tmp_path):
    result = slurm.run(traced(*SRUN, job()), cwd=tmp_path)
    (folder,) = tmp_path.iterdir()
    assert result.stdout == "done\n"
    assert hosts_of(folder) == ["n1", "n2"]
    assert_whole(folder)
    assert re.fullmatch(r"\d+\.0", slurm_job_in(folder))
    assert f"-job{slurm_job_in(folder)}-" in folder.name
    assert sum("wrote" in message for message in messages(result)) == 1
    assert "left a journal" not in result.stderr


@pytest.mark.parametrize("folder", ["trace", None])
def test_the_login_host_converts_a_job_that_was_cancelled(slurm, folder, tmp_path):
    argv = traced(*SRUN, "--job-name=doomed", job(), "deadlock", folder=folder)
    with slurm.started(argv, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        wait_until(lambda: list(tmp_path.iterdir()))
        (output,) = tmp_path.iterdir()
        wait_until_stuck(output)
        slurm.run(["scancel", "--name=doomed"])
        assert "left a journal" not in process.communicate(timeout=120)[1]
        assert process.returncode != 0
    assert len(load(output).messages) == 2 * ROUNDS


def fail_on_the_second_node(slurm, how, folder, variables=None):
    srun = ["srun", "--nodes=2", "--ntasks=4", "--kill-on-bad-exit"]
    slurm.run(traced(*srun, job(), how, folder=folder), variables, check=False)


def hang_on_the_first_node(slurm, folder):
    hang = ["srun", "--nodelist=n1", "--ntasks=1", "--mpi=none", commtrace_path(), "hang", folder, "--json"]
    return json.loads(slurm.run(hang, check=False).stdout)


@pytest.mark.parametrize(("how", "killer"), [("segfault", signal.SIGSEGV), ("abort", signal.SIGABRT)])
def test_a_rank_that_crashes_on_the_second_node_is_named_from_the_first(slurm, how, killer, tmp_path):
    fail_on_the_second_node(slurm, how, tmp_path)
    journals = [path for path in tmp_path.glob("journal/n2/*.ctj") if len(path.suffixes) == 1]
    wait_until(lambda: killer in [death.signal for death in map(death_in, journals) if death])
    answer = hang_on_the_first_node(slurm, tmp_path)
    assert (answer["verdict"], answer["ranks"][3]["state"]) == ("dead", "dead")


def test_each_step_of_a_batch_script_is_a_run(slurm, tmp_path):
    steps = [[*SRUN, job()], ["srun", "--nodes=2", "--ntasks=3", job()], [*SRUN, "--kill-on-bad-exit", job(), "kill"]]
    lines = [f"export LD_PRELOAD={preload_path()} COMMTRACE_DIR=trace"] + [shlex.join(map(str, s)) for s in steps]
    number = slurm.submit("\n".join(lines), "--ntasks=3", cwd=tmp_path)
    slurm.wait_for_end(number)
    runs = [tmp_path / "trace", tmp_path / "trace/run-2", tmp_path / "trace/run-3"]
    assert [slurm_job_in(folder) for folder in runs] == [f"{number}.{step}" for step in range(3)]
    assert_whole(runs[0])
    assert_whole(runs[1], ranks=3)
    assert load(runs[2]).counts()["MPI_Finalize"] == 0
    assert (tmp_path / f"slurm-{number}.out").read_text().count("commtrace: wrote") == 3


def test_each_task_of_an_array_has_its_folder(slurm, tmp_path):
    number = slurm.submit(shlex.join(traced(*SRUN, job())), "--array=4,7", cwd=tmp_path)
    slurm.wait_for_end(number)
    assert len(list(tmp_path.glob("commtrace-*"))) == 2
    for task in (4, 7):
        (folder,) = tmp_path.glob(f"commtrace-*-job{number}_{task}.0-*")
        assert_whole(folder)
        assert slurm_job_in(folder) == f"{number}_{task}.0"


def test_a_requeued_job_gets_a_new_run_and_its_cancelled_attempt_an_archive(slurm, tmp_path):
    # Only rank 0 is recorded at first, so nothing in the folder keeps the second attempt's rank 1 out but the requeue.
    first = shlex.join(["env", "COMMTRACE_RANKS=0", *traced(*SRUN, job(), "deadlock", folder="trace")])
    second = shlex.join(traced(*SRUN, job(), folder="trace"))
    number = slurm.submit(f'[ -n "$SLURM_RESTART_COUNT" ] || exec {first}\n{second}', "--requeue", cwd=tmp_path)
    folder = tmp_path / "trace"
    wait_until(lambda: "MPI_Recv" in commtrace("hang", folder, "--patience", "100ms", check=False).stdout)
    slurm.run(["scontrol", "requeuehold", number])
    wait_until(lambda: "COMPLETING" not in slurm.states(number))
    time.sleep(1.1)  # Slurm kills a job that starts again within the second in which its credential was revoked.
    slurm.run(["scontrol", "release", number])
    slurm.run(["scontrol", "update", f"JobId={number}", "StartTime=now"], check=False)
    slurm.wait_for_end(number)
    assert hosts_of(folder) == ["n1"]
    assert load(folder).counts()["MPI_Sendrecv"] == ROUNDS
    assert_whole(folder / "run-2")
    assert json.loads(commtrace("hang", folder, "--json").stdout)["verdict"] == "finished"


# Prints what has got through, and gives Open MPI the settings that the list has kept from it.
SHOW = 'echo "$0:$WANTED:$UNWANTED"; export OMPI_MCA_btl=self,tcp OMPI_MCA_btl_tcp_if_include=lo OMPI_MCA_pml=ob1 '
SHOW += 'OMPI_MCA_osc=^ucx HWLOC_COMPONENTS=-cuda,-gl,-nvml,-opencl; exec "$1"'


@pytest.mark.parametrize(
    ("flags", "variables", "wanted"),
    [
        (["-J", "test", "--export=NONE"], {}, ""),
        ([], {"SLURM_EXPORT_ENV": "NONE"}, ""),
        (["--export", "WANTED"], {}, "yes"),
    ],
    ids=["flag", "from-sbatch", "list"],
)
def test_a_list_of_exports_lets_the_tracer_through_and_nothing_else(slurm, flags, variables, wanted, tmp_path):
    argv = traced(*SRUN, *flags, "/bin/sh", "-c", SHOW, "--export=NONE", job(), folder="a, b")
    result = slurm.run(argv, {"WANTED": "yes", "UNWANTED": "yes", **variables}, cwd=tmp_path)
    assert sorted(result.stdout.splitlines()) == [f"--export=NONE:{wanted}:"] * 2 + ["done"]
    assert_whole(tmp_path / "a, b")


@pytest.mark.parametrize("outside", [True, False])
def test_one_of_the_nodes_converts_for_all_that_run_a_launcher(slurm, outside, tmp_path):
    torchrun = tmp_path / "torchrun"
    # MPICH's programs run without their launcher too, each as a job of one rank.
    worker = (
        "TORCHELASTIC_RUN_ID=none MASTER_PORT=29500 RANK=$SLURM_PROCID LOCAL_RANK=0 WORLD_SIZE=2 LOCAL_WORLD_SIZE=1"
    )
    barrier = "touch ended-$SLURM_PROCID; until [ -e ended-0 -a -e ended-1 ]; do sleep 0.05; done"
    torchrun.write_text(
        f"#!/usr/bin/python3\nimport os\nos.system('{worker} UCX_TLS=self {job('mpich')}; {barrier}')\n"
    )
    torchrun.chmod(0o755)
    srun = [*SRUN, "--mpi=none"]
    argv = traced(*srun, torchrun, folder="trace") if outside else [*srun, *traced(torchrun, folder="trace")]
    result = slurm.run(argv, cwd=tmp_path)
    assert hosts_of(tmp_path / "trace") == ["n1", "n2"]
    assert sorted(load(tmp_path / "trace").ranks) == [0, 1]
    assert sum("wrote" in message for message in messages(result)) == 1
