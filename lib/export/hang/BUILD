load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "hang",
    srcs = [
        "advice.c",
        "groups.c",
        "hardware.c",
        "hardware.h",
        "json.c",
        "phrases.c",
        "phrases.h",
        "sentences.c",
        "stacks.c",
        "stacks.h",
        "text.c",
    ],
    hdrs = ["report.h"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/analysis/hang",
        "//lib/base:containers",
        "//lib/export:json_path",
        "//lib/table:units",
        "@jansson",
        "@stb//:ds",
    ],
)
