load("//tools/rules:cc.bzl", "ct_cc_test")
load("//tools/rules:pytest.bzl", "ct_pytest")

ct_cc_test(
    name = "join_test",
    srcs = ["join_test.c"],
    deps = ["//lib/table"],
)

ct_pytest(
    name = "diff_test",
    srcs = ["diff_test.py"],
    data = [
        "//tests/otf2:journals",
        "//tests/report:jobs.py",
        "//tools/commtrace",
    ],
)
