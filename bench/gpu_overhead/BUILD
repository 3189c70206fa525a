load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:cuda.bzl", "ct_cuda_library")

sh_binary(
    name = "gpu_overhead",
    srcs = ["overhead.py"],
    data = [":files"],
)

filegroup(
    name = "files",
    srcs = [
        "overhead.py",
        "training.py",
        ":launches",
        ":libbare_cupti.so",
        "//interpose:libcommtrace.so",
    ],
    visibility = ["//tests/gpu:__pkg__"],
)

ct_cuda_library(
    name = "launches_main",
    srcs = ["launches.cu"],
    alwayslink = True,
)

ct_cc_binary(
    name = "launches",
    deps = [":launches_main"],
)

ct_cc_binary(
    name = "libbare_cupti.so",
    srcs = ["bare_cupti.c"],
    linkshared = True,
    deps = ["@cuda//:cupti"],
)
