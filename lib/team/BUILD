load("//tools/rules:cc.bzl", "ct_cc_library")

package(default_visibility = ["//lib:offline"])

ct_cc_library(
    name = "team",
    srcs = [
        "deal.c",
        "team.c",
    ],
    hdrs = [
        "deal.h",
        "team.h",
    ],
    deps = ["//lib/base:containers"],
)

ct_cc_library(
    name = "wire",
    srcs = [
        "share.c",
        "wire.c",
    ],
    hdrs = [
        "share.h",
        "wire.h",
    ],
    deps = ["//lib/model"],
)
