load("//tools/rules:mpi.bzl", "ct_mpi_program")
load("//tools/rules:pytest.bzl", "ct_pytest")

exports_files(["jobs.py"])

ct_mpi_program(
    name = "late",
    srcs = ["late.c"],
    visibility = ["//tests:__subpackages__"],
)

ct_mpi_program(
    name = "meetings",
    srcs = ["meetings.c"],
    visibility = ["//tests:__subpackages__"],
)

_DATA = [
    "jobs.py",
    "//tests/otf2:journals",
    "//tools/commtrace",
]

ct_pytest(
    name = "figures_test",
    srcs = [
        "formats_test.py",
        "tables_test.py",
        "time_test.py",
        "waits_test.py",
    ],
    data = _DATA,
)

ct_pytest(
    name = "page_test",
    srcs = ["page_test.py"],
    data = _DATA + [
        "browser.py",
        "//bench/offline:workload",
        "//tests/links:slow_link",
    ],
)

ct_pytest(
    name = "mpi_test",
    srcs = ["mpi_test.py"],
    data = _DATA + [
        ":late",
        "//interpose:libcommtrace.so",
    ],
)

ct_pytest(
    name = "meetings_test",
    srcs = ["meetings_test.py"],
    data = _DATA + [
        ":meetings",
        "//interpose:libcommtrace.so",
    ],
)

exports_files(
    ["browser.py"],
    visibility = ["//tests/otf2:__pkg__"],
)
