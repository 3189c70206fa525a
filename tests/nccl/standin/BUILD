load("//tools/rules:cc.bzl", "ct_cc_binary", "ct_cc_library")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

_NCCL = [
    "comms.c",
    "internal.h",
    "operations.c",
]

ct_cc_library(
    name = "headers",
    hdrs = [
        "cuda_runtime.h",
        "nccl.h",
    ],
    includes = ["."],
)

ct_cc_binary(
    name = "libcuda.so.1",
    srcs = [
        "cuda.c",
        "tracing.c",
    ],
    copts = ["-fvisibility=default"],
    linkopts = [
        "-Wl,-soname,libcuda.so.1",
        "-ldl",
    ],
    linkshared = True,
    deps = [
        ":headers",
        "//tests/cuda:standin",
    ],
)

ct_cc_library(
    name = "cuda",
    srcs = [":libcuda.so.1"],
    deps = [":headers"],
)

ct_cc_binary(
    name = "libnccl.so.2",
    srcs = _NCCL,
    copts = ["-fvisibility=default"],
    linkopts = [
        "-Wl,-soname,libnccl.so.2",
        "-ldl",
        "-lrt",
    ],
    linkshared = True,
    deps = [
        ":cuda",
        "//interpose/nccl:abi",
    ],
)

ct_cc_library(
    name = "nccl",
    srcs = [":libnccl.so.2"],
    deps = [":cuda"],
)

# Its symbols are hidden, so no preload sees its calls.
ct_cc_library(
    name = "nccl_static",
    srcs = _NCCL,
    linkopts = [
        "-ldl",
        "-lrt",
    ],
    deps = [
        ":cuda",
        "//interpose/nccl:abi",
    ],
)
