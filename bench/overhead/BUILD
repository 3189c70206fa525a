load("//tools/rules:mpi.bzl", "ct_mpi_program")

ct_mpi_program(
    name = "calls",
    srcs = ["calls.c"],
    mpis = ["openmpi"],
)

sh_binary(
    name = "overhead",
    srcs = ["overhead.py"],
    data = [
        "calls.py",
        ":calls_openmpi",
        "//interpose:libcommtrace.so",
    ],
)
