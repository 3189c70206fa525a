load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "units",
    srcs = ["units.c"],
    hdrs = ["units.h"],
    visibility = ["//lib:offline"],
    deps = ["//lib/base"],
)

ct_cc_library(
    name = "table",
    srcs = glob(
        ["*.c"],
        exclude = ["units.c"],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = ["units.h"],
    ),
    visibility = ["//lib:offline"],
    deps = [
        ":units",
        "//lib/analysis",
    ],
)
