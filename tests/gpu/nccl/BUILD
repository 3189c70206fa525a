load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

filegroup(
    name = "gpu_tests",
    srcs = [
        "ddp.py",
        "nccl_gpu_test.py",
        "nccl_tests_test.py",
        "psum.py",
        "//tests/nccl:checks",
        "//tests/nccl:libother_plugin_5.so",
        "//tests/nccl:libscenarios_real.so",
        "//tests/nccl:scenarios_real",
    ],
    visibility = ["//tests/gpu:__pkg__"],
)

ct_pytest(
    name = "nccl_gpu_test",
    size = "large",
    srcs = [
        "nccl_gpu_test.py",
        "nccl_tests_test.py",
    ],
    data = [
        ":gpu_tests",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
    tags = ["exclusive"],
)
