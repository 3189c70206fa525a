load("//tools/rules:cc.bzl", "ct_cc_library")

genrule(
    name = "generate_schema",
    srcs = ["schema.proto"],
    outs = [
        "schema.pb-c.c",
        "schema.pb-c.h",
    ],
    cmd = "$(location @protobuf_c//:protoc-c) --c_out=$(GENDIR) $<",
    tools = ["@protobuf_c//:protoc-c"],
)

ct_cc_library(
    name = "schema",
    srcs = ["schema.pb-c.c"],
    hdrs = ["schema.pb-c.h"],
    deps = ["@protobuf_c"],
)

ct_cc_library(
    name = "perfetto",
    srcs = [
        "arguments.c",
        "arguments.h",
        "counters.c",
        "counters.h",
        "export.c",
        "packets.c",
        "packets.h",
    ],
    hdrs = ["export.h"],
    visibility = ["//lib:offline"],
    deps = [
        ":schema",
        "//lib/attribute",
        "//lib/base",
        "//lib/base:containers",
        "//lib/format",
        "//lib/trace",
        "@stb//:ds",
    ],
)
