load("//tools/rules:cc.bzl", "ct_cc_library")

package(default_visibility = ["//lib:in_process"])

ct_cc_library(
    name = "core",
    srcs = [
        "objects.c",
        "symbol.c",
    ],
    hdrs = [
        "objects.h",
        "symbol.h",
        "wrapper.h",
    ],
    linkopts = ["-ldl"],
    deps = [
        "//lib/locate",
        "//lib/record",
    ],
)

ct_cc_library(
    name = "dlsym",
    srcs = [
        "dlsym.S",
        "lookup.c",
        "references.c",
        "references.h",
        "unseen.c",
        "unseen.h",
        "weak.c",
        "weak.h",
    ],
    deps = [
        ":core",
        "//lib/gpu:nvtx",
    ],
    alwayslink = True,
)
