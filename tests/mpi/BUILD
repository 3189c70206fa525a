load("//tools/rules:cc.bzl", "ct_cc_library")
load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

package(default_visibility = ["//tests:__subpackages__"])

exports_files(["known.c"])

ct_cc_library(
    name = "headers",
    textual_hdrs = [
        "known.h",
        "scenario.h",
    ],
)

filegroup(
    name = "product",
    srcs = [
        "expected.py",
        "//interpose:libcommtrace.so",
        "//tools/commtrace",
    ],
)

ct_mpi_program(
    name = "known_c",
    srcs = ["known.c"],
    copts = ["-fPIE"],  # so that the program holds its own copies of Open MPI's predefined objects
    deps = [":headers"],
)

ct_mpi_program(
    name = "known_cxx",
    srcs = ["known.cc"],
    deps = [":headers"],
)

FORTRAN_BINDINGS = [
    "mpif",
    "mpi",
    "mpi_f08",
]

[ct_mpi_program(
    name = "known_" + binding,
    srcs = ["known.F90"],
    copts = [
        "-DUSE_" + binding,
        "-fallow-argument-mismatch",
        "-w",
    ],
) for binding in FORTRAN_BINDINGS]

[ct_mpi_program(
    name = name,
    srcs = [name + ".c"],
    copts = ["-Wno-stringop-overread"],  # the pointers that must never be read
    deps = [":headers"],
) for name in [
    "callbacks",
    "groups",
    "loops",
    "point",
    "script",
    "session",
]]

ct_mpi_program(
    name = "fortran_callbacks",
    srcs = ["fortran_callbacks.f90"],
    copts = ["-Wno-unused-dummy-argument"],
)

ct_mpi_program(
    name = "abi",
    srcs = ["abi_test.c"],
    deps = [
        "//interpose/mpi:abi",
        "@cmocka",
    ],
)

ct_pytest(
    name = "languages_test",
    srcs = ["languages_test.py"],
    data = [
        "known.py",
        ":known_c",
        ":known_cxx",
        ":product",
    ] + [":known_" + binding for binding in FORTRAN_BINDINGS],
)

ct_pytest(
    name = "calls_test",
    srcs = ["calls_test.py"],
    data = [
        ":groups",
        ":point",
        ":product",
        ":session",
    ],
)

ct_pytest(
    name = "loops_test",
    srcs = ["loops_test.py"],
    data = [
        ":loops",
        ":product",
    ],
)

ct_pytest(
    name = "callbacks_test",
    srcs = ["callbacks_test.py"],
    data = [
        ":callbacks",
        ":fortran_callbacks",
        ":product",
    ],
)

ct_pytest(
    name = "random_test",
    srcs = ["random_test.py"],
    data = [
        ":product",
        ":script",
    ],
)

ct_pytest(
    name = "table_test",
    srcs = ["table_test.py"],
    data = [
        "left_alone.txt",
        ":abi",
        ":known_c",
        ":product",
        "//interpose/mpi:callback.def",
        "//interpose/mpi:collective.def",
        "//interpose/mpi:io.def",
        "//interpose/mpi:object.def",
        "//interpose/mpi:point.def",
        "//interpose/mpi:request.def",
        "//interpose/mpi:rma.def",
        "//interpose/mpi:rows.h",
        "//interpose/mpi:type.def",
    ],
)

ct_pytest(
    name = "applications_test",
    srcs = ["applications_test.py"],
    data = [":product"],
)
