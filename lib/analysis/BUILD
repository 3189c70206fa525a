load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

package(default_visibility = ["//lib:offline"])

ct_cc_library(
    name = "array",
    hdrs = ["array.h"],
    deps = [
        "//lib/base",
        "@stb//:ds",
    ],
)

ct_cc_library(
    name = "window",
    srcs = ["window.c"],
    hdrs = ["window.h"],
    deps = ["//lib/base"],
)

ct_cc_library(
    name = "analysis",
    srcs = glob(
        ["*.c"],
        exclude = [
            "*_test.c",
            "window.c",
        ],
    ),
    hdrs = glob(
        ["*.h"],
        exclude = [
            "array.h",
            "window.h",
        ],
    ),
    deps = [
        ":array",
        ":window",
        "//lib/trace",
    ],
)

ct_cc_test(
    name = "analysis_test",
    srcs = ["analysis_test.c"],
    deps = [":analysis"],
)
