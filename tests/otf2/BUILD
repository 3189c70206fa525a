load("@perfetto//:defs.bzl", "PERFETTO_PATH", "PERFETTO_VIEWER")
load("//tools/rules:cc.bzl", "ct_cc_binary")
load("//tools/rules:pytest.bzl", "ct_pytest")

ct_cc_binary(
    name = "scribe",
    testonly = True,
    srcs = ["scribe.c"],
    deps = ["//lib/journal:builder"],
)

_DATA = [
    "journals.py",
    ":scribe",
    "//tools/commtrace",
]

ct_pytest(
    name = "events_test",
    srcs = ["events_test.py"],
    data = _DATA,
)

ct_pytest(
    name = "convert_test",
    srcs = ["convert_test.py"],
    data = _DATA + [
        "//bench/offline:workload",
        "//tools/commtrace:commtrace-convert-mpi",
    ],
)

ct_pytest(
    name = "perfetto_test",
    srcs = ["perfetto_test.py"],
    data = _DATA + [
        "//tests/cuda:recorded",
        "//tests/nccl:recorded",
    ],
    env = {"CT_PERFETTO_PATH": PERFETTO_PATH},
)

ct_pytest(
    name = "perfetto_viewer_test",
    srcs = ["perfetto_viewer_test.py"],
    data = _DATA + ["//tests/report:browser.py"],
    env = {"CT_PERFETTO_VIEWER": PERFETTO_VIEWER},
)

ct_pytest(
    name = "vite_test",
    srcs = ["vite_test.py"],
    data = _DATA + ["//interpose:libcommtrace.so"],
)

filegroup(
    name = "journals",
    testonly = True,
    srcs = [
        "journals.py",
        ":scribe",
    ],
    visibility = ["//tests:__subpackages__"],
)

ct_pytest(
    name = "import_test",
    srcs = ["import_test.py"],
    data = [
        "//bench/offline:workload",
        "//interpose:libcommtrace.so",
        "//tests/cuda:recorded",
        "//tests/figures:figures.py",
        "//tests/formats:recorded",
        "//tests/hang:recorded",
        "//tests/links:recordings",
        "//tests/nccl:recorded",
        "//tests/report:late",
        "//tests/report:meetings",
        "//tools/commtrace",
    ],
)
