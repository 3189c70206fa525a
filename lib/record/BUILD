load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "record",
    srcs = [
        "call.c",
        "function.c",
        "function.h",
        "lifetime.c",
        "module.c",
        "session.c",
        "session.h",
        "source.c",
        "thread.c",
        "thread.h",
        "warning.c",
    ],
    hdrs = [
        "call.h",
        "record.h",
    ],
    linkopts = ["-ldl"],
    visibility = ["//lib:in_process"],
    deps = [
        "//lib/journal:writer",
        "//lib/run",
    ],
    alwayslink = True,
)
