load("//tools/rules:cc.bzl", "ct_cc_library")

package(default_visibility = ["//visibility:public"])

exports_files(["include/commtrace/phases.f90"])

ct_cc_library(
    name = "phases",
    srcs = ["phases.c"],
    visibility = ["//interpose:__pkg__"],
    deps = ["//lib/gpu:nvtx"],
    alwayslink = True,
)

# What is installed in include/commtrace/.
filegroup(
    name = "headers",
    srcs = glob(["include/commtrace/*"]),
)

ct_cc_library(
    name = "header",
    hdrs = ["include/commtrace/phases.h"],
    includes = ["include"],
)
