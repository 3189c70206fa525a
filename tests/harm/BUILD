load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

exports_files(["scenes.py"])

ct_mpi_program(
    name = "script",
    srcs = ["script.c"],
    mpis = ["openmpi"],
    visibility = ["//tests:__subpackages__"],
)

ct_cc_binary(
    name = "host",
    srcs = ["host.c"],
    linkopts = ["-ldl"],
    deps = ["@cuda//:headers"],
)

ct_cc_binary(
    name = "libfile_system.so",
    srcs = ["file_system.c"],
    copts = ["-fvisibility=default"],
    linkopts = ["-ldl"],
    linkshared = True,
)

[
    ct_pytest(
        name = source.removesuffix(".py"),
        srcs = [source],
        data = [
            "scenes.py",
            ":host",
            ":libfile_system.so",
            ":script",
            "//interpose:libcommtrace.so",
            "//tools/commtrace",
        ],
    )
    for source in glob(["*_test.py"])
]
