load("//tools/rules:cc.bzl", "ct_cc_binary", "ct_cc_library")

ct_cc_library(
    name = "command",
    srcs = ["command.c"],
    hdrs = ["command.h"],
    textual_hdrs = ["commands.def"],
    visibility = ["//tools/commtrace:__subpackages__"],
    deps = [
        "//lib/otf2",
        "//lib/otf2/import",
        "//lib/run",
        "//lib/trace",
    ],
)

# The commands that also run as an MPI job.
ct_cc_library(
    name = "readers",
    srcs = [
        "convert.c",
        "hang.c",
        "output.c",
        "report.c",
    ],
    hdrs = ["output.h"],
    deps = [
        ":command",
        "//lib/export",
        "//lib/export/hang",
    ],
)

[ct_cc_binary(
    name = "commtrace-%s-mpi" % command,
    srcs = ["mpi_main.c"],
    local_defines = ["CT_MPI_COMMAND=ct_command_" + command],
    visibility = ["//visibility:public"],
    deps = [
        ":readers",
        "@mpi",
    ],
) for command in [
    "convert",
    "hang",
    "report",
]]

ct_cc_binary(
    name = "commtrace",
    srcs = [
        "agent.c",
        "diff.c",
        "doctor.c",
        "export.c",
        "forward.c",
        "forward.h",
        "install.c",
        "install.h",
        "main.c",
        "run.c",
        "settings.c",
        "settings.h",
        "watch.c",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":command",
        ":readers",
        "//lib/agent",
        "//lib/base:containers",
        "//lib/doctor",
        "//lib/export",
        "//lib/export/hang",
        "//lib/export/perfetto",
        "//lib/export/sqlite",
        "//lib/format",
        "//lib/run",
        "//lib/watch",
        "@stb//:ds",
    ],
)
