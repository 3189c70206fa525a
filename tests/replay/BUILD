load("//tools/rules:cc.bzl", "ct_cc_test")

ct_cc_test(
    name = "replay_test",
    srcs = [
        "jobs.c",
        "jobs.h",
        "replay_test.c",
    ],
    deps = [
        "//lib/analysis",
        "//lib/journal:builder",
    ],
)
