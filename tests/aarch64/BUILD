load("//tools/rules:cc.bzl", "ct_cc_library")

# tools/test-aarch64 compiles this itself, before Bazel starts. The target gets it linted.
ct_cc_library(
    name = "qemu",
    testonly = True,
    srcs = ["qemu.c"],
)
