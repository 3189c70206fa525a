"""tools/setup on machines that lack things. Stand-ins take the place of apt-get, sudo, conda and Bazel."""

import hashlib
import platform
import shutil

import pytest

from tests.support import built, run

VERSION = built(".bazelversion").read_text().strip()
TABLE = "# a comment\nbuild libfrob-dev program frobnicate\nbuild dash program sh\ntest quux program quux\n"
PROGRAMS = "bash sh env cat chmod curl cut dirname flock ln mkdir mv rm sed sha256sum sort touch uname"


class Machine:
    """A copy of the scripts, with a home folder and a PATH of its own."""

    def __init__(self, folder):
        self.folder = folder
        for name in ("tools/setup", "tools/bazel", "tools/setup.d/apt.sh", "tools/setup.d/common.sh", ".bazelversion"):
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(built(name), folder / name)
        (folder / "tools/setup.d/packages.txt").write_text(TABLE)
        self.bin = folder / "bin"
        self.bin.mkdir()
        for name in PROGRAMS.split():
            (self.bin / name).symlink_to(shutil.which(name))

    def add(self, name, script):
        (self.bin / name).write_text(f"#!/bin/sh\n{script}\n")
        (self.bin / name).chmod(0o755)

    def publish_bazel(self, text, checksum_of):
        release = self.folder / "mirror" / VERSION
        release.mkdir(parents=True)
        name = f"bazel-{VERSION}-linux-{platform.machine().replace('aarch64', 'arm64')}"
        (release / name).write_text(text)
        (release / f"{name}.sha256").write_text(f"{hashlib.sha256(checksum_of.encode()).hexdigest()}  {name}\n")

    def run(self, script, *arguments, check=True):
        env = {
            "PATH": self.bin,
            "HOME": self.folder,
            "XDG_CACHE_HOME": None,
            "CUDA_HOME": self.folder,
            "BAZELISK_BASE_URL": (self.folder / "mirror").as_uri(),
        }
        return run([self.folder / "tools" / script, *arguments], env, check=check)


@pytest.fixture
def machine(tmp_path):
    return Machine(tmp_path)


def test_without_rights_it_names_exactly_what_is_missing(machine):
    machine.add("id", "echo 1000")
    machine.add("apt-get", "exit 100")
    result = machine.run("setup", "build", check=False)
    assert result.returncode == 1
    assert "libfrob-dev (program frobnicate)" in result.stderr
    assert result.stderr.endswith("apt-get install libfrob-dev\n")


def test_it_installs_what_is_missing_once(machine):
    machine.add("id", "echo 0")
    machine.add("bazel", f"echo bazel {VERSION}")
    machine.add("apt-get", 'echo "$*" >&2; touch "$PATH/frobnicate"; chmod +x "$PATH/frobnicate"')
    assert machine.run("setup", "build").stderr.endswith(" libfrob-dev\n")
    assert machine.run("setup", "build").stderr == ""


def test_the_pinned_bazel_on_path_is_used(machine):
    machine.add("bazel", f'echo bazel {VERSION} "$@"')
    assert machine.run("bazel", "build").stdout == f"bazel {VERSION} build\n"


def test_another_version_gives_way_to_conda_forge(machine):
    machine.add("bazel", f"echo bazel {VERSION}0")
    machine.add("conda", 'mkdir -p "$5/bin"; ln -s "$PATH/java-home" "$5/bin/bazel-real"')
    machine.add("java-home", 'echo "$JAVA_HOME"')
    assert machine.run("bazel").stdout.endswith(f"/bazel-{VERSION}/lib/jvm\n")


def test_without_conda_the_release_is_used(machine):
    program = '#!/bin/sh\necho "$2"\n'
    machine.publish_bazel(program, checksum_of=program)
    assert machine.run("bazel", "build", "two  words").stdout == "two  words\n"


def test_a_damaged_download_is_refused(machine):
    machine.publish_bazel("#!/bin/sh\n", checksum_of="something else")
    result = machine.run("bazel", check=False)
    assert result.returncode == 1
    assert f"cannot get Bazel {VERSION}" in result.stderr
