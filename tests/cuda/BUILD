load("//tools/rules:cc.bzl", "ct_cc_binary", "ct_cc_library")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_visibility = ["//tests:__subpackages__"])

ct_cc_library(
    name = "standin",
    hdrs = [
        "standin.h",
        "tool.h",
    ],
    deps = ["//lib/gpu:abi"],
)

# What these leave undefined is found when the program runs, among the libraries that toolkit.py lays out.
[
    ct_cc_binary(
        name = name,
        srcs = [source],
        copts = ["-fvisibility=default"],
        linkopts = ["-Wl,-soname," + name] + (["-Wl,-Bsymbolic"] if defines else []),
        linkshared = True,
        local_defines = defines,
        deps = [":standin"],
    )
    for name, source, defines in [
        ("libcuda.so.1", "driver.c", []),
        ("libcublas.so.13", "cublas.c", []),
        (
            "libcupti.so.12",
            "cupti.c",
            ["MAJOR=12"],
        ),
        (
            "libcupti.so.13",
            "cupti.c",
            ["MAJOR=13"],
        ),
    ]
]

[
    ct_cc_binary(
        name = name,
        srcs = [
            name + ".c",
            ":libcublas.so.13",
            ":libcuda.so.1",
        ],
        linkopts = [
            "-ldl",
            "-Wl,--enable-new-dtags",  # LD_LIBRARY_PATH comes first
        ],
        deps = [":standin"] + deps,
    )
    for name, deps in [
        ("program", []),
        (
            "ranges",
            ["@cuda//:headers"],
        ),
    ]
]

ct_cc_binary(
    name = "libnvtx_tool.so",
    srcs = ["nvtx_tool.c"],
    copts = ["-fvisibility=default"],
    linkshared = True,
    deps = ["@cuda//:headers"],
)

filegroup(
    name = "toolkit",
    srcs = [
        "toolkit.py",
        ":libcublas.so.13",
        ":libcuda.so.1",
        ":libcupti.so.12",
        ":libcupti.so.13",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
)

ct_pytest(
    name = "cupti_test",
    srcs = ["cupti_test.py"],
    data = [
        ":program",
        ":toolkit",
    ],
)

ct_pytest(
    name = "nvtx_test",
    srcs = ["nvtx_test.py"],
    data = [
        ":libnvtx_tool.so",
        ":ranges",
        ":toolkit",
        "//bench:commtrace-bench",
    ],
)

ct_cc_binary(
    name = "signatures",
    srcs = ["signatures.c"],
    deps = ["//interpose/cublas:tables"],
)

ct_pytest(
    name = "signatures_test",
    srcs = ["signatures_test.py"],
    data = [
        ":signatures",
        "@cuda//:cublas_header",
    ],
)

ct_pytest(
    name = "recorded_test",
    srcs = ["recorded_test.py"],
    data = [
        ":recorded",
        "//tools/commtrace",
    ],
)

filegroup(
    name = "recorded",
    srcs = glob(["recorded/**"]),
    visibility = ["//tests:__subpackages__"],
)
