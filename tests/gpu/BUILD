load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:cuda.bzl", "ct_cuda_library")
load("//tools/rules:pytest.bzl", "ct_pytest")
load("//tools/rules:settings.bzl", "ct_if_present")
load(":bundle.bzl", "ct_gpu_bundle")

# For a GPU node without Bazel or OTF2: unpack it there, and run tests/gpu/run.
ct_gpu_bundle(
    name = "bundle",
    testonly = True,
    srcs = [
        "links_test.py",
        "run",
        "test_hang.py",
        "test_workloads.py",
        ":gpu_tests",
        ":nvshmem_program",
        "//:pyproject.toml",
        "//bench/gpu_overhead:files",
        "//bench/links_cost:files",
        "//tests/gpu/nccl:gpu_tests",
        "//tests/hang:gpu_files",
        "//tests/links:checks",
        "//tests/paths:gpu_files",
        "//tests/support",
    ],
    tags = ["manual"],
)

filegroup(
    name = "gpu_tests",
    srcs = [
        "cuda_test.py",
        "report_test.py",
        "tools_test.py",
        "watch_test.py",
        ":programs",
    ],
)

filegroup(
    name = "programs",
    srcs = [
        "cued_training.py",
        "torch_work.py",
        ":cuda_work",
        ":overlap",
        "//bench:commtrace-bench",
        "//bench:modules",
        "//interpose:libcommtrace.so",
        "//tests/watch:watching.py",
        "//tools/commtrace",
    ],
)

ct_pytest(
    name = "gpu_test",
    size = "large",
    srcs = [
        "cuda_test.py",
        "report_test.py",
        "tools_test.py",
        "watch_test.py",
    ],
    data = [":programs"],
    tags = ["exclusive"],
)

filegroup(
    name = "nvshmem_program",
    srcs = ct_if_present(
        "nvshmem",
        [
            "//bench/nvshmem_cost",
            "//tests/nvshmem:gpu_program",
        ],
    ),
)

ct_pytest(
    name = "workloads_test",
    size = "large",
    srcs = ["test_workloads.py"],
    data = [
        ":nvshmem_program",
        ":programs",
    ],
    tags = ["exclusive"],
)

ct_cuda_library(
    name = "cuda_work_main",
    srcs = [
        "check.cuh",
        "cuda_work.cu",
    ],
    deps = ["@cuda//:cublas"],
    alwayslink = True,
)

ct_cc_binary(
    name = "cuda_work",
    deps = [":cuda_work_main"],
)

ct_cuda_library(
    name = "overlap_main",
    srcs = [
        "check.cuh",
        "overlap.cu",
    ],
    deps = [
        "@cuda//:cublas",
        "@nccl",
    ],
    alwayslink = True,
)

ct_cc_binary(
    name = "overlap",
    deps = [":overlap_main"],
)

ct_pytest(
    name = "hang_test",
    size = "large",
    srcs = ["test_hang.py"],
    data = ["//tests/hang:gpu_files"],
    tags = ["exclusive"],
)

ct_pytest(
    name = "links_test",
    size = "large",
    srcs = ["links_test.py"],
    data = [
        ":programs",
        "//tests/links:checks",
    ],
    tags = ["exclusive"],
)
