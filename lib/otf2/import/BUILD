load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "import",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["import.h"],
    ),
    hdrs = ["import.h"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/attribute",
        "//lib/journal:builder",
        "//lib/otf2",
    ],
)
