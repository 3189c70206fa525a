load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "model",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    linkopts = ["-lm"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/base:containers",
        "//lib/journal:reader",
        "//lib/team",
    ],
)
