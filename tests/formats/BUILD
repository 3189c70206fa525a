load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

ct_pytest(
    name = "formats_test",
    srcs = ["formats_test.py"],
    data = [
        ":recorded",
        "//tools/commtrace",
    ],
)

filegroup(
    name = "kept",
    srcs = glob(["v1/kept/**"]),
    visibility = ["//tests:__subpackages__"],
)

# record.sh builds its own. This keeps the source in working order.
ct_mpi_program(
    name = "job",
    srcs = ["job.c"],
    mpis = ["openmpi"],
)

filegroup(
    name = "recorded",
    srcs = glob(["v*/**"]),
    visibility = ["//tests:__subpackages__"],
)
