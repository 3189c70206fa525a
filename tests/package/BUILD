load("//tools/rules:pytest.bzl", "ct_pytest")

_DATA = [
    "trees.py",
    "//tests/run:job",
    "//tools/package:tarball",
]

ct_pytest(
    name = "tarball_test",
    srcs = [
        "help_test.py",
        "install_test.py",
        "tarball_test.py",
    ],
    data = _DATA + [
        "//:.bazelversion",
        "//tools:install_scripts",
    ],
)

ct_pytest(
    name = "deb_test",
    srcs = ["deb_test.py"],
    data = _DATA + ["//tools/package:deb"],
)
