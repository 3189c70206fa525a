load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "match",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//lib:offline"],
    deps = [
        "//lib/resolve",
        "//lib/team:wire",
    ],
)

ct_cc_test(
    name = "edge_queue_test",
    srcs = ["edge_queue_test.c"],
    deps = [":match"],
)
