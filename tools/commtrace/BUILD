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

ct_cc_binary(
    name = "commtrace",
    srcs = [
        "forward.c",
        "forward.h",
        "install.c",
        "install.h",
        "main.c",
        "run.c",
    ],
    visibility = ["//visibility:public"],
    deps = [
        ":command",
        "//lib/journal:format",
        "//lib/run",
        "@stb//:ds",
    ],
)
