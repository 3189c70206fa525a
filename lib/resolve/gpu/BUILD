load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "gpu",
    srcs = [
        "calls.c",
        "choose.c",
        "copies.c",
        "graphs.c",
        "launch.c",
        "names.c",
        "output.c",
        "pattern.c",
        "plugin.c",
        "records.c",
        "stage.c",
        "state.h",
        "transfers.c",
        "uncovered.c",
    ],
    hdrs = [
        "pattern.h",
        "stage.h",
    ],
    visibility = ["//lib/resolve:__pkg__"],
    deps = [
        "//lib/resolve:reading",
        "@libiberty",
        "@stb//:ds",
    ],
)

ct_cc_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.c"],
    hdrs = ["fixture.h"],
    deps = [
        "//lib/journal:builder",
        "//lib/trace",
        "@cmocka",
        "@stb//:ds",
    ],
)

[ct_cc_test(
    name = name,
    srcs = [name + ".c"],
    deps = [":fixture"],
) for name in [
    "carrier_test",
    "linking_test",
    "timeline_test",
]]
