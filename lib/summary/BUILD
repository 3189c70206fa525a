load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "summary",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = [
            "summary.h",
            "wishes.h",
        ],
    ),
    hdrs = [
        "summary.h",
        "wishes.h",
    ],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/analysis/hang:looks",
        "//lib/trace",
    ],
)
