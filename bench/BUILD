load("//tools/rules:cc.bzl", "ct_cc_binary", "ct_cc_library")
load("//tools/rules:cuda.bzl", "ct_cuda_library")
load("//tools/rules:settings.bzl", "ct_if_present")

# MPICH's MPI_STATUSES_IGNORE is the address 1, which GCC takes for an array that is too short.
_MPI_COPTS = [
    "-Wno-unknown-warning-option",
    "-Wno-stringop-overflow",
]

ct_cc_binary(
    name = "commtrace-bench",
    srcs = glob([
        "*.c",
        "*.h",
        "workloads/*",
    ]) + ["backends/mpi.c"],
    copts = _MPI_COPTS,
    data = [":modules"],
    linkopts = ["-ldl"],
    local_defines = ct_if_present(
        "cuda",
        ["CT_BENCH_HAS_NVTX"],
    ),
    visibility = ["//visibility:public"],
    deps = [
        ":backend",
        "@jansson",
        "@mpi",
    ] + ct_if_present(
        "cuda",
        ["@cuda//:headers"],
    ),
)

# The GPU back ends that this machine can build. They are installed in lib/commtrace/.
filegroup(
    name = "modules",
    srcs = ct_if_present(
        "nccl",
        [":bench-nccl.so"],
    ) + ct_if_present(
        "nvshmem",
        [":bench-nvshmem.so"],
    ),
    visibility = ["//visibility:public"],
)

ct_cc_library(
    name = "backend",
    hdrs = ["backends/backend.h"],
    deps = [
        "//kernels:cpu",
        "//lib/base",
    ],
)

ct_cc_library(
    name = "cuda",
    srcs = ["backends/cuda.c"],
    hdrs = ["backends/cuda.h"],
    deps = [
        ":backend",
        "@cuda//:cudart_static",
    ],
)

ct_cc_binary(
    name = "bench-nccl.so",
    srcs = ["backends/nccl.c"],
    linkshared = True,
    deps = [
        ":cuda",
        "//kernels:gpu",
        "@cuda//:cublas",
        "@mpi",
        "@nccl",
    ],
)

ct_cuda_library(
    name = "nvshmem",
    srcs = ["backends/nvshmem.cu"],
    copts = [
        "-DMPICH_SKIP_MPICXX",
        "-DOMPI_SKIP_MPICXX",
    ],
    deps = [
        ":cuda",
        "//kernels:shift",
        "@mpi",
    ],
    alwayslink = True,
)

ct_cc_binary(
    name = "bench-nvshmem.so",
    linkshared = True,
    deps = [":nvshmem"],
)
