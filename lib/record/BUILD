load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "record",
    srcs = glob(
        [
            "*.c",
            "*.h",
        ],
        exclude = ["*_test.c"],
    ),
    hdrs = [
        "call.h",
        "record.h",
        "repeat.h",
    ],
    linkopts = ["-ldl"],
    visibility = ["//lib:in_process"],
    deps = [
        "//lib/agent:enlist",
        "//lib/journal:writer",
        "//lib/run",
        "//lib/stack",
    ],
    alwayslink = True,
)
