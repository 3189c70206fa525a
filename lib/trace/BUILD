load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "trace",
    hdrs = [
        "event.h",
        "match.h",
        "trace.h",
    ],
    visibility = ["//lib:offline"],
    deps = ["//lib/journal:reader"],
)
