load("//tools/rules:cc.bzl", "ct_cc_library")

ct_cc_library(
    name = "format",
    hdrs = ["format.h"],
    visibility = ["//visibility:public"],
    deps = ["//lib/api"],
)

ct_cc_library(
    name = "writer",
    hdrs = ["encoder.h"],
    visibility = ["//lib:in_process"],
    deps = [":format"],
)

ct_cc_library(
    name = "reader",
    hdrs = ["reader.h"],
    visibility = ["//lib:offline"],
    deps = [":format"],
)

ct_cc_library(
    name = "builder",
    hdrs = ["builder.h"],
    visibility = ["//lib:offline"],
    deps = [":format"],
)
