load("@perfetto//:defs.bzl", "PERFETTO_PATH")
load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

[
    ct_cc_binary(
        name = "standin/" + name,
        srcs = [source],
        copts = ["-fvisibility=default"],
        linkopts = ["-Wl,-soname," + name],
        linkshared = True,
    )
    for name, source in [
        ("libcuda.so.1", "standin/cuda.c"),
        ("libnvidia-ml.so.1", "standin/nvml.c"),
    ]
]

ct_mpi_program(
    name = "proxy",
    srcs = ["proxy.c"],
    linkopts = ["-ldl"],
    deps = ["//interpose/nccl:abi"],
)

filegroup(
    name = "checks",
    srcs = [
        "checks.py",
        "//tests/hang:jobs",
    ],
    visibility = ["//tests/gpu:__pkg__"],
)

ct_pytest(
    name = "recorded_test",
    srcs = ["recorded_test.py"],
    data = glob(["recorded/**"]) + [
        ":checks",
        "//tools/commtrace:commtrace-hang-mpi",
        "//tools/commtrace:commtrace-report-mpi",
    ],
    env = {"CT_PERFETTO_PATH": PERFETTO_PATH},
)

ct_pytest(
    name = "made_up_test",
    srcs = ["made_up_test.py"],
    data = [
        ":checks",
        "//tests/otf2:journals",
        "//tests/report:jobs.py",
    ],
)

ct_pytest(
    name = "standin_test",
    srcs = ["standin_test.py"],
    data = [
        ":checks",
        ":proxy",
        ":standin/libcuda.so.1",
        ":standin/libnvidia-ml.so.1",
        "//interpose:libcommtrace.so",
    ],
)

ct_pytest(
    name = "tcp_test",
    srcs = ["tcp_test.py"],
    data = [
        "hosts.sh",
        ":checks",
        "//bench:commtrace-bench",
        "//interpose:libcommtrace.so",
    ],
)

filegroup(
    name = "recordings",
    srcs = glob(["recorded/**"]),
    visibility = ["//tests/otf2:__pkg__"],
)

filegroup(
    name = "slow_link",
    srcs = glob(["recorded/tenth_rate_4/**"]),
    visibility = ["//tests/report:__pkg__"],
)
