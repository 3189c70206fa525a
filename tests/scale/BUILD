load("//tools/rules:pytest.bzl", "ct_pytest")
load("//tools/rules:settings.bzl", "ct_if_present")

package(default_testonly = True)

ct_pytest(
    name = "scale_test",
    srcs = glob(["*_test.py"]),
    data = [
        "//bench/offline:workload",
        "//tests/cuda:recorded",
        "//tests/figures:figures.py",
        "//tests/formats:recorded",
        "//tests/hang:recorded",
        "//tests/nccl:recorded",
        "//tools/commtrace",
    ] + ct_if_present(
        "mpi",
        [
            "//tools/commtrace:commtrace-hang-mpi",
            "//tools/commtrace:commtrace-report-mpi",
        ],
    ),
)
