load("//tools/rules:cc.bzl", "ct_cc_library")

package(default_visibility = ["//visibility:public"])

exports_files(glob(["*.def"]))

ct_cc_library(
    name = "api",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    textual_hdrs = glob(["*.def"]),
    deps = ["//lib/base"],
)
