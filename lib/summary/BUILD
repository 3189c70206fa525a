load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "summary",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["summary.h"],
    ),
    hdrs = ["summary.h"],
    visibility = ["//lib:offline"],
    deps = ["//lib/trace"],
)
