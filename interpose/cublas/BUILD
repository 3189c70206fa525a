load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "tables",
    textual_hdrs = glob(["*.def"]),
    visibility = ["//lib:in_process"],
    deps = ["//lib/format"],
)

ct_cc_library(
    name = "work",
    srcs = ["work.c"],
    hdrs = ["work.h"],
    deps = ["//lib/format"],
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
        ":tables",
        ":work",
        "//interpose/core",
        "//lib/format",
        "//lib/gpu",
    ],
    alwayslink = True,
)

ct_cc_test(
    name = "work_test",
    srcs = ["work_test.c"],
    deps = [":work"],
)
