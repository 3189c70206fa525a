load("//tools/rules:mpi.bzl", "ct_mpi_program")

exports_files(
    ["job.py"],
    visibility = ["//tests:__subpackages__"],
)

ct_mpi_program(
    name = "job",
    srcs = ["job.c"],
    copts = ["-g"],
    mpis = ["openmpi"],
)

sh_binary(
    name = "slow",
    srcs = ["suite.py"],
    data = [
        "cases.py",
        "job.py",
        ":job_openmpi",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
)
