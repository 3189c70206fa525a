load("//tools/rules:cc.bzl", "ct_cc_binary", "ct_cc_library")
load("//tools/rules:cuda.bzl", "ct_cuda_library")
load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

ct_cc_library(
    name = "scenes",
    textual_hdrs = ["scenes.h"],
)

# A call in tail position would have its caller's line as its site.
ct_mpi_program(
    name = "faults",
    srcs = ["faults.c"],
    copts = ["-fno-optimize-sibling-calls"],
    deps = [":scenes"],
)

ct_cc_binary(
    name = "gpu_faults",
    srcs = ["gpu_faults.c"],
    deps = [
        ":scenes",
        "//tests/nccl/standin:nccl",
        "@mpi",
    ],
)

ct_cuda_library(
    name = "spin",
    srcs = ["spin.cu"],
    alwayslink = True,
)

ct_cc_binary(
    name = "gpu_faults_real",
    srcs = ["gpu_faults.c"],
    deps = [
        ":scenes",
        ":spin",
        "@mpi",
        "@nccl",
    ],
)

filegroup(
    name = "jobs",
    srcs = [
        "jobs.py",
        "nccl_cases.py",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
    visibility = ["//tests:__subpackages__"],
)

filegroup(
    name = "gpu_files",
    srcs = [
        ":gpu_faults_real",
        ":jobs",
    ],
    visibility = ["//tests/gpu:__pkg__"],
)

ct_pytest(
    name = "hang_test",
    srcs = ["hang_test.py"],
    data = [
        "faults.c",
        ":faults",
        ":jobs",
    ],
)

ct_pytest(
    name = "nccl_test",
    srcs = ["nccl_test.py"],
    data = [
        ":gpu_faults",
        ":jobs",
        ":recorded",
    ],
)

filegroup(
    name = "recorded",
    srcs = glob(["data/**"]),
    visibility = ["//tests:__subpackages__"],
)
