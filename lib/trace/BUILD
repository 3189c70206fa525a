load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "trace",
    srcs = ["open.c"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/clock",
        "//lib/match",
        "//lib/symbols",
    ],
)

ct_cc_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.c"],
    hdrs = ["fixture.h"],
    deps = [
        ":trace",
        "//lib/journal:builder",
    ],
)

[
    ct_cc_test(
        name = source.removesuffix(".c"),
        srcs = [source],
        deps = [":fixture"],
    )
    for source in glob(["*_test.c"])
]
