load("//tools/rules:cc.bzl", "ct_cc_library")

_HEADERS = [
    "convert.h",
    "homes.h",
    "library.h",
    "network.h",
    "paths.h",
]

ct_cc_library(
    name = "otf2",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = _HEADERS,
    ),
    hdrs = _HEADERS,
    visibility = ["//lib:offline"],
    deps = [
        "//lib/attribute",
        "//lib/base",
        "//lib/format",
        "//lib/trace",
        "@otf2",
        "@stb//:ds",
    ],
)
