load("//tools/rules:cc.bzl", "ct_cc_binary")

ct_cc_binary(
    name = "simulator",
    srcs = ["simulator.c"],
    visibility = ["//tests/watch:__pkg__"],
    deps = [
        "//bench/offline:rank",
        "//lib/summary",
    ],
)

sh_binary(
    name = "watch",
    testonly = True,
    srcs = ["run.py"],
    data = [
        ":simulator",
        "//interpose:libcommtrace.so",
        "//tests/support",
        "//tests/watch:job",
        "//tests/watch:watching.py",
        "//tools/commtrace",
    ],
)
