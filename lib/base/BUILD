load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

exports_files(["version.h"])

# Only the offline half uses these: they end the process when memory runs out, which a guest must never do.
_CONTAINERS = [
    "array.*",
    "cache_file.*",
    "delta.*",
    "heap.*",
    "histogram.*",
    "intervals.*",
    "map.*",
    "memory.*",
    "squeeze.*",
    "window.*",
]

ct_cc_library(
    name = "base",
    srcs = glob(
        ["*.c"],
        exclude = ["*_test.c"] + _CONTAINERS,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = _CONTAINERS,
    ),
    textual_hdrs = ["options.def"],
    visibility = ["//visibility:public"],
    deps = ["@xxhash"],
)

ct_cc_library(
    name = "containers",
    srcs = glob(
        _CONTAINERS,
        exclude = ["*.h"],
    ),
    hdrs = glob(
        _CONTAINERS,
        exclude = ["*.c"],
    ),
    visibility = ["//lib:offline"],
    deps = [
        ":base",
        "@stb//:ds",
        "@xxhash",
    ],
)

[
    ct_cc_test(
        name = source.removesuffix(".c"),
        srcs = [source],
        deps = [
            ":base",
            ":containers",
        ],
    )
    for source in glob(["*_test.c"])
]
