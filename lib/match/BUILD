load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "match",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    visibility = ["//lib:offline"],
    deps = [
        "//lib/resolve",
    ],
)
