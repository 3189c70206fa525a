load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "cuda",
    srcs = [
        "cupti.c",
        "injection.c",
    ],
    visibility = ["//interpose:__pkg__"],
    deps = [
        "//interpose/core",
        "//lib/gpu",
        "//lib/gpu:abi",
        "//lib/gpu:nvtx",
    ],
    alwayslink = True,
)
