load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "symbols",
    srcs = glob(["*.c"]),
    visibility = ["//lib:offline"],
    deps = [
        "//lib/model",
        "@libdw",
        "@libiberty",
    ],
)
