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
        "//lib/analysis/hang",
        "//lib/base:containers",
        "//lib/table:units",
        "@jansson",
        "@stb//:ds",
    ],
)
