load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_testonly = True)

exports_files(["figures.py"])

ct_pytest(
    name = "figures_test",
    srcs = ["figures_test.py"],
    data = glob(["expected/*"]) + [
        "figures.py",
        "//tests/cuda:recorded",
        "//tests/formats:recorded",
        "//tests/hang:recorded",
        "//tests/nccl:recorded",
        "//tools/commtrace",
    ],
)

sh_binary(
    name = "update",
    srcs = ["figures.py"],
    args = ["$(rootpath //tools/commtrace)"],
    data = ["//tools/commtrace"],
)
