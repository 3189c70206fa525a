load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "hang",
    srcs = [
        "groups.c",
        "json.c",
        "phrases.c",
        "phrases.h",
        "sentences.c",
        "text.c",
    ],
    hdrs = ["report.h"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/analysis:array",
        "//lib/analysis/hang",
        "//lib/report:units",
        "@jansson",
        "@stb//:ds",
    ],
)
