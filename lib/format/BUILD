load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "format",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    textual_hdrs = glob(["*.def"]),
    visibility = ["//visibility:public"],
    deps = [
        "//lib/base",
        "@xxhash",
    ],
)
