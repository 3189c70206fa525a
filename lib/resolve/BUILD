load("//tools/rules:cc.bzl", "ct_cc_library")

_READING = [
    "ledger*",
    "reading*",
]

# What the resolver and its GPU stage share.
ct_cc_library(
    name = "reading",
    srcs = [
        "ledger.c",
        "reading.c",
    ],
    hdrs = ["ledger.h"] + glob(["reading*.h"]),
    visibility = ["//lib/resolve:__subpackages__"],
    deps = ["//lib/model"],
)

ct_cc_library(
    name = "resolve",
    srcs = glob(
        ["*.c"],
        exclude = _READING,
    ),
    hdrs = glob(
        ["*.h"],
        exclude = _READING,
    ),
    visibility = ["//lib:offline"],
    deps = [
        ":reading",
        "//lib/resolve/gpu",
    ],
)
