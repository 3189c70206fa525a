load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

ct_mpi_program(
    name = "job",
    srcs = ["job.c"],
    mpis = ["openmpi"],
)

ct_cc_binary(
    name = "cut",
    srcs = ["cut.c"],
    deps = [
        "//lib/summary",
        "@stb//:ds",
    ],
)

_PROGRAMS = [
    ":job",
    "//tests/cuda:program",
    "//tests/cuda:toolkit",
    "//tests/nccl:scenarios",
]

ct_pytest(
    name = "job_test",
    srcs = ["job_test.py"],
    data = _PROGRAMS,
)

ct_pytest(
    name = "summary_test",
    srcs = ["summary_test.py"],
    data = [
        ":job",
        "//interpose:libcommtrace.so",
        "//tests/agent:agents.py",
        "//tests/harm:scenes.py",
        "//tests/harm:script",
        "//tools/commtrace",
    ],
)

ct_pytest(
    name = "checkpoint_test",
    timeout = "long",
    srcs = ["checkpoint_test.py"],
    data = _PROGRAMS + glob(["reused_handle/**"]) + [
        ":cut",
        "//tests/cuda:recorded",
        "//tests/hang:recorded",
        "//tests/nccl:recorded",
        "//tests/nccl:scenarios_static",
    ],
)
