load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "mailbox",
    srcs = ["mailbox.c"],
    hdrs = ["mailbox.h"],
    deps = [
        "//lib/base",
        "//lib/journal:spool",
        "@xxhash",
    ],
)

# The part inside the traced program.
ct_cc_library(
    name = "enlist",
    srcs = [
        "detach.c",
        "detach.h",
        "enlist.c",
    ],
    hdrs = ["enlist.h"],
    visibility = ["//lib:in_process"],
    deps = [":mailbox"],
)

ct_cc_library(
    name = "agent",
    srcs = [
        "agent.c",
        "deaths.c",
        "deaths.h",
        "first.c",
        "first.h",
        "hardware.c",
        "hardware.h",
        "samples.c",
        "samples.h",
        "slowest.c",
        "slowest.h",
        "spare.c",
        "spare.h",
        "summaries.c",
        "summaries.h",
        "task.c",
        "task.h",
        "ward.c",
        "ward.h",
    ],
    hdrs = ["agent.h"],
    visibility = ["//tools/commtrace:__pkg__"],
    deps = [
        ":mailbox",
        "//lib/analysis",
        "//lib/base:containers",
        "//lib/hardware",
        "//lib/summary",
        "@stb//:ds",
    ],
)
