load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

ct_mpi_program(
    name = "nested",
    testonly = True,
    srcs = ["nested.c"],
)

ct_pytest(
    name = "sqlite_test",
    srcs = ["sqlite_test.py"],
    data = [
        ":nested",
        "//:manual",
        "//interpose:libcommtrace.so",
        "//tests/cuda:recorded",
        "//tests/formats:recorded",
        "//tests/nccl:recorded",
        "//tests/otf2:journals",
        "//tools/commtrace",
    ],
)
