load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

[
    ct_cc_binary(
        name = name,
        srcs = ["plain.c"],
        linkopts = linkopts,
    )
    for name, linkopts in [
        ("plain", []),
        (
            "static",
            [
                "-static-pie",
                "-fuse-ld=bfd",  # gold, which Bazel may choose, cannot link one
            ],
        ),
    ]
]

ct_pytest(
    name = "doctor_test",
    srcs = ["doctor_test.py"],
    data = [
        ":plain",
        ":static",
        "//tests/cuda:program",
        "//tests/cuda:toolkit",
        "//tests/loader:libstrange_mpi.so",
        "//tests/nccl:scenarios",
        "//tests/nccl:scenarios_static",
        "//tests/nccl/standin:libcuda.so.1",
        "//tests/nccl/standin:libnccl.so.2",
        "//tests/run:job",
    ],
)
