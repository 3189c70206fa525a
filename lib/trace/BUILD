load("//tools/rules:cc.bzl", "ct_cc_library", "ct_cc_test")

# The job without its events: what the cursor and its GPU stage build on.
ct_cc_library(
    name = "model",
    srcs = [
        "clock.c",
        "comms.c",
        "definitions.c",
        "memory.c",
        "operation.c",
        "problems.c",
        "ranks.c",
        "reading.c",
        "store.c",
        "table.c",
    ],
    hdrs = [
        "clock.h",
        "dropped.h",
        "event.h",
        "memory.h",
        "operation.h",
        "reading.h",
        "reading_state.h",
        "state.h",
        "table.h",
        "trace.h",
    ],
    linkopts = ["-lm"],
    visibility = ["//lib/trace:__subpackages__"],
    deps = [
        "//lib/journal:reader",
        "@stb//:ds",
        "@xxhash",
    ],
)

ct_cc_library(
    name = "trace",
    srcs = [
        "calls.c",
        "clock_bend.c",
        "clock_bounds.c",
        "clock_bounds.h",
        "clock_fit.c",
        "clock_graph.c",
        "clock_graph.h",
        "clock_order.c",
        "clock_order.h",
        "cursor.c",
        "cursor_open.c",
        "cursor_state.h",
        "dropped.c",
        "each.c",
        "heap.h",
        "match.c",
        "match_collectives.c",
        "match_messages.c",
        "matcher.h",
        "open.c",
        "ranges.c",
        "requests.c",
        "site.c",
    ],
    hdrs = [
        "event.h",
        "match.h",
        "trace.h",
    ],
    visibility = ["//lib:offline"],
    deps = [
        ":model",
        "//lib/trace/gpu",
        "@libdw",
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
        ":trace",
        "//lib/journal:builder",
    ],
)

[
    ct_cc_test(
        name = source.removesuffix(".c"),
        srcs = [source],
        deps = [":fixture"],
    )
    for source in glob(["*_test.c"])
]
