load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

ct_mpi_program(
    name = "job",
    srcs = ["job.c"],
    visibility = ["//tests:__subpackages__"],
)

[
    ct_pytest(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = [
            "jobs.py",
            "two_hosts.sh",
            ":job",
            "//interpose:libcommtrace.so",
            "//tools/commtrace",
        ],
    )
    for source in glob(["*_test.py"])
]
