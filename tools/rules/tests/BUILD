load("//tools/rules:cc.bzl", "ct_cc_test")
load("//tools/rules:mpi.bzl", "ct_mpi_program")

package(default_visibility = ["//tests/support:__pkg__"])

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

ct_mpi_program(
    name = "size_c",
    srcs = ["size.c"],
)

ct_mpi_program(
    name = "size_fortran",
    srcs = ["size.f90"],
)
