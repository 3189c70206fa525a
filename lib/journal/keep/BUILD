load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "keep",
    srcs = glob(["*.c"]) + ["state.h"],
    hdrs = ["fold.h"],
    visibility = [
        "//lib/journal:__pkg__",
        "//tests/keep:__pkg__",
    ],
    deps = [
        "//lib/format",
        "@uthash",
        "@xxhash",
    ],
)
