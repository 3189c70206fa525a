load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

ct_cc_binary(
    name = "overlap",
    srcs = ["overlap.c"],
    deps = [
        "@cuda//:cublas",
        "@cuda//:cudart",
        "@nccl",
    ],
)

filegroup(
    name = "gpu_tests",
    srcs = [
        "ddp.py",
        "nccl_gpu_test.py",
        "psum.py",
        ":overlap",
        "//tests/nccl:checks",
        "//tests/nccl:scenarios_real",
    ],
    visibility = ["//tests/gpu:__pkg__"],
)

ct_pytest(
    name = "nccl_gpu_test",
    srcs = ["nccl_gpu_test.py"],
    data = [
        ":gpu_tests",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
)
