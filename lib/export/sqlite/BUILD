load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "sqlite",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["export.h"],
    ),
    hdrs = ["export.h"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/attribute",
        "//lib/table",
        "@sqlite",
    ],
)
