load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "hang",
    srcs = [
        "chains.c",
        "cycles.c",
        "fates.c",
        "finding.c",
        "gatherings.c",
        "graph.c",
        "graph.h",
        "hang.c",
        "mismatch.c",
        "needs.c",
        "opens.c",
        "state.h",
        "threads.c",
        "waits.c",
    ],
    hdrs = ["hang.h"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/analysis:array",
        "//lib/trace",
        "@stb//:ds",
    ],
)
