load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

ct_cc_library(
    name = "looks",
    srcs = ["looks.c"],
    hdrs = ["looks.h"],
    visibility = ["//lib:offline"],
    deps = [
        "//lib/base:containers",
        "//lib/model",
    ],
)

ct_cc_library(
    name = "hang",
    srcs = [
        "chains.c",
        "collect.c",
        "cycles.c",
        "endings.c",
        "epochs.c",
        "fates.c",
        "finding.c",
        "graph.c",
        "graph.h",
        "hang.c",
        "hardware.c",
        "hardware.h",
        "instances.c",
        "mismatch.c",
        "move.c",
        "needs.c",
        "opens.c",
        "pace.c",
        "pace.h",
        "progress.c",
        "stacks.c",
        "stacks.h",
        "state.h",
        "threads.c",
        "transfers.c",
        "transfers.h",
        "waits.c",
        "windows.c",
    ],
    hdrs = ["hang.h"],
    visibility = ["//lib:offline"],
    deps = [
        ":looks",
        "//lib/base:containers",
        "//lib/trace",
        "@stb//:ds",
    ],
)

ct_cc_library(
    name = "fixture",
    testonly = True,
    srcs = ["fixture.c"],
    hdrs = ["fixture.h"],
    deps = [
        ":hang",
        "//lib/export/hang",
        "//lib/journal:builder",
        "//lib/summary",
        "@cmocka",
    ],
)

[
    ct_cc_test(
        name = name,
        srcs = [name + ".c"],
        deps = [":fixture"],
    )
    for name in [
        "endings_test",
        "host_test",
        "pace_test",
        "random_test",
        "stacks_test",
        "stream_test",
        "windows_test",
    ]
]
