load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(
    default_testonly = True,
    default_visibility = ["//tests:__subpackages__"],
)

ct_cc_binary(
    name = "scenarios",
    srcs = ["scenarios.c"],
    deps = ["//tests/nccl/standin:nccl"],
)

ct_cc_binary(
    name = "scenarios_static",
    srcs = ["scenarios.c"],
    deps = ["//tests/nccl/standin:nccl_static"],
)

ct_cc_binary(
    name = "libscenarios.so",
    srcs = ["scenarios.c"],
    linkshared = True,
    deps = ["//tests/nccl/standin:nccl"],
)

ct_cc_binary(
    name = "scenarios_real",
    srcs = ["scenarios.c"],
    deps = [
        "@cuda//:cudart",
        "@nccl",
    ],
)

ct_cc_binary(
    name = "libscenarios_real.so",
    srcs = ["scenarios.c"],
    linkshared = True,
    deps = [
        "@cuda//:cudart",
        "@nccl",
    ],
)

ct_cc_binary(
    name = "events",
    srcs = ["events.c"],
    deps = [
        "//lib/trace",
        "@jansson",
    ],
)

[ct_cc_binary(
    name = "libother_plugin_%d.so" % version,
    srcs = ["other_plugin.c"],
    linkshared = True,
    local_defines = ["VERSION=%d" % version],
    deps = ["//interpose/nccl:abi"],
) for version in (3, 4, 5)]

ct_cc_binary(
    name = "training",
    srcs = ["training.c"],
    linkopts = ["-ldl"],
    deps = [
        "//tests/cuda:standin",
        "//tests/nccl/standin:nccl",
    ],
)

ct_pytest(
    name = "training_test",
    srcs = ["training_test.py"],
    data = [
        ":checks",
        ":training",
        "//interpose:libcommtrace.so",
        "//tests/cuda:libcupti.so.13",
        "//tools/commtrace",
    ],
)

ct_cc_binary(
    name = "stray_callbacks",
    srcs = ["stray_callbacks.c"],
    linkopts = ["-ldl"],
    deps = ["//interpose/nccl:abi"],
)

filegroup(
    name = "checks",
    srcs = [
        "checks.py",
        ":events",
    ],
)

ct_pytest(
    name = "nccl_test",
    srcs = ["nccl_test.py"],
    data = [
        ":checks",
        ":libother_plugin_3.so",
        ":libother_plugin_4.so",
        ":libother_plugin_5.so",
        ":libscenarios.so",
        ":scenarios",
        ":scenarios_static",
        ":stray_callbacks",
        "//interpose:libcommtrace.so",
        "//tests/nccl/standin:libnccl.so.2",
        "//tools/commtrace",
    ],
)

ct_pytest(
    name = "api_test",
    srcs = ["api_test.py"],
    data = ["//interpose/nccl:nccl.def"],
)

ct_pytest(
    name = "recorded_test",
    srcs = ["recorded_test.py"],
    data = [
        ":checks",
        ":recorded",
        "//tools/commtrace",
    ],
)

filegroup(
    name = "recorded",
    srcs = glob(["recorded/**"]),
    visibility = ["//tests:__subpackages__"],
)
