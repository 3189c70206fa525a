load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:cuda.bzl", "ct_cuda_library")

ct_cuda_library(
    name = "kernels",
    srcs = [
        "counted.cu",
        "main.cu",
        "//kernels:shift.cu",
        "//kernels:shift.h",
    ],
    rdc = True,
    deps = [
        "//interpose/nvshmem:count",
        "@nvshmem",
    ],
)

ct_cc_binary(
    name = "nvshmem_cost",
    linkopts = ["-Wl,--export-dynamic"],
    visibility = ["//visibility:public"],
    deps = [":kernels"],
)
