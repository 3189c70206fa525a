load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "analysis",
    srcs = glob(
        ["**/*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["**/*.h"]),
    linkopts = ["-lm"],
    textual_hdrs = ["checks/suspicions.def"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/analysis/hang",
        "//lib/trace",
    ],
)

ct_cc_test(
    name = "analysis_test",
    srcs = ["analysis_test.c"],
    deps = [":analysis"],
)
