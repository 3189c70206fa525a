load("//tools/rules:cc.bzl", "ct_cc_library")

# What the GPU stage builds on.
ct_cc_library(
    name = "model",
    hdrs = [
        "event.h",
        "reading.h",
        "trace.h",
    ],
    visibility = ["//lib/trace:__subpackages__"],
    deps = ["//lib/journal:reader"],
)

ct_cc_library(
    name = "trace",
    hdrs = [
        "event.h",
        "match.h",
        "trace.h",
    ],
    visibility = ["//lib:offline"],
    deps = [":model"],
)
