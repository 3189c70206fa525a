load("//tools/rules:cc.bzl", "ct_cc_binary", "ct_cc_library")

ct_cc_library(
    name = "rank",
    srcs = ["rank.c"],
    hdrs = [
        "rank.h",
        "workload.h",
    ],
    visibility = ["//bench:__subpackages__"],
    deps = ["//lib/journal:builder"],
)

ct_cc_binary(
    name = "workload",
    srcs = [
        "bare.c",
        "journals.c",
        "main.c",
        "random.c",
    ],
    visibility = ["//tests:__subpackages__"],
    deps = [
        ":rank",
        "//lib/otf2",
    ],
)

sh_binary(
    name = "offline",
    srcs = ["run.py"],
    data = [
        ":workload",
        "//tools/commtrace",
    ],
)

sh_binary(
    name = "scale",
    srcs = ["scale.py"],
    data = [
        "run.py",
        ":workload",
        "//tools/commtrace",
    ],
)
