load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "work",
    srcs = ["work.c"],
    hdrs = ["work.h"],
    deps = ["//lib/api"],
)

ct_cc_library(
    name = "cublas",
    srcs = [
        "call.c",
        "call.h",
        "wrappers.c",
    ],
    visibility = ["//interpose:__pkg__"],
    deps = [
        ":work",
        "//interpose/core",
        "//lib/api",
        "//lib/gpu",
    ],
    alwayslink = True,
)

ct_cc_test(
    name = "work_test",
    srcs = ["work_test.c"],
    deps = [":work"],
)
