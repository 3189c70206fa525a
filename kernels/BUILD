load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")
load("//tools/rules:cuda.bzl", "ct_cuda_library")

package(default_visibility = ["//bench:__subpackages__"])

ct_cc_library(
    name = "cpu",
    srcs = [
        "cpu.c",
        "element.c",
        "pattern.c",
    ],
    hdrs = [
        "cpu.h",
        "element.h",
        "pattern.h",
    ],
    linkopts = ["-lm"],
)

ct_cc_test(
    name = "pattern_test",
    srcs = ["pattern_test.c"],
    deps = [":cpu"],
)

ct_cuda_library(
    name = "gpu",
    srcs = ["gpu.cu"],
    hdrs = ["gpu.h"],
)

ct_cuda_library(
    name = "shift",
    srcs = ["shift.cu"],
    hdrs = ["shift.h"],
    copts = [
        "-include",
        "commtrace/nvshmem_count.h",
    ],
    rdc = True,
    deps = [
        "//interpose/nvshmem:count",
        "@nvshmem",
    ],
)

exports_files([
    "shift.cu",
    "shift.h",
])
