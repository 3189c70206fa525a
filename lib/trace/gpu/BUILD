load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "gpu",
    srcs = [
        "calls.c",
        "carrier.c",
        "choose.c",
        "graphs.c",
        "names.c",
        "output.c",
        "pattern.c",
        "plugin.c",
        "records.c",
        "stage.c",
        "state.h",
        "uncovered.c",
    ],
    hdrs = [
        "pattern.h",
        "stage.h",
    ],
    visibility = ["//lib/trace:__pkg__"],
    deps = [
        "//lib/trace:model",
        "@libiberty",
        "@stb//:ds",
        "@uthash",
    ],
)
