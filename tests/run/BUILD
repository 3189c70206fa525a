load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

exports_files(["jobs.py"])

ct_mpi_program(
    name = "job",
    srcs = ["job.c"],
    visibility = ["//tests:__subpackages__"],
)

ct_mpi_program(
    name = "leaver",
    srcs = ["leaver.c"],
)

[
    ct_pytest(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = [
            "job.c",
            "jobs.py",
            "two_hosts.sh",
            ":job",
            ":leaver",
            "//interpose:libcommtrace.so",
            "//tests/formats:kept",
            "//tools/commtrace",
        ],
    )
    for source in glob(["*_test.py"])
]
