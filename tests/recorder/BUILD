load("//tools/rules:cc.bzl", "ct_cc_test")

ct_cc_test(
    name = "recorder_test",
    srcs = ["recorder_test.c"],
    deps = [
        "//lib/journal:reader",
        "//lib/record",
        "@stb//:ds",
    ],
)
