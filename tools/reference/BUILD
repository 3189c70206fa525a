load("//tools/rules:pytest.bzl", "ct_pytest")

_SOURCES = [
    "//interpose:libcommtrace.so",
    "//lib/gpu:calls.def",
    "//tools/commtrace",
    "//tools/package:help_text.py",
]

# `bazel run //tools/reference` rewrites docs/settings.md and docs/functions.md.
sh_binary(
    name = "reference",
    srcs = ["reference.py"],
    data = _SOURCES,
)

ct_pytest(
    name = "reference_test",
    srcs = ["reference_test.py"],
    data = _SOURCES + [
        "reference.py",
        "//:manual",
    ],
)
