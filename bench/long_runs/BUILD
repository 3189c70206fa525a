load("//tools/rules:mpi.bzl", "ct_mpi_program")

ct_mpi_program(
    name = "job",
    srcs = ["job.c"],
    mpis = ["openmpi"],
)

sh_binary(
    name = "long_runs",
    srcs = ["run.py"],
    data = [
        ":job_openmpi",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
)
