load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "doctor",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["doctor.h"],
    ),
    hdrs = ["doctor.h"],
    visibility = ["//tools/commtrace:__pkg__"],
    deps = [
        "//lib/base",
        "//lib/format",
        "//lib/hardware",
        "//lib/journal:spool",
        "//lib/locate",
        "//lib/table:units",
        "@libdw",
        "@stb//:ds",
    ],
)
