load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "run",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    linkopts = ["-ldl"],
    textual_hdrs = ["//lib/gpu:calls.def"],
    visibility = [
        "//lib/record:__pkg__",
        "//lib/watch:__pkg__",
        "//tools/commtrace:__subpackages__",
    ],
    deps = [
        "//lib/base",
        "//lib/format",
        "//lib/journal:spool",
        "@xxhash",
    ],
    alwayslink = True,
)

ct_cc_test(
    name = "folder_test",
    srcs = ["folder_test.c"],
    deps = [
        ":run",
        "//lib/base",
    ],
)
