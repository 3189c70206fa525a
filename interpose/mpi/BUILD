load("//tools/rules:cc.bzl", "ct_cc_library")

package(default_visibility = ["//lib:in_process"])

exports_files(["rows.h"] + glob(["*.def"]))

ct_cc_library(
    name = "abi",
    srcs = [
        "abi.c",
        "datatype.c",
        "signature.c",
    ],
    hdrs = [
        "abi.h",
        "datatype.h",
        "signature.h",
    ],
    textual_hdrs = [
        "constants.def",
        "queries.def",
    ],
    deps = [
        "//interpose/core",
        "//lib/format",
        "//lib/locate",
        "//lib/record",
    ],
)

ct_cc_library(
    name = "objects",
    srcs = [
        "define.c",
        "members.c",
        "registry.c",
    ],
    hdrs = [
        "define.h",
        "members.h",
        "registry.h",
    ],
    deps = [
        ":abi",
        "//lib/record",
        "@uthash",
        "@xxhash",
    ],
)

ct_cc_library(
    name = "mpi",
    srcs = [
        "buffers.c",
        "buffers.h",
        "call.c",
        "call.h",
        "callback.c",
        "collective.c",
        "io.c",
        "object.c",
        "point.c",
        "refusal.c",
        "request.c",
        "rma.c",
        "tell.c",
        "tell.h",
        "type.c",
    ],
    textual_hdrs = [
        "callback.def",
        "collective.def",
        "io.def",
        "object.def",
        "point.def",
        "request.def",
        "rma.def",
        "rows.h",
        "type.def",
        "wrapper.h",
    ],
    deps = [
        ":abi",
        ":objects",
        "//interpose/core",
        "//lib/format",
        "//lib/record",
    ],
    alwayslink = True,
)
