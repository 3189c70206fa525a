load("//tools/rules:cc.bzl", "ct_cc_library")

# Shared by the preload and `commtrace doctor`, so that the doctor finds what the preload will.
ct_cc_library(
    name = "locate",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = [
        "//lib:in_process",
        "//lib/doctor:__pkg__",
    ],
    deps = [
        "//lib/base",
        "//lib/format",
    ],
)
