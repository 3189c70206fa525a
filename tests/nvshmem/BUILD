load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:cuda.bzl", "ct_cuda_library")
load("//tools/rules:pytest.bzl", "ct_pytest")

ct_cc_binary(
    name = "libnvshmem_stand_in.so",
    srcs = [
        "stand_in.c",
        "stand_in.h",
    ],
    copts = [
        "-fvisibility=default",
        "-UNDEBUG",
    ],
    linkshared = True,
    deps = ["@mpi"],
)

ct_cc_binary(
    name = "program",
    srcs = [
        "program.c",
        "stand_in.h",
        ":libnvshmem_stand_in.so",
    ],
    copts = ["-UNDEBUG"],
    deps = [
        "//interpose/nvshmem:count",
        "@mpi",
    ],
)

ct_cuda_library(
    name = "signatures",
    srcs = [
        "signatures.cu",
        "//interpose/nvshmem:nvshmem.def",
        "//interpose/nvshmem:nvshmem_types.def",
    ],
    deps = ["@nvshmem//:headers"],
)

ct_pytest(
    name = "nvshmem_test",
    srcs = ["nvshmem_test.py"],
    data = [
        ":program",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
)

ct_cuda_library(
    name = "gpu_program_code",
    srcs = ["gpu_program.cu"],
    copts = [
        "-DMPICH_SKIP_MPICXX",
        "-DOMPI_SKIP_MPICXX",
        "-include",
        "commtrace/nvshmem_count.h",
    ],
    rdc = True,
    deps = [
        "//interpose/nvshmem:count",
        "@mpi",
        "@nvshmem",
    ],
)

ct_cc_binary(
    name = "gpu_program",
    visibility = ["//tests/gpu:__pkg__"],
    deps = [":gpu_program_code"],
)
