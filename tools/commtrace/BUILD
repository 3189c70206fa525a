load("//tools/rules:cc.bzl", "ct_cc_binary", "ct_cc_library")

ct_cc_library(
    name = "command",
    srcs = ["command.c"],
    hdrs = ["command.h"],
    textual_hdrs = ["commands.def"],
    visibility = ["//tools/commtrace:__subpackages__"],
    deps = [
        "//lib/run",
        "//lib/trace",
    ],
)

ct_cc_library(
    name = "convert",
    srcs = ["convert.c"],
    hdrs = ["convert.h"],
    deps = [
        ":command",
        "//lib/otf2",
        "@stb//:ds",
    ],
)

ct_cc_binary(
    name = "commtrace-convert-mpi",
    srcs = ["convert_mpi.c"],
    visibility = ["//visibility:public"],
    deps = [
        ":convert",
        "@mpi",
    ],
)

ct_cc_binary(
    name = "commtrace",
    srcs = [
        "agent.c",
        "doctor.c",
        "export.c",
        "forward.c",
        "forward.h",
        "hang.c",
        "install.c",
        "install.h",
        "main.c",
        "output.c",
        "output.h",
        "report.c",
        "run.c",
        "settings.c",
        "settings.h",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":command",
        ":convert",
        "//lib/agent",
        "//lib/base:containers",
        "//lib/doctor",
        "//lib/export",
        "//lib/export/hang",
        "//lib/export/perfetto",
        "//lib/format",
        "//lib/run",
        "@stb//:ds",
    ],
)
