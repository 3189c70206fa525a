load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "run",
    srcs = [
        "converter.c",
        "folder.c",
        "job.c",
        "owner.c",
    ],
    hdrs = [
        "converter.h",
        "folder.h",
        "job.h",
        "owner.h",
    ],
    visibility = [
        "//lib/record:__pkg__",
        "//tools/commtrace:__subpackages__",
    ],
    deps = [
        "//lib/base",
        "//lib/journal:spool",
        "@xxhash",
    ],
)
