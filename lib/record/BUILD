load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "record",
    hdrs = [
        "call.h",
        "record.h",
    ],
    visibility = ["//lib:in_process"],
    deps = ["//lib/journal:writer"],
)
