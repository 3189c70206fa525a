load("//tools/rules:pytest.bzl", "ct_pytest")

filegroup(
    name = "support",
    srcs = glob(
        ["*.py"],
        exclude = ["*_test.py"],
    ),
    visibility = ["//visibility:public"],
)

ct_pytest(
    name = "support_test",
    srcs = ["support_test.py"],
    data = [
        "//tools/rules/tests:size_c",
        "//tools/rules/tests:size_fortran",
    ],
)
