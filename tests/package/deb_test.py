"""The Debian package holds the tarball's tree under /usr."""

from tests.package.trees import assert_traces, contents, shared_tree
from tests.support import built, run

DEB = built("tools/package/commtrace.deb")


def field(name):
    return run(["dpkg-deb", "--field", DEB, name]).stdout.strip()


def test_it_holds_the_same_tree_which_traces(tmp_path):
    run(["dpkg-deb", "--extract", DEB, tmp_path])
    expected = contents(shared_tree())
    expected["share/doc/commtrace/copyright"] = expected["share/doc/commtrace/NOTICE"]
    assert contents(tmp_path) == {f"usr/{name}": file for name, file in expected.items()}
    assert_traces(tmp_path / "usr")


def test_it_depends_on_the_c_library_alone():
    assert f"{field('Package')}-{field('Version')}" == shared_tree().name
    assert [need.split()[0] for need in field("Depends").split(",")] == ["libc6"]
