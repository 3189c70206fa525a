load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

package(default_visibility = ["//lib:in_process"])

exports_files(
    [
        "calls.def",
        "cupti.def",
    ],
    visibility = ["//visibility:public"],
)

ct_cc_library(
    name = "abi",
    hdrs = [
        "cupti_abi.h",
        "nvtx_abi.h",
    ],
    textual_hdrs = ["calls.def"],
)

ct_cc_library(
    name = "sample",
    srcs = ["sample.c"],
    hdrs = ["sample.h"],
    deps = ["//lib/base"],
)

ct_cc_test(
    name = "sample_test",
    srcs = ["sample_test.c"],
    deps = [":sample"],
)

ct_cc_library(
    name = "gpu",
    srcs = [
        "buffers.c",
        "buffers.h",
        "callbacks.c",
        "callbacks.h",
        "calls.c",
        "calls.h",
        "cupti.c",
        "cupti.h",
        "devices.c",
        "driver.c",
        "flush.c",
        "flush.h",
        "gpu.c",
        "guest.c",
        "migrations.c",
        "rest.c",
        "rest.h",
        "stamps.c",
        "stamps.h",
        "timing.c",
        "timing.h",
        "work.c",
        "work.h",
    ],
    hdrs = [
        "devices.h",
        "driver.h",
        "gpu.h",
        "guest.h",
        "migrations.h",
    ],
    linkopts = ["-ldl"],
    textual_hdrs = ["cupti.def"],
    deps = [
        ":abi",
        ":sample",
        "//lib/locate",
        "//lib/record",
        "//lib/stack",
        "@uthash",
        "@xxhash",
    ],
)

ct_cc_library(
    name = "nvtx",
    srcs = [
        "nvtx_in.c",
        "nvtx_names.c",
        "nvtx_names.h",
        "nvtx_out.c",
        "nvtx_ranges.c",
    ],
    hdrs = [
        "nvtx.h",
        "nvtx_ranges.h",
    ],
    linkopts = ["-ldl"],
    deps = [
        ":abi",
        "//lib/record",
        "@xxhash",
    ],
)

ct_cc_test(
    name = "abi_test",
    srcs = ["abi_test.c"],
    deps = [
        ":abi",
        "@cuda//:headers",
    ],
)

ct_cc_test(
    name = "nvtx_names_test",
    srcs = [
        "nvtx_names.c",
        "nvtx_names.h",
        "nvtx_names_test.c",
    ],
    deps = [
        ":abi",
        "@xxhash",
    ],
)
