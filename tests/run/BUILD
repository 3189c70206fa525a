load("//tools/rules:cc.bzl", "ct_cc_binary")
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

ct_cc_binary(
    name = "libblocked.so",
    srcs = ["blocked.c"],
    copts = ["-fvisibility=default"],
    linkshared = True,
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
            ":libblocked.so",
            "//interpose:libcommtrace.so",
            "//tests/formats:kept",
            "//tests/nccl:scenarios",
            "//tests/nccl/standin:libnccl.so.2",
            "//tools/commtrace",
        ],
    )
    for source in glob(["*_test.py"])
]
