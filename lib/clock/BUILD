load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "clock",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = ["//lib:offline"],
    deps = [
        "//lib/match",
    ],
)
