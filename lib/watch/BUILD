load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "watch",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//lib:offline"],
    deps = [
        "//lib/export",
        "//lib/export/hang",
        "//lib/journal:spool",
        "//lib/run",
        "//lib/summary",
        "@jansson",
        "@libevent",
    ],
)

ct_cc_test(
    name = "alarms_test",
    srcs = ["alarms_test.c"],
    deps = [":watch"],
)
