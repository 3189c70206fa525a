load("//tools/rules:pytest.bzl", "ct_pytest")

ct_pytest(
    name = "scripts_test",
    srcs = [
        "setup_test.py",
        "tally_test.py",
    ],
    data = [
        "bazel",
        "setup",
        "tally.py",
        "//:.bazelversion",
    ] + glob(["setup.d/*.sh"]),
)

filegroup(
    name = "install_scripts",
    srcs = [
        "install",
        "setup.d/common.sh",
    ],
    visibility = ["//tests/package:__pkg__"],
)
