load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "stack",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = [
        "-ldl",
        "-static-libgcc",  # for its unwinder, so that the preload needs only the C library
    ],
    visibility = ["//lib:in_process"],
    deps = [
        "//lib/base",
        "//lib/format",
    ],
)
