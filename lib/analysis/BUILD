load("//tools/rules:cc.bzl", "ct_cc_library")

package(default_visibility = ["//lib:offline"])

ct_cc_library(
    name = "window",
    srcs = ["window.c"],
    hdrs = ["window.h"],
    deps = ["//lib/base"],
)
