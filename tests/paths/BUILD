load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

filegroup(
    name = "common",
    srcs = [
        "marks.py",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
    visibility = ["//tests:__subpackages__"],
)

[ct_mpi_program(
    name = name,
    srcs = [name + ".c"],
    copts = ["-fomit-frame-pointer"],
) for name in [
    "native",
    "stuck",
]]

[ct_mpi_program(
    name = name,
    srcs = ["routes.c"],
    copts = [flag],
) for name, flag in [
    ("routes", "-fno-omit-frame-pointer"),
    ("routes_without_frame_pointers", "-fomit-frame-pointer"),
]]

ct_mpi_program(
    name = "model",
    srcs = ["model.f90"],
)

ct_cc_binary(
    name = "libfuture_python.so",
    srcs = ["future_python.c"],
    linkshared = True,
)

ct_cc_binary(
    name = "samples",
    srcs = ["samples.c"],
    deps = ["//lib/trace"],
)

ct_pytest(
    name = "native_test",
    srcs = ["native_test.py"],
    data = [
        "model.f90",
        "native.c",
        ":common",
        ":model",
        ":native",
    ],
)

ct_pytest(
    name = "routes_test",
    srcs = ["routes_test.py"],
    data = [
        ":common",
        ":routes",
        ":routes_without_frame_pointers",
    ],
)

ct_pytest(
    name = "python_test",
    srcs = ["python_test.py"],
    data = [
        "lines.py",
        "phases.py",
        ":common",
        ":libfuture_python.so",
        ":native",
        ":samples",
    ],
)

ct_pytest(
    name = "stacks_test",
    srcs = ["stacks_test.py"],
    data = [
        "stuck.c",
        "stuck.py",
        ":common",
        ":stuck",
        "//tests/hang:jobs",
    ],
)

filegroup(
    name = "gpu_files",
    srcs = [
        "gpu_test.py",
        "torch_job.py",
        ":common",
        "//tests/hang:jobs",
    ],
    visibility = ["//tests/gpu:__pkg__"],
)

ct_pytest(
    name = "gpu_test",
    size = "large",
    srcs = ["gpu_test.py"],
    data = [":gpu_files"],
    tags = ["exclusive"],
)
