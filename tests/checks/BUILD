load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

[ct_mpi_program(
    name = name,
    srcs = [name + ".c"],
) for name in [
    "faulty",
    "legal",
]]

ct_pytest(
    name = "mpi_test",
    srcs = ["mpi_test.py"],
    data = [
        "faulty.c",
        ":faulty",
        ":legal",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
)

ct_pytest(
    name = "made_up_test",
    srcs = ["made_up_test.py"],
    data = [
        "//tests/otf2:journals",
        "//tests/report:jobs.py",
        "//tools/commtrace",
    ],
)
