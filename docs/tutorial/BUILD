load("//tools/rules:mpi.bzl", "ct_mpi_program")

ct_mpi_program(
    name = "heat",
    srcs = ["heat.c"],
    deps = ["//interpose/phases:header"],
)
