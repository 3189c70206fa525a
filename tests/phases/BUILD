load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

ct_mpi_program(
    name = "in_c",
    srcs = ["in_c.c"],
    deps = ["//interpose/phases:header"],
)

ct_mpi_program(
    name = "in_fortran",
    srcs = [
        # do not sort
        "//interpose/phases:include/commtrace/phases.f90",
        "in_fortran.f90",
    ],
)

ct_pytest(
    name = "phases_test",
    srcs = ["phases_test.py"],
    data = [
        ":in_c",
        ":in_fortran",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
)
