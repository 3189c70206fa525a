load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "symbols",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    visibility = ["//lib:offline"],
    deps = [
        "//lib/model",
        "@jansson",
        "@libdw",
        "@libiberty",
    ],
)

[
    ct_cc_test(
        name = source.removesuffix(".c"),
        srcs = [source],
        deps = [":symbols"],
    )
    for source in glob(["*_test.c"])
]
