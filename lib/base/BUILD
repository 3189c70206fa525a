load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

exports_files(["version.h"])

ct_cc_library(
    name = "base",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"],
    ),
    hdrs = glob(["*.h"]),
    textual_hdrs = ["options.def"],
    visibility = ["//visibility:public"],
    deps = ["@xxhash"],
)

[
    ct_cc_test(
        name = source.removesuffix(".c"),
        srcs = [source],
        deps = [":base"],
    )
    for source in glob(["*_test.c"])
]
