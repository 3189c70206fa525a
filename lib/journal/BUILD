load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "spool",
    srcs = [
        "head.c",
        "salvage.c",
        "spool.c",
        "spool_file.h",
        "sweep.c",
        "upkeep.c",
    ],
    hdrs = [
        "head.h",
        "spool.h",
        "upkeep.h",
    ],
    visibility = [
        "//lib/agent:__pkg__",
        "//lib/doctor:__pkg__",
        "//lib/run:__pkg__",
        "//lib/watch:__pkg__",
    ],
    deps = ["//lib/format"],
)

ct_cc_library(
    name = "writer",
    srcs = [
        "disk.c",
        "disk.h",
        "drain.c",
        "drain.h",
        "output.c",
        "output.h",
        "pool.c",
        "pool.h",
        "progress.c",
        "progress.h",
        "pump.c",
        "pump.h",
        "segments.c",
        "segments.h",
        "troubles.c",
        "troubles.h",
        "writer.c",
    ],
    hdrs = ["writer.h"],
    visibility = ["//lib:in_process"],
    deps = [":spool"],
)

ct_cc_library(
    name = "reader",
    srcs = [
        "checkpoints.c",
        "cursor.c",
        "index.c",
        "index.h",
        "list.c",
        "numbered.c",
        "open.c",
        "parking.c",
        "parking.h",
        "scan.c",
    ],
    hdrs = [
        "checkpoints.h",
        "reader.h",
    ],
    visibility = ["//lib:offline"],
    deps = [
        ":spool",
        "//lib/base:containers",
        "@stb//:ds",
    ],
)

ct_cc_library(
    name = "builder",
    srcs = ["builder.c"],
    hdrs = ["builder.h"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/format",
        "@stb//:ds",
        "@xxhash",
    ],
)

ct_cc_test(
    name = "reader_test",
    srcs = ["reader_test.c"],
    deps = [
        ":builder",
        ":reader",
        "@stb//:ds",
        "@xxhash",
    ],
)
