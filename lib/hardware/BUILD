load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "hardware",
    srcs = [
        "nvml.c",
        "ports.c",
    ],
    hdrs = [
        "nvml.h",
        "ports.h",
        "values.h",
    ],
    linkopts = ["-ldl"],
    visibility = [
        "//lib/agent:__pkg__",
        "//lib/doctor:__pkg__",
    ],
    deps = [
        "//lib/format",
        "@stb//:ds",
    ],
)

ct_cc_test(
    name = "ports_test",
    srcs = ["ports_test.c"],
    deps = [":hardware"],
)
