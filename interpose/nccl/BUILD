load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

package(default_visibility = ["//lib:in_process"])

exports_files(["nccl.def"])

ct_cc_library(
    name = "abi",
    srcs = ["transfer.c"],
    hdrs = [
        "abi.h",
        "transfer.h",
    ],
    visibility = [
        "//bench/links_cost:__pkg__",
        "//lib:in_process",
    ],
    deps = ["//lib/format"],
)

ct_cc_library(
    name = "meter",
    srcs = ["meter.c"],
    hdrs = ["meter.h"],
    deps = ["//lib/format"],
)

ct_cc_library(
    name = "nccl",
    srcs = [
        "calls.c",
        "calls.h",
        "chain.c",
        "channels.c",
        "channels.h",
        "choice.c",
        "choice.h",
        "comms.c",
        "comms.h",
        "create.c",
        "library.c",
        "library.h",
        "mask.c",
        "mask.h",
        "plugin.c",
        "plugin.h",
        "proxy.c",
        "proxy.h",
        "tickets.c",
        "tickets.h",
        "times.c",
        "times.h",
        "wrappers.c",
    ],
    textual_hdrs = ["nccl.def"],
    deps = [
        ":abi",
        ":meter",
        "//interpose/core",
        "//lib/gpu",
        "//lib/record",
        "@uthash",
        "@xxhash",
    ],
    alwayslink = True,
)

ct_cc_test(
    name = "abi_test",
    srcs = ["abi_test.c"],
    deps = [
        ":abi",
        "@nccl//:headers",
    ],
)

ct_cc_test(
    name = "meter_test",
    srcs = ["meter_test.c"],
    deps = [":meter"],
)
