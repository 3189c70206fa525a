load("//tools/rules:cc.bzl", "ct_cc_library")

package(default_visibility = ["//lib:in_process"])

ct_cc_library(
    name = "abi",
    hdrs = ["abi.h"],
)

ct_cc_library(
    name = "nccl",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["abi.h"],
    ),
    deps = [
        ":abi",
        "//interpose/core",
        "//lib/gpu",
        "//lib/record",
        "@uthash",
        "@xxhash",
    ],
    alwayslink = True,
)
