load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "attribute",
    srcs = glob(["*.c"]),
    hdrs = glob(["*.h"]),
    textual_hdrs = ["attribute.def"],
    visibility = ["//lib:offline"],
    deps = ["//lib/trace"],
)
