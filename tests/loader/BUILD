load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

EXPORT_ALL = ["-fvisibility=default"]

COPIES = [
    "1",
    "2",
]

ct_mpi_program(
    name = "libplugin.so",
    srcs = ["plugin.c"],
    copts = EXPORT_ALL,
    linkshared = True,
    deps = ["//tests/mpi:headers"],
)

ct_mpi_program(
    name = "libtool.so",
    srcs = ["tool.c"],
    copts = EXPORT_ALL,
    linkshared = True,
)

ct_mpi_program(
    name = "with_tool",
    srcs = [
        "tool.c",
        "//tests/mpi:known.c",
    ],
    copts = EXPORT_ALL,
    deps = ["//tests/mpi:headers"],
)

ct_cc_binary(
    name = "libstrange_mpi.so",
    srcs = ["strange_mpi.c"],
    copts = EXPORT_ALL,
    linkopts = ["-Wl,-soname,libstrange_mpi.so"],
    linkshared = True,
    visibility = ["//tests:__subpackages__"],
)

ct_cc_binary(
    name = "libunseen.so",
    srcs = [
        "unseen.c",
        ":libstrange_mpi.so",
    ],
    copts = EXPORT_ALL,
    linkopts = ["-Wl,-z,lazy,-rpath,$$ORIGIN"],
    linkshared = True,
)

[ct_cc_binary(
    name = "libcopy%s.so" % copy,
    srcs = ["library.c"],
    copts = EXPORT_ALL + ["-DCOPY=" + copy],
    linkopts = ["-Wl,-soname,libcopy%s.so" % copy],
    linkshared = True,
) for copy in COPIES]

[ct_cc_binary(
    name = "libmodule_%s.so" % library,
    srcs = [
        "module.c",
        ":lib%s.so" % library,
    ],
    copts = EXPORT_ALL,
    linkopts = [
        "-ldl",
        "-Wl,-rpath,$$ORIGIN",
    ],
    linkshared = True,
) for library in [
    "copy1",
    "copy2",
    "forwarder",
]]

ct_cc_binary(
    name = "libforwarder.so",
    srcs = ["forwarder.c"],
    copts = EXPORT_ALL,
    linkopts = [
        "-ldl",
        "-Wl,-soname,libforwarder.so",
    ],
    linkshared = True,
)

[ct_cc_binary(
    name = "libweak_%s.so" % binding,
    srcs = [
        "weak.c",
        ":libcopy1.so",
    ],
    copts = EXPORT_ALL,
    linkopts = [
        "-Wl,--no-as-needed,-rpath,$$ORIGIN",
        "-Wl,-z," + binding,
    ],
    linkshared = True,
) for binding in [
    "norelro",
    "relro",
]]

ct_cc_binary(
    name = "probe",
    srcs = ["probe.c"],
    linkopts = ["-ldl"],
)

ct_pytest(
    name = "loader_test",
    srcs = ["loader_test.py"],
    data = [
        ":libcopy1.so",
        ":libcopy2.so",
        ":libforwarder.so",
        ":libmodule_copy1.so",
        ":libmodule_copy2.so",
        ":libmodule_forwarder.so",
        ":libplugin.so",
        ":libstrange_mpi.so",
        ":libtool.so",
        ":libunseen.so",
        ":libweak_norelro.so",
        ":libweak_relro.so",
        ":probe",
        ":with_tool",
        "//tests/mpi:known_c",
        "//tests/mpi:product",
    ],
)
