load("//tools/rules:cc.bzl", "ct_cc_test")

ct_cc_test(
    name = "libraries_test",
    srcs = ["libraries_test.c"],
    deps = [
        "@jansson",
        "@libdw",
        "@libiberty",
        "@otf2",
        "@protobuf_c",
        "@stb//:ds",
        "@uthash",
        "@xxhash",
    ],
)
