"""What `commtrace doctor` says of programs, settings and folders."""

import os
import re
import resource
import shutil
from dataclasses import dataclass

import pytest

from tests.cuda.toolkit import settings, toolkit
from tests.support import MPIS, built, commtrace, commtrace_path, mpi_program, preload_path, run

DRIVER = built("tests/nccl/standin/libcuda.so.1")


@dataclass
class Finding:
    grade: str
    topic: str
    text: str
    advice: str = ""


def parse(result):
    """Also checks what holds for every answer."""
    *lines, _, last = result.stdout.splitlines()
    findings = []
    for line in lines:
        if line.startswith(" "):
            findings[-1].advice = line.strip()
        else:
            findings.append(Finding(*line.split(maxsplit=2)))
    problems, warnings = (sum(finding.grade == grade for finding in findings) for grade in ("problem", "warning"))
    assert re.fullmatch(f"{problems} problems?, {warnings} warnings?", last)
    assert (result.returncode, result.stderr) == (int(problems > 0), "")
    trouble = [finding for finding in findings if finding.grade in ("problem", "warning")]
    assert not trouble or trouble[-1].advice
    return findings


def doctor(*arguments, env=None, **options):
    return parse(commtrace("doctor", *arguments, env=env, check=False, **options))


def said(findings, grade, topic):
    return "\n".join(f"{f.text} {f.advice}" for f in findings if (f.grade, f.topic) == (grade, topic))


def script(path, text):
    path.write_bytes(text.encode())
    path.chmod(0o755)
    return path


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_it_runs_no_program_and_leaves_no_file(tmp_path):
    findings = doctor("-o", "new/trace", built("tests/doctor/plain"))
    assert str(preload_path()) in said(findings, "ok", "preload")
    assert "links no traced library" in said(findings, "note", "program")
    assert "can be written" in said(findings, "ok", "output")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(("flavour", "name"), list(zip(MPIS, ["Open MPI v", "MPICH Version: "])))
def test_it_names_the_mpi_that_a_program_links(flavour, name):
    findings = doctor(mpi_program("tests/run/job", flavour))
    assert re.match(rf"{name}\d+\.\d+.* in /.*libmpi", said(findings, "ok", "MPI"))
    assert said(findings, "note", "NCCL") == "not linked "
    assert [finding for finding in findings if finding.grade == "problem"] == []


@pytest.mark.parametrize("launcher", ["mpirun -n 4", "srun -p test --ntasks=4", "mpiexec -n 2 env A=b"])
def test_it_finds_the_program_in_a_launchers_command(launcher):
    program = built("tests/doctor/plain")
    assert f"{program} is linked dynamically" in said(doctor("--", *launcher.split(), program, "x"), "ok", "program")


def test_a_launcher_without_a_program_is_a_mistake():
    result = commtrace("doctor", "mpirun", "-n", "4", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert "name the program that mpirun starts" in result.stderr


def test_a_static_program():
    assert "linked statically" in said(doctor(built("tests/doctor/static")), "problem", "program")


def test_a_set_user_id_program(tmp_path):
    if os.statvfs(tmp_path).f_flag & os.ST_NOSUID:
        pytest.skip("this file system ignores the bit")
    shutil.copy(built("tests/doctor/plain"), "app")
    os.chmod("app", 0o4755)
    assert "is set-user-ID, so the loader ignores the preload when others" in said(doctor("app"), "warning", "program")


def test_a_library_that_the_loader_does_not_find():
    shutil.copy(built("tests/nccl/scenarios"), "app")
    findings = doctor("./app", env={"LD_LIBRARY_PATH": None})
    if not said(findings, "problem", "program"):
        pytest.skip("NCCL and the driver are installed here")
    assert re.search("needs lib(nccl|cuda).so.*LD_LIBRARY_PATH", said(findings, "problem", "program"), re.DOTALL)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (None, "not there"),
        ("", "neither a Linux program nor a script"),
        ("\x7fELF\x02", "neither a Linux program nor a script"),
        ("#!/bin/sh\r\ntrue\r\n", "Windows line ends"),
        ("#!/usr/bin/env no-such-interpreter\n", '"no-such-interpreter", which is not found'),
        ("#!./app\n", "from script to script"),
    ],
)
def test_what_is_no_program(text, cause, tmp_path):
    if text is not None:
        script(tmp_path / "app", text)
    assert cause in said(doctor("./app"), "problem", "program")


@pytest.mark.parametrize(
    "start", ["#!{}", "#! {} -u", "#!/usr/bin/env -S A=b {} -u", "#!/bin/sh\n'''exec' \"{}\" \"$0\""]
)
def test_a_script_leads_to_its_interpreter(start, tmp_path):
    static = built("tests/doctor/static")
    findings = doctor(script(tmp_path / "app", start.format(static) + "\n"))
    assert f"{static} is linked statically" in said(findings, "problem", "program")


def test_a_name_cannot_control_the_terminal():
    assert r"\x1b[2J" in said(doctor("./\x1b[2J"), "problem", "program")


def test_an_unknown_mpi(tmp_path):
    shutil.copy(built("tests/loader/libstrange_mpi.so"), "libmpi.so.40")
    assert "times only" in said(doctor(env={"LD_LIBRARY_PATH": tmp_path}), "warning", "MPI")


def test_a_library_that_does_not_load(tmp_path):
    (tmp_path / "libnccl.so.2").write_text("This is no library, though it is long enough to have a header. " * 2)
    assert "invalid ELF header" in said(doctor(env={"LD_LIBRARY_PATH": tmp_path}), "warning", "NCCL")


def test_nccl_without_a_plugin():
    program = built("tests/nccl/scenarios")
    findings = doctor(program, env={"LD_LIBRARY_PATH": DRIVER.parent, "NCCL_PROFILER_PLUGIN": "none"})
    assert re.match(r"2\.28\.3 in .*/libnccl.so.2", said(findings, "ok", "NCCL"))
    assert '"none", so the trace lacks its algorithms' in said(findings, "warning", "NCCL")


def test_a_static_nccl():
    assert "linked statically" in said(doctor(built("tests/nccl/scenarios_static")), "warning", "NCCL")


def test_a_python_environment_with_nccl_from_pip(tmp_path):
    environment = tmp_path / "env [1]"
    wheel = environment / "lib/python3.12/site-packages/nvidia/nccl/lib"
    for folder in (wheel, environment / "bin"):
        folder.mkdir(parents=True)
    (environment / "pyvenv.cfg").write_text("include-system-site-packages = false\n")
    shutil.copy(built("tests/doctor/plain"), environment / "bin/python3")
    shutil.copy(built("tests/nccl/standin/libnccl.so.2"), wheel)
    env = {"PYTHONPATH": None, "LD_LIBRARY_PATH": DRIVER.parent}
    findings = doctor(environment / "bin/python3", env=env)
    assert f"the environment is {environment}" in said(findings, "ok", "Python")
    assert f"2.28.3 in {wheel}/libnccl.so.2 (from pip)" in said(findings, "ok", "NCCL")


def doctor_on_the_toolkit(**changes):
    """The other stand-ins leave the driver's symbols to the program."""
    return doctor(built("tests/cuda/program"), env=settings(LD_PRELOAD=toolkit() / "lib64/libcuda.so.1", **changes))


def test_it_finds_the_cupti_that_the_preload_would():
    findings = doctor_on_the_toolkit()
    assert said(findings, "ok", "GPU").startswith("1, with a driver for CUDA 13.0")
    assert f"13.1.0 in {toolkit()}/lib64/libcublas.so.13" in said(findings, "ok", "cuBLAS")
    assert re.search(f"{toolkit()}/.*extras/CUPTI/lib64/libcupti.so.13", said(findings, "ok", "CUPTI"))


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"COMMTRACE_CUPTI": "/no/libcupti.so"}, "does not exist"),
        ({"COMMTRACE_CUPTI": "libcupti.so.13", "STANDIN_OLD_DRIVER": "1"}, "NOT_INITIALIZED"),
        ({"CUDA_INJECTION64_PATH": "libtheirs.so"}, "Unset CUDA_INJECTION64_PATH"),
    ],
)
def test_what_keeps_kernels_from_being_timed(changes, cause):
    path = f"{toolkit()}/lib64:{toolkit()}/extras/CUPTI/lib64"
    findings = doctor_on_the_toolkit(LD_LIBRARY_PATH=path, **changes)
    assert cause in said(findings, "warning", "CUPTI")


def test_settings_from_flags_and_variables():
    findings = doctor("--keep", "64M", "--libraries=nccl", env={"COMMTRACE_QUIT": "1", "COMMTRACE_GPU": "fast"})
    assert "COMMTRACE_KEEP=64M" in said(findings, "ok", "settings")
    assert all(name in said(findings, "problem", "settings") for name in ("COMMTRACE_QUIT", "COMMTRACE_GPU"))
    assert "left out" in said(findings, "note", "MPI")


def test_an_output_folder_that_will_not_do(tmp_path):
    (tmp_path / "file").touch()
    (tmp_path / "used/journal").mkdir(parents=True)
    assert "Not a directory" in said(doctor("-o", "file/trace"), "problem", "output")
    assert "holds a run already" in said(doctor("-o", "used"), "note", "output")


def test_a_limit_on_file_sizes():
    findings = doctor(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20)))
    assert "ulimit -f" in said(findings, "warning", "output")
    assert "a crash may cost" in said(findings, "warning", "memory")


def test_little_shared_memory():
    unshare = ["unshare", "--user", "--map-root-user", "--mount"]
    if run([*unshare, "true"], check=False).returncode != 0:
        pytest.skip("user namespaces are not allowed here")
    command = 'mount -t tmpfs -o size=8m none /dev/shm && exec "$0" doctor'
    findings = parse(run([*unshare, "sh", "-c", command, commtrace_path()], check=False))
    assert "room for 3 processes" in said(findings, "warning", "memory")


def test_a_commtrace_without_its_library(tmp_path):
    shutil.copy(commtrace_path(), tmp_path)
    findings = parse(run([tmp_path / "commtrace", "doctor"], check=False))
    assert "libcommtrace.so" in said(findings, "problem", "preload")
